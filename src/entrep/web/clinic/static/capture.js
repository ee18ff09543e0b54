// Choose the capture folder, with a preview of how patients and dates will be read from it.
import { post } from "./api.js";
import { field, options, problem, table, tick } from "./controls.js";
import { folderField, pathOf } from "./folders.js";
import { h } from "./view.js";
import { day, t } from "./words.js";

// What the server keeps of a `choice`, or null for no folder.
export const captureOf = (choice) => (pathOf(choice) ? { folder: pathOf(choice), patient_level: choice.patient_level ?? null, file_dates: choice.file_dates ?? true } : null);

export async function previewCapture(choice) {
  const asked = JSON.stringify(captureOf(choice));
  Object.assign(choice, { looking: asked !== "null", preview: null, refusal: null });
  if (!choice.looking) return;
  const outcome = await post("/folders/capture", captureOf(choice)).then((preview) => ({ preview: { ...preview, folder: JSON.parse(asked).folder } }), (error) => ({ refusal: error.message }));
  if (asked !== JSON.stringify(captureOf(choice))) return;
  // The likely level is proposed for a new folder, until the person has chosen one.
  if (choice.patient_level === undefined && outcome.preview?.likely_level) await previewCapture(Object.assign(choice, { patient_level: outcome.preview.likely_level }));
  else Object.assign(choice, outcome, { looking: false, levels: outcome.preview?.levels });
}

function levelChoices({ levels }) {
  const generic = { 1: t("The folders in it"), 2: t("The folders inside those") };
  const named = Object.entries(levels).map(([level, names]) => [level, t("Folders such as {0}", names.join(", "))]);
  return [["", t("No folders: IDs come from file names, tables and DICOM")], ...Object.entries({ ...generic, ...Object.fromEntries(named) })];
}

function previewView({ files, examples }) {
  const missing = (text) => h("span.bad", {}, text);
  const rows = examples.map(({ path, patient, date, dated_by_file }) => [path, patient ?? missing(t("No patient")),
    date ? [day(date), dated_by_file && h("small", {}, " ", t("(when the file was saved or copied)"))] : missing(t("No date"))]);
  return files ? [h("p", {}, t("Files to import: {0}. For example:", files)), table([t("File"), t("Patient"), t("Date")], rows, ".examples")]
    : h("p.notice", {}, t("It holds no frames or videos yet. They are imported when they come."));
}

export function captureForm(choice) {
  const change = (values) => previewCapture(Object.assign(choice, values));
  return [
    folderField(t("The folder into which the endoscope saves"), choice, () => change({ patient_level: undefined })),
    choice.levels && [
      field(t("Which folders are patients?"), h("select", { value: choice.patient_level ?? "", oninput: ({ target }) => change({ patient_level: +target.value || null }) }, options(levelChoices(choice)))),
      tick(t("A file that gives no date has that of the day on which it was saved"),
        h("input", { type: "checkbox", checked: choice.file_dates ?? true, onchange: ({ target }) => change({ file_dates: target.checked }) })),
    ],
    h("div", { role: "status" }, choice.looking && h("p.quiet", {}, t("Looking for patients…")), problem(choice.refusal), choice.preview && previewView(choice.preview)),
  ];
}
