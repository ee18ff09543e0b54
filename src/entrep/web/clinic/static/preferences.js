// The part of Settings that the set-up filled in: language, heading, capture folder and model. And backups.
import { activityView } from "./activity.js";
import { call, post } from "./api.js";
import { captureForm, captureOf, previewCapture } from "./capture.js";
import { bound, button, dialog, field, tick } from "./controls.js";
import { folderField, pathOf } from "./folders.js";
import { askHeading } from "./heading.js";
import { modelForm, modelOf, modelSummary, newModelChoice } from "./model-choice.js";
import { refresh } from "./navigation.js";
import { state } from "./state.js";
import { h } from "./view.js";
import { language, moment, switchLanguage, t } from "./words.js";

const change = (preferences) => call("PATCH", "/settings/preferences", preferences).then(refresh);
const section = (title, text, ...controls) => [h("h2", {}, title), h("p.lines", {}, text), h("p.row", {}, controls)];

function askCapture(capture) {
  const choice = { ...capture };
  dialog(t("The capture folder"), () => [captureForm(choice), h("p.quiet", {}, t("Frames that are already imported stay. Leave it empty to watch no folder."))],
    t("Save"), () => change({ capture: captureOf(choice) }));
  return previewCapture(choice);
}

async function askModel() {
  const choice = await newModelChoice();
  const body = () => [modelForm(choice), h("p.notice", {}, t("Every frame is read again, which takes as long as its import did. Labels and reports stay."))];
  dialog(t("Switch the model"), body, t("Switch"), () => post("/settings/model", { model: modelOf(choice) }).then(refresh));
}

function askToSaveModel() {
  const choice = {};
  const body = () => [folderField(t("Save it in"), choice, undefined, { required: true }),
    h("p.quiet", {}, t("It gets a new folder there, to copy to another PC. It holds no frames and no IDs, but does hold common descriptions."))];
  dialog(t("Save the taught model"), body, t("Save"), async () => {
    const { folder } = await post("/settings/model/save", { folder: pathOf(choice) });
    dialog(t("Save the taught model"), () => h("p", {}, t("Saved."), " ", h("code", {}, folder)));
  });
}

function askSchedule(backup) {
  const choice = { every_days: 1, keep: 3, ...backup };
  const number = (label, name, max) => field(label, h("input", { ...bound(choice, name), type: "number", min: 1, max, required: true }));
  const body = () => [folderField(t("A folder for the backups, best on another drive"), choice),
    h("div.row.fields", {}, number(t("Days between backups"), "every_days", 365), number(t("Backups to keep"), "keep", 100)),
    h("p.quiet", {}, t("Backups are made while entrep runs. They do not hold the capture folder's own files. Leave the folder empty for none."))];
  dialog(t("Schedule a backup"), body, t("Save"), () => change({ backup: pathOf(choice) ? { folder: pathOf(choice), every_days: +choice.every_days, keep: +choice.keep } : null }));
}

function askToQuit() {
  dialog(t("Quit entrep?"), () => h("p", {}, t("The capture folder is not watched until you start it again. What was added meanwhile is imported then.")), t("Quit"), async () => {
    await post("/quit");
    state.stopped = true;
  });
}

export function preferencesView({ settings: { preferences, model, folder, can_quit }, activity, heading }) {
  const { capture, backup, learns_by_itself } = preferences;
  const last = activity.housekeeping.last_backup;
  const useLanguage = (code) => change({ language: code }).then(() => code === language || switchLanguage());
  const toggleLearning = ({ target }) => {
    preferences.learns_by_itself = target.checked;
    return change({ learns_by_itself: target.checked });
  };
  return [
    can_quit && h("p.row", {}, h("span.spacer", {}, t("The library is in:"), " ", h("code", {}, folder)), button(t("Quit"), askToQuit)),
    section(t("Your clinic"), heading || t("The clinic's heading is not set."), button(t("Change the heading"), askHeading), h("span.spacer"),
      [["English", "en"], ["Tiếng Việt", "vi"]].map(([label, code]) => button(label, () => useLanguage(code), "", { "aria-pressed": preferences.language === code, lang: code }))),
    section(t("The capture folder"), capture ? h("code", {}, capture.folder) : t("No folder is watched."), button(t("Change the folder"), () => askCapture(capture))),
    section(t("The model"), [model.frames ? modelSummary(model) : [t("The base model"), ". "], h("code", {}, model.fingerprint), " ", state.library.lesson && t("It is fitted to this library too.")],
      button(t("Switch the model"), askModel), button(t("Save the taught model"), askToSaveModel),
      tick(t("Learn by itself"), h("input", { type: "checkbox", checked: learns_by_itself, onchange: toggleLearning }))),
    activityView(activity),
    section(t("Backups"), backup ? [h("code", {}, backup.folder), " ", t("Days between backups: {0}. Kept: {1}.", backup.every_days, backup.keep), " ", last ? t("The last was made: {0}", moment(last)) : t("None is made yet.")] : t("No backup is scheduled."),
      button(backup ? t("Change the schedule") : t("Schedule a backup"), () => askSchedule(backup))),
  ];
}
