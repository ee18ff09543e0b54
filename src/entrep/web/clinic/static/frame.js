// One frame's page, and two frames side by side.
import { get, may, pictureOf, post, refreshLibrary, send } from "./api.js";
import { answers } from "./answers.js";
import { button, fill, h, toast } from "./dom.js";
import { strip, tile } from "./grid.js";
import { changeTable } from "./history.js";
import { labelling, undo } from "./labelling.js";
import { addressOf, go, lastList, redraw } from "./navigation.js";
import { mendingOffer, saveMended } from "./reading.js";
import { askRemoval } from "./selection.js";
import { clock, day, regionName, say, t } from "./words.js";

export const stage = (frame) => h("img.stage", { src: pictureOf(frame, "picture"), alt: t("Frame {0}", frame), draggable: false });
const titleOf = (entry) => [regionName(entry.settled) || t("Frame {0}", entry.frame), entry.date && day(entry.date)].filter(Boolean).join(" · ");

function explainer(frame, image, prediction) {
  const caption = h("p.quiet", { hidden: true });
  const maps = {};
  const heads = { region: t("Where the model looked"), type: t("…and for the type") };
  const buttons = Object.entries(heads).filter(([head]) => prediction[head]).map(([head, label]) => {
    const control = button(label, async () => {
      const on = control.getAttribute("aria-pressed") !== "true";
      fill(caption, t("Working it out. This takes a few seconds.")).hidden = !on;
      try {
        if (on) maps[head] ??= URL.createObjectURL(await (await send("GET", `/frames/${frame}/explanation?head=${head}`)).blob());
      } finally {
        caption.hidden = !on || !maps[head];
      }
      for (const other of buttons) other.setAttribute("aria-pressed", on && other === control);
      image.src = on ? maps[head] : pictureOf(frame, "picture");
      fill(caption, t("Yellow marks the parts that the answer rests on. The map is coarse, and outlines no lesion."));
    }, "", { "aria-pressed": false });
    return control;
  });
  return { buttons, caption };
}

function showSaved(change) {
  redraw();
  toast(t("Saved."), button(t("Undo"), () => undo(change).then(redraw)));
}

function mending({ entry, mended }) {
  if (!mended) return null;
  const { problem, action } = mendingOffer(mended);
  return h("p.notice.mending", { id: "mending" }, h("b", {}, problem), " ", t("Until it is mended, the corrected region overrules it."),
    may("editor") && button(action, () => saveMended(entry.frame, mended).then(showSaved)));
}

function recordPanel(details) {
  const saved = async (change) => {
    await refreshLibrary();
    showSaved(change);
  };
  const correct = () => {
    fill(panel, h("h2", {}, t("Correct")), labelling(details, saved, false).node, h("p", {}, button(t("Cancel"), redraw, ".plain")));
    panel.querySelector("button").focus();
  };
  const panel = h("section.panel", {}, h("h2", {}, t("Record")), answers.record(details),
    may("editor") && h("p", {}, button(t("Correct"), correct)));
  return panel;
}

function beside(frame, other) {
  return other.frame !== frame && h("a", { href: `/compare/${frame}/${other.frame}` }, h("small", {}, t("Side by side")));
}

function cases(frame) {
  const place = h("div", {}, h("p.quiet", {}, "…"));
  post("/similar", { frame, other_patients: true, k: 12 }).then(
    ({ hits, subject }) => fill(place, hits.length
      ? strip(hits.map((hit) => tile(hit, { subject, extra: beside(frame, hit) })))
      : h("p.quiet", {}, t("Nothing was found."))),
    (error) => fill(place, h("p.error", {}, say(error.message))));
  return h("section", { id: "cases" }, h("h2", {}, t("Similar cases from other patients")), place);
}

function overTime({ entry, over_time, patient_key }) {
  const tiles = over_time.map((other) => tile(other, { dated: true, extra: beside(entry.frame, other) }));
  tiles.find((node) => +node.dataset.frame === entry.frame)?.classList.add("current");
  return h("section", { id: "over-time" }, h("h2", {}, t("This patient over time")),
    tiles.length ? strip(tiles) : h("p.quiet", {}, t("This frame names no patient.")),
    entry.patient && h("div.row", {},
      button(t("All of this patient's frames"), () => go("/", { filters: { patient: entry.patient } })),
      may("admin") && button(t("Remove this patient"), () => askRemoval({ patient: patient_key }, t("patient {0}", entry.patient)), ".danger")));
}

export async function framePage(_state, keys, id) {
  const details = await get(`/frames/${id}`);
  const { entry, prediction, changes } = details;
  const image = stage(entry.frame);
  const { buttons, caption } = explainer(entry.frame, image, prediction);
  const at = lastList.frames.indexOf(entry.frame);
  const steps = [["arrowleft", -1, "←", t("Previous")], ["arrowright", 1, "→", t("Next")]].map(([name, step, sign, label]) => {
    const next = at >= 0 && lastList.frames[at + step];
    if (!next) return null;
    keys[name] = () => {
      history.replaceState({}, "", `/frames/${next}`);
      return redraw();
    };
    return button(sign, keys[name], "", { "aria-label": label, title: label });
  });
  keys.escape = () => history.back();
  return [
    h("div.row", {}, h("h1", {}, titleOf(entry)), h("span.spacer"), h("p.row", {}, steps)),
    answers.warnings(details),
    mending(details),
    h("div.split", {},
      h("div", {}, image, h("div.row", {}, buttons,
        button(t("Find the same view"), () => go("/", { frame: entry.frame })),
        entry.video && h("a.button", { href: addressOf(entry) }, t("Play from {0}", clock(entry.time)))), caption),
      h("div.stack", {}, h("section.panel", { id: "model" }, h("h2", {}, t("The model sees")), answers.model(details)), recordPanel(details))),
    cases(entry.frame),
    overTime(details),
    changes.length > 0 && [h("h2", {}, t("History")), changeTable(changes)],
  ];
}

export async function comparePage(_state, keys, ...ids) {
  const both = await Promise.all(ids.map((id) => get(`/frames/${id}`)));
  const [first, second] = both.map((details) => details.patient_key);
  keys.escape = () => history.back();
  const side = (details) => h("div", {}, stage(details.entry.frame),
    h("h2", {}, h("a", { href: `/frames/${details.entry.frame}` }, titleOf(details.entry))), answers.warnings(details),
    h("div.stack", {}, h("div.panel", {}, answers.record(details)), h("div.panel", {}, h("h3", {}, t("The model sees")), answers.model(details))));
  return [
    h("h1", {}, t("Side by side")),
    first && second && h("p.quiet", {}, first === second ? t("The same patient.") : t("Two different patients.")),
    h("div.pair", {}, both.map(side)),
  ];
}
