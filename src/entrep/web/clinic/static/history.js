// Who changed what, and undoing it.
import { get, may, pictureOf } from "./api.js";
import { fieldNames, shownValue } from "./answers.js";
import { button, h, table } from "./dom.js";
import { undo } from "./labelling.js";
import { go, redraw } from "./navigation.js";
import { frames, moment, t } from "./words.js";

const STEP = 50;

function what({ kind, details }) {
  if (kind === "lesson") return t("Switched to a model that learnt from {0}", frames(details.frames));
  if (kind === "removal") return t("Removed {0}.", frames(details.frames));
  if (kind === "mark") return { true: t("Marked as relevant to a search"), false: t("Marked as not relevant to a search"), null: t("Took a mark away") }[details.relevant];
  const labels = Object.entries(fieldNames()).filter(([name]) => name in details);
  return labels.map(([name, label]) => `${label}: ${details[name] ? shownValue(name, details[name]) : "–"}`).join(" · ");
}

export function changeTable(changes) {
  const row = (change) => h(change.undone_by ? "tr.undone" : "tr", {},
    h("td", {}, change.frame && h("a", { href: `/frames/${change.frame}` },
      h("img", { src: pictureOf(change.frame, "thumbnail"), alt: t("Frame {0}", change.frame), loading: "lazy" }))),
    h("td.what", {}, what(change)), h("td", {}, change.author), h("td", {}, moment(change.at)),
    h("td", {}, change.undone_by ? h("small", {}, t("Undone by {0}", change.undone_by))
      : may("editor") && change.kind !== "removal" && button(t("Undo"), () => undo(change).then(redraw))));
  return table(["", t("Change"), t("Author"), t("When"), ""], changes.map(row), ".changes");
}

export async function historyPage({ before }) {
  const changes = await get(`/changes?count=${STEP}${before ? `&before=${before}` : ""}`);
  return [
    h("h1", {}, t("History")),
    changes.length ? changeTable(changes) : h("p.empty", {}, t("Nobody has changed anything yet.")),
    changes.length === STEP && button(t("Earlier"), () => go("/history", { before: changes.at(-1).id }), ".more"),
  ];
}
