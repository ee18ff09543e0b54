// Thumbnails: one tile, a list of them, and moving among them by keyboard.
import { pictureOf } from "./api.js";
import { addressOf } from "./navigation.js";
import { showReasons } from "./reasons.js";
import { regionTitle } from "./regions.js";
import { selectionOf, toggle } from "./selection.js";
import { state } from "./state.js";
import { h } from "./view.js";
import { clock, language, t, wording } from "./words.js";

export const flagName = (flag) => ({ "too-dark": t("too dark"), blurred: t("blurred"), unfamiliar: t("unfamiliar") })[flag];
export const thumbnail = (frame, alt = "") => h("img", { key: frame, src: pictureOf(frame, "thumbnail"), alt, loading: "lazy", draggable: "false" });

export function badges(entry, unsure) {
  const badge = (text, kind = "") => h(`span.badge${kind}`, {}, text);
  return h("div.badges", {},
    entry.video && badge(`▶ ${clock(entry.time)}`),
    entry.wrong_side && badge(t("check the side"), ".alert"),
    entry.overruled && badge(t("check the description"), ".alert"),
    entry.missing && badge(t("original missing"), ".alert"),
    entry.flag && badge(flagName(entry.flag)),
    entry.relevant != null ? badge(entry.relevant ? t("marked relevant") : t("marked not relevant"))
      : [entry.fits === false && badge(t("does not fit")), unsure && badge(t("unsure"), ".doubt")]);
}

// `subject` makes the tile a hit that has reasons. Only a hit `byWords` can be unsure: a search by a frame
// asks nothing that it could fit. `beside` is a frame to compare it with.
function draw(entry, { id, selected, tabindex, subject, byWords, beside, current, ownPage, bare }) {
  const unsure = Boolean(byWords) && entry.fits === null && entry.relevant == null;
  const text = wording(entry.wordings);
  const looks = { selected, current, unsure, dim: entry.relevant === false, misfit: entry.fits === false && !entry.relevant };
  return h("div.tile", { key: entry.frame, "data-frame": entry.frame, class: looks },
    h("a", { id, tabindex, href: ownPage ? `/frames/${entry.frame}` : addressOf(entry), title: text }, thumbnail(entry.frame), regionTitle(entry),
      !bare && [text && h("small", { class: { overruled: entry.overruled } }, text), h("small.whose", {}, entry.patient ?? entry.name)]),
    h("div.over", {},
      h("label.pick", {}, h("input", { type: "checkbox", tabindex: -1, checked: selected, "aria-label": t("Select"), onclick: (event) => toggle(event.target, event.shiftKey) })),
      badges(entry, unsure)),
    h("div.actions", {},
      subject && h("button.link", { id: `${id}-why`, type: "button", tabindex, onclick: () => showReasons(entry, subject) }, t("Why?")),
      beside && beside !== entry.frame && h("a", { id: `${id}-beside`, tabindex, href: `/compare/${beside}/${entry.frame}` }, t("Side by side"))));
}

// A list of thousands is updated at each key press, so an unchanged tile is not described again.
const drawn = new WeakMap();

// Return a function that gives each entry's tile. A list is one stop for Tab, and the arrows move within it.
export function tileMaker(name, entries, choices = {}) {
  const idOf = (entry) => `${name}-${entry.frame}`;
  const focus = state.page.place.focus ?? "";
  const stop = entries.find((entry) => focus.replace(/-(beside|why)$/, "") === idOf(entry)) ?? entries[0];
  const selection = selectionOf(state.page);
  return (entry) => {
    const all = { ...choices, id: idOf(entry), selected: selection.has(entry.frame), tabindex: entry === stop ? 0 : -1, current: choices.current === entry.frame };
    const look = JSON.stringify([all, language, entry.relevant]);
    if (drawn.get(entry)?.look !== look) drawn.set(entry, { look, tree: draw(entry, all) });
    return drawn.get(entry).tree;
  };
}

export const tiles = (name, entries, choices) => h("div.grid.tiles", {}, entries.map(tileMaker(name, entries, choices)));

// Arrows move, and Space selects.
export function tileKeys(event) {
  const focused = event.target.closest(".tile");
  if (!focused || event.target.tagName !== "A") return false;
  const all = [...focused.closest(".tiles").querySelectorAll(".tile")];
  const [at, left] = [all.indexOf(focused), focused.getBoundingClientRect().left];
  const inColumn = (other) => Math.abs(other.getBoundingClientRect().left - left) < 2;
  const next = {
    ArrowLeft: () => all[at - 1], ArrowRight: () => all[at + 1],
    ArrowUp: () => all.slice(0, at).findLast(inColumn), ArrowDown: () => all.slice(at + 1).find(inColumn),
  }[event.key];
  if (event.key === " ") toggle(focused, event.shiftKey);
  next?.()?.querySelector("a").focus();
  return event.key === " " || Boolean(next);
}
