// Thumbnails: one tile, a strip of them, and moving among them by keyboard.
import { may, pictureOf, post } from "./api.js";
import { h, icon } from "./dom.js";
import { addressOf } from "./navigation.js";
import { selection, toggle } from "./selection.js";
import { clock, day, regionName, say, t, wording } from "./words.js";

export const flagName = (flag) => ({ "too-dark": t("too dark"), blurred: t("blurred"), unfamiliar: t("unfamiliar") })[flag];

function badges(entry, unsure) {
  const badge = (text, kind = "") => h(`span.badge${kind}`, {}, text);
  return h("div.badges", {},
    entry.video && badge(`▶ ${clock(entry.time)}`),
    entry.wrong_side && badge(t("check the side"), ".alert"),
    entry.overruled && badge(t("check the description"), ".alert"),
    entry.missing && badge(t("original missing"), ".alert"),
    entry.flag && badge(flagName(entry.flag)),
    entry.fits === false && badge(t("does not fit")),
    unsure && badge(t("unsure"), ".doubt"));
}

function marks(hit, subject, node) {
  const show = () => {
    for (const [n, mark] of buttons.entries()) mark.setAttribute("aria-pressed", hit.relevant === !n);
    node.classList.toggle("dim", hit.relevant === false);
    node.classList.toggle("misfit", hit.fits === false && !hit.relevant);
    node.classList.toggle("vouched", hit.relevant === true);
  };
  const buttons = [[true, "check", t("Relevant")], [false, "cross", t("Not relevant")]].map(([value, shape, label]) => {
    const onclick = async () => {
      const relevant = hit.relevant === value ? null : value;
      await post(`/frames/${hit.frame}/marks`, { subject, relevant });
      hit.relevant = relevant;
      show();
    };
    return h("button", { type: "button", title: label, "aria-label": label, onclick }, icon(shape));
  });
  show();
  return h("div.marks", {}, buttons);
}

// A region in italics is the model's guess. `subject` makes the tile a hit that can be marked.
// Only a hit `byWords` can be unsure: a search by a frame asks nothing that it could fit.
export function tile(entry, { subject, byWords = false, href = addressOf(entry), dated = false, extra } = {}) {
  const unsure = byWords && entry.fits === null;
  const text = wording(entry.wordings);
  const below = dated ? (entry.date ? day(entry.date) : t("No date")) : text ?? entry.patient;
  const title = [text, ...(entry.why ?? []).map(say)].filter(Boolean).join("\n");
  const node = h("div.tile", { "data-frame": entry.frame },
    h("a", { href, title },
      h("img", { src: pictureOf(entry.frame, "thumbnail"), alt: "", loading: "lazy", draggable: false }),
      h(entry.label ? "b" : "b.guess", {}, regionName(entry.settled) || t("Frame {0}", entry.frame)),
      h(entry.overruled && !dated ? "small.overruled" : "small", {}, below ?? "\u00a0")));
  const box = h("input", {
    type: "checkbox", tabIndex: -1, checked: selection.has(entry.frame), "aria-label": t("Select"),
    onclick: (event) => toggle(node, event.shiftKey),
  });
  node.append(h("div.over", {}, h("label.pick", {}, box), subject && may("editor") && marks(entry, subject, node), badges(entry, unsure)));
  node.classList.toggle("unsure", unsure);
  node.classList.toggle("vouched", entry.relevant === true);
  node.classList.toggle("selected", box.checked);
  if (extra) node.append(extra);
  return node;
}

export const strip = (tiles) => h("div.strip", {}, tiles);

// Arrows move, and Space selects.
export function tileKeys(event) {
  const focused = event.target.closest(".tile");
  if (!focused || event.target.tagName !== "A") return false;
  const tiles = [...focused.parentElement.querySelectorAll(".tile")];
  const at = tiles.indexOf(focused);
  const column = (other) => other.offsetLeft === focused.offsetLeft;
  const next = {
    ArrowLeft: tiles[at - 1], ArrowRight: tiles[at + 1],
    ArrowUp: tiles.slice(0, at).findLast(column), ArrowDown: tiles.slice(at + 1).find(column),
  };
  if (event.key === " ") toggle(focused, event.shiftKey);
  next[event.key]?.querySelector("a").focus();
  return event.key === " " || event.key in next;
}
