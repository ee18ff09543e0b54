// Who changed what, and undoing it.
import { fieldNames, shownValue } from "./answers.js";
import { undo } from "./api.js";
import { button, table } from "./controls.js";
import { refresh } from "./navigation.js";
import { addressOfSubject } from "./reassign.js";
import { may } from "./state.js";
import { thumbnail } from "./tiles.js";
import { h } from "./view.js";
import { frames, moment, t } from "./words.js";

const FINAL = ["removal", "signature"];

function what({ kind, details, patient }) {
  const labels = Object.entries(fieldNames()).filter(([name]) => name in details)
    .map(([name, label]) => `${label}: ${details[name] ? shownValue(name, details[name]) : "–"}`);
  const summary = {
    group: () => frames(details.frames),
    lesson: () => t("Switched to a model that learnt from {0}", frames(details.frames)),
    removal: () => t("Removed {0}.", frames(details.frames)),
    mark: () => ({ true: t("Marked as relevant to a search"), false: t("Marked as not relevant to a search"), null: t("Took a mark away") })[details.relevant],
    move: () => t("Moved {0}", frames(details.frames)),
    merge: () => t("Merged patient {0} into {1}", details.merged, details.into),
    choice: () => t("Chosen for the report"),
    conclusion: () => `${t("Conclusion")}: ${details.conclusion || "–"}`,
    signature: () => t("Signed version {0} of a report", details.version),
  }[kind];
  return [patient, summary?.(), ...labels].filter(Boolean).join(" · ");
}

function row(change) {
  const href = change.kind !== "mark" && addressOfSubject(change.subject);
  return h("tr", { key: change.id, class: { undone: change.undone_by } },
    h("td", {}, change.frame && h("a", { id: `change-${change.id}`, href: `/frames/${change.frame}` }, thumbnail(change.frame, t("Frame {0}", change.frame)))),
    h("td.what", {}, href ? h("a", { id: `change-${change.id}`, href }, what(change)) : what(change)), h("td", {}, change.author), h("td", {}, moment(change.at)),
    h("td", {}, change.undone_by ? h("small", {}, t("Undone by {0}", change.undone_by))
      : may("editor") && !FINAL.includes(change.kind) && button(t("Undo"), () => undo(change.id).then(refresh))));
}

export const changeTable = (changes) => table([[t("Frames")], t("Change"), t("Author"), t("When"), [t("Undo")]], changes.map(row), ".changes");
