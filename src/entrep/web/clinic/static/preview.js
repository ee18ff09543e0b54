// Before an import starts: who it will create, and which of its tables' columns are not read.
import { call, get } from "./api.js";
import { button, field, fill, h, options, table } from "./dom.js";
import { say, t } from "./words.js";

const MAX_LINES = 200;

export const fileLines = (lines) =>
  lines.length > 0 && h("ul", {}, lines.slice(0, MAX_LINES).map(({ path, cause }) => h("li", {}, h("b", {}, path), ": ", say(cause))));

const fieldNames = () => ({
  Path: t("File"), Classification: t("Region"), Type: t("Type"), Description: t("Description"), DescriptionEN: t("Description in English"),
  Patient: t("Patient"), Device: t("Device"), Date: t("Date"), Side: t("Side"),
});

function folderChoice(order, levels, amend) {
  const choices = [["none", t("No folders")], ["auto", t("Each folder is one patient")],
    ...Object.entries(levels).map(([level, names]) => [level, t("Folders such as {0}", names.join(", "))])];
  const onchange = ({ target: { value } }) => amend({ patient_folders: value === "auto", patient_level: /\d/.test(value) ? +value : null });
  const value = order.patient_level ?? (order.patient_folders ? "auto" : "none");
  return choices.length > 2 && field(t("Which folders are patients?"), h("select", { value, onchange }, options(choices)));
}

function columnChoices(order, preview, amend) {
  const [columns, names] = [order.columns ?? {}, fieldNames()];
  const choices = [["", t("Not read")], ...preview.fields.filter((name) => names[name]).map((name) => [name, names[name]])];
  const choose = (heading, value) =>
    amend({ columns: Object.fromEntries(Object.entries({ ...columns, [heading]: value }).filter(([, name]) => name)) });
  return [...new Set([...Object.keys(columns), ...preview.unread_columns])].sort().map((heading) => field(t("Column “{0}”", heading),
    h("select", { value: columns[heading] ?? "", onchange: ({ target }) => choose(heading, target.value) }, options(choices))));
}

export const needsAnswer = (preview) => preview.patients.length > 0 || preview.unread_columns.length > 0;

export function previewCard(job, first, start, discard) {
  const card = h("div.panel.job.stack", { "data-state": "preview" });
  // Choices are sent one after the other, and the import starts after the last.
  let amended = Promise.resolve();
  const amend = (changes) => (amended = amended.catch(() => {}).then(async () => {
    const { order } = await call("PATCH", `/imports/${job.id}`, changes);
    show(order, await get(`/imports/${job.id}/preview`));
  }));
  const show = (order, preview) => fill(card,
    h("b", {}, t("Check before importing. New patients: {0}", preview.patients.filter((patient) => patient.new).length)),
    preview.patients.length > 0 && table([t("Patient"), t("Files"), "", t("For example")],
      preview.patients.map(({ patient, files, new: isNew, example }) => [h("b", {}, patient), files, isNew ? t("new") : t("already in the library"), example])),
    preview.without_patient > 0 && h("div", {}, t("Files that name no patient: {0}", preview.without_patient)),
    h("div.row.fields", {}, folderChoice(order, preview.levels, amend), columnChoices(order, preview, amend)),
    fileLines(preview.notes),
    h("div.row", {}, button(t("Import these files"), () => amended.then(start), ".primary"), button(t("Discard"), discard)));
  return show(job.order, first);
}
