// Bring files in, and follow the imports.
import { API, call, get, post, recount } from "../api.js";
import { bound, button, dateInput, field, form, icon, tick } from "../controls.js";
import { fileLines, needsAnswer, previewCard } from "../import-preview.js";
import { go, whileShown } from "../navigation.js";
import { may, state } from "../state.js";
import { sendFiles } from "../uploading.js";
import { h } from "../view.js";
import { frames, moment, say, t } from "../words.js";

const POLL_MS = 700;
const { sending, previews } = state.imports;
let polls = 0;
const isShown = () => state.page?.kind === importPage && !state.leaving;

// An ID and a date hold for one import, and only while they are on the screen: the next files are another's.
function takeOrder() {
  const { patient = "", date } = isShown() ? state.page.order : {};
  if (isShown()) state.page.order = {};
  return { patient, date: date || null, patient_folders: state.imports.patientFolders };
}

async function poll(page) {
  const turn = ++polls;
  const jobs = await get("/imports").catch(() => page.jobs ?? []);
  if (turn !== polls) return;
  const finished = (list = []) => list.filter((job) => job.result).map((job) => job.id + job.at).join();
  if (finished(jobs) !== finished(page.jobs)) recount();
  page.jobs = jobs;
}

const update = () => isShown() && poll(state.page);

async function settle(id, method, path = "") {
  await call(method, `/imports/${id}${path}`);
  await update();
  previews.delete(id);
}

const start = (id) => settle(id, "POST", "/start");

async function review(id) {
  previews.set(id, null);
  try {
    const [{ order }, preview] = await Promise.all([get(`/imports/${id}`), get(`/imports/${id}/preview`)]);
    if (needsAnswer(preview)) previews.set(id, { id, order, preview });
    else await start(id);
  } catch (error) {
    previews.delete(id);
    // The import meets the same fault before it adds anything, and keeps it in its report.
    if (error.status === 400) await start(id);
    else throw error;
  }
  await update();
}

// `files` are pairs of a name with its folders and a File.
export async function upload(files) {
  if (!files.length) throw new Error(t("That folder holds no files."));
  const order = takeOrder();
  if (!isShown()) go("/import");
  const { id } = await post("/imports", { ...order, files: files.length });
  await sendFiles(id, files, false);
  await review(id);
}

function picker(label, props, kind, take) {
  const onchange = ({ target }) => {
    const files = [...target.files].map((file) => [file.webkitRelativePath || file.name, file]);
    target.value = "";
    return files.length && take(files);
  };
  return [button(label, ({ currentTarget }) => currentTarget.nextElementSibling.click(), kind), h("input", { type: "file", multiple: true, hidden: true, onchange, ...props })];
}

function unfinishedCard({ id, state: stage, done, total, at, order }) {
  const resume = async (files) => {
    await sendFiles(id, files, true);
    await review(id);
  };
  const partial = done < total;
  return h("div.panel.job.stack", { key: `unfinished ${id}`, "data-state": "interrupted" },
    h("div.row", {}, h("b", {}, stage === "interrupted" ? t("This import was interrupted.") : t("This import has not started.")),
      h("span.spacer"), h("span.quiet", {}, moment(at))),
    h("div", {}, order.folder ?? (partial ? t("{0} of {1} files have arrived. Choose the same files again to send the rest.", done, total) : t("Files that have arrived: {0}", done))),
    h("div.row", {},
      partial ? [picker(t("Resume with files"), {}, "", resume), picker(t("Resume with a folder"), { webkitdirectory: true }, "", resume)]
        : button(t("Resume"), () => review(id), ".primary"),
      button(t("Discard"), () => settle(id, "DELETE"))));
}

function reportOf(id, { report, described, unlike_training }) {
  const counts = [[report.read, t("{0} read", report.read)], [report.known, t("{0} already there", report.known)],
    [report.removed, t("{0} removed earlier", report.removed)], [report.clutter, t("{0} clutter", report.clutter)],
    [report.named, t("{0} named with a cause", report.named)]];
  return [
    h("div", {}, t("Files: {0} = {1}", report.files, counts.filter(([count]) => count).map(([, text]) => text).join(" + ") || 0)),
    described > 0 && h("div", {}, t("Files in the library that the table described: {0}", described)),
    unlike_training && h("p.notice", {}, t("These frames are unlike those that the model knows, as from another camera. Reviewing some will help it.")),
    report.named > 0 && [h("div.bad", {}, t("Files that were not read: {0}", report.named)), fileLines(report.unread)],
    report.notes.length > 0 && [h("div", {}, t("Notes on files that were read:")), fileLines(report.notes)],
    report.named + report.notes.length > 0 && h("a", { href: `${API}/imports/${id}/report`, download: true }, t("Download the full report")),
  ];
}

function jobCard(job) {
  const { id, state: stage, done, total } = job;
  const unstarted = ["receiving", "interrupted"].includes(stage);
  if (unstarted && previews.get(id)) return previewCard(previews.get(id), () => start(id), () => settle(id, "DELETE"));
  if (unstarted && !sending.has(id) && !previews.has(id)) return unfinishedCard(job);
  const added = job.result?.added ?? 0;
  const headings = {
    waiting: t("Waiting for an earlier import…"), running: t("Reading: {0} of {1}", done, total),
    done: t("Added {0}.", frames(added)), failed: t("Stopped after adding {0}.", frames(added)),
  };
  const heading = headings[stage] ?? (previews.has(id) ? t("Looking for patients…") : t("Sending: {0} of {1}", done, total));
  const over = ["done", "failed"].includes(stage);
  return h("div.panel.job", { key: id, "data-state": stage },
    h("div.row", {}, h("b", {}, heading), id === "watched" && h("span.chip", {}, t("watched folder")), h("span.spacer"), over && h("span.quiet", {}, moment(job.at)),
      added > 0 && [h("a", { href: "/teach" }, t("Teach")), h("a", { href: "/patients" }, t("See the patients")), h("a", { href: "/" }, t("See the frames"))]),
    !over && h("progress", { "aria-label": heading, max: total || null, value: total ? done : null }),
    job.error && h("p.error", {}, say(job.error)),
    job.result && reportOf(id, job.result));
}

function view(page) {
  const inPlace = async ({ folder }) => {
    const { id } = await post("/imports", { ...takeOrder(), folder: folder.trim().replace(/^"(.*)"$/, "$1"), hold: true });
    await review(id);
  };
  const onchange = ({ target }) => (state.imports.patientFolders = target.checked);
  return h("div.prose", {}, h("h1", {}, t("Import")),
    h("div.row.fields", {}, field(t("Patient ID, for files that name none"), h("input", { ...bound(page.order, "patient"), id: "import-patient" })),
      field(t("Date, for files that give none"), dateInput(bound(page.order, "date"))),
      tick(t("Each folder is one patient"), h("input", { type: "checkbox", checked: state.imports.patientFolders, onchange }))),
    h("div.dropzone", {}, icon("upload"), h("h2", {}, t("Drop files or folders here")),
      h("p.quiet", {}, t("Frames, videos, DICOM files and zips, with descriptions in Excel, CSV or JSON. The library keeps its own copy, and your files are not changed.")),
      h("div.row", {}, picker(t("Choose files"), { id: "choose-files" }, ".primary", upload),
        picker(t("Choose a folder"), { id: "choose-folder", webkitdirectory: true }, "", upload))),
    h("div", { "aria-live": "polite" }, page.jobs.map(jobCard)),
    may("admin") && [h("h2", {}, t("A large archive")),
      form(".row.fields", inPlace, field(t("A folder on the computer that runs entrep. It is read where it lies, and not copied."),
        h("input", { name: "folder", required: true })), h("button", {}, t("Add the folder")))]);
}

async function load(page) {
  page.order ??= {};
  await poll(page);
  whileShown(page, POLL_MS, () => poll(page));
}

export const importPage = { title: () => t("Import"), role: "editor", load, view };
