// Before an import starts: who it will create, and which of its tables' columns are not read.
import { call, get } from "./api.js";
import { button, field, options, table } from "./controls.js";
import { h } from "./view.js";
import { say, t } from "./words.js";

const MAX_LINES = 200;

export const fileLines = (lines) => lines.length > 0 &&
  h("ul", { tabindex: 0 }, lines.slice(0, MAX_LINES).map(({ path, cause }) => h("li", {}, h("b", {}, path), ": ", say(cause))));

const fieldNames = () => ({
  Path: t("File"), Classification: t("Region"), Type: t("Type"), Description: t("Description"), DescriptionEN: t("Description in English"),
  Patient: t("Patient"), Device: t("Device"), Date: t("Date"), Side: t("Side"),
});

// `question` holds an import's `id`, `order` and `preview`. Choices show at once, and are sent one after the other.
function amend(question, changes) {
  Object.assign(question.order, changes);
  question.amended = Promise.resolve(question.amended).catch(() => {}).then(async () => {
    await call("PATCH", `/imports/${question.id}`, changes);
    question.preview = await get(`/imports/${question.id}/preview`);
  });
  return question.amended;
}

function folderChoice(question) {
  const { order, preview } = question;
  const choices = [["none", t("No folders")], ["auto", t("Each folder is one patient")],
    ...Object.entries(preview.levels).map(([level, names]) => [level, t("Folders such as {0}", names.join(", "))])];
  const oninput = ({ target: { value } }) => amend(question, { patient_folders: value === "auto", patient_level: /\d/.test(value) ? +value : null });
  const value = order.patient_level ?? (order.patient_folders ? "auto" : "none");
  return choices.length > 2 && field(t("Which folders are patients?"), h("select", { value, oninput }, options(choices)));
}

function columnChoices(question) {
  const [{ order, preview }, names] = [question, fieldNames()];
  const choices = [["", t("Not read")], ...preview.fields.filter((name) => names[name]).map((name) => [name, names[name]])];
  const choose = (heading, value) =>
    amend(question, { columns: Object.fromEntries(Object.entries({ ...order.columns, [heading]: value }).filter(([, name]) => name)) });
  return [...new Set([...Object.keys(order.columns ?? {}), ...preview.unread_columns])].sort().map((heading) => h("div", { key: heading },
    field(t("Column “{0}”", heading), h("select", { value: order.columns?.[heading] ?? "", oninput: ({ target }) => choose(heading, target.value) }, options(choices)))));
}

export const needsAnswer = (preview) => preview.patients.length > 0 || preview.unread_columns.length > 0;

export function previewCard(question, start, discard) {
  const { patients, without_patient, notes } = question.preview;
  // Nothing is imported until this is answered, and on a laptop it lies below the screen's edge.
  const mounted = (card) => requestAnimationFrame(() => card.scrollIntoView({ block: "nearest" }));
  return h("div.panel.job.stack", { key: `preview ${question.id}`, "data-state": "preview", mounted },
    h("b", {}, t("Check before importing. New patients: {0}", patients.filter((patient) => patient.new).length)),
    patients.length > 0 && h("div.limited", { tabindex: 0, role: "group", "aria-label": t("Patients") }, table([t("Patient"), t("Files"), [t("Note")], t("For example")],
      patients.map(({ patient, files, new: isNew, example }) => [h("b", {}, patient), files, isNew ? t("new") : t("already in the library"), example]))),
    without_patient > 0 && h("div", {}, t("Files that name no patient: {0}", without_patient)),
    h("div.row.fields", {}, folderChoice(question), columnChoices(question)),
    fileLines(notes),
    h("div.row", {}, button(t("Import these files"), () => Promise.resolve(question.amended).then(start), ".primary"), button(t("Discard"), discard)));
}
