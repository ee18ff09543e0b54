// Bring files in, and follow the imports.
import { API, call, get, may, post, refreshLibrary } from "./api.js";
import { button, field, form, h, icon, tick } from "./dom.js";
import { go } from "./navigation.js";
import { fileLines, needsAnswer, previewCard } from "./preview.js";
import { sendFiles, sending } from "./uploading.js";
import { frames, moment, say, t } from "./words.js";

let patientFolders = false;
// By import: the card of a preview that waits for an answer, or null while it is being made.
const previews = new Map();
let update = () => {};

// An ID holds for one import, and only while it is on the screen: the next files are another patient's.
function takeOrder() {
  const input = document.getElementById("import-patient");
  const patient = input?.value ?? "";
  if (input) input.value = "";
  return { patient, patient_folders: patientFolders };
}

async function settle(id, method, path = "") {
  await call(method, `/imports/${id}${path}`);
  previews.delete(id);
  await update();
}

async function review(id) {
  const start = () => settle(id, "POST", "/start");
  previews.set(id, null);
  try {
    const [job, preview] = await Promise.all([get(`/imports/${id}`), get(`/imports/${id}/preview`)]);
    if (needsAnswer(preview)) previews.set(id, previewCard(job, preview, start, () => settle(id, "DELETE")));
    else await start();
  } catch (error) {
    previews.delete(id);
    // The import meets the same fault before it adds anything, and keeps it in its report.
    if (error.status === 400) await start();
    else throw error;
  }
  await update();
  // Nothing is imported until this is answered, and on a laptop it lies below the screen's edge.
  previews.get(id)?.scrollIntoView({ block: "nearest" });
}

// `files` are pairs of a name with its folders and a File.
export async function upload(files) {
  if (!files.length) throw new Error(t("That folder holds no files."));
  const order = takeOrder();
  if (location.pathname !== "/import") go("/import");
  const { id } = await post("/imports", { ...order, files: files.length });
  await sendFiles(id, files, false);
  await review(id);
}

function picker(label, props, kind, take) {
  const onchange = () => {
    const files = [...input.files].map((file) => [file.webkitRelativePath || file.name, file]);
    input.value = "";
    return files.length && take(files);
  };
  const input = h("input", { type: "file", multiple: true, hidden: true, onchange, ...props });
  return [button(label, () => input.click(), kind), input];
}

function unfinishedCard({ id, state, done, total, at, order }) {
  const resume = async (files) => {
    await sendFiles(id, files, true);
    await review(id);
  };
  const partial = done < total;
  return h("div.panel.job.stack", { "data-state": "interrupted" },
    h("div.row", {}, h("b", {}, state === "interrupted" ? t("This import was interrupted.") : t("This import has not started.")),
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
    report.named + report.notes.length > 0 && h("a", { href: `${API}/imports/${id}/report`, download: "" }, t("Download the full report")),
  ];
}

function jobCard(job) {
  const { id, state, done, total } = job;
  const unstarted = ["receiving", "interrupted"].includes(state);
  if (unstarted && previews.get(id)) return previews.get(id);
  if (unstarted && !sending.has(id) && !previews.has(id)) return unfinishedCard(job);
  const added = job.result?.added ?? 0;
  const headings = {
    waiting: t("Waiting for an earlier import…"), running: t("Reading: {0} of {1}", done, total),
    done: t("Added {0}.", frames(added)), failed: t("Stopped after adding {0}.", frames(added)),
  };
  const heading = headings[state] ?? (previews.has(id) ? t("Looking for patients…") : t("Sending: {0} of {1}", done, total));
  const over = ["done", "failed"].includes(state);
  return h("div.panel.job", { "data-state": state },
    h("div.row", {}, h("b", {}, heading), id === "watched" && h("span.chip", {}, t("watched folder")),
      h("span.spacer"), over && h("span.quiet", {}, moment(job.at)), added > 0 && h("a", { href: "/" }, t("See the frames"))),
    !over && h("progress", total ? { max: total, value: done } : {}),
    job.error && h("p.error", {}, say(job.error)),
    job.result && reportOf(id, job.result));
}

function follow(list) {
  let [timer, asked, cards] = [0, 0, new Map()];
  update = async () => {
    const turn = ++asked;
    const jobs = await get("/imports").catch(() => null);
    if (turn !== asked) return;
    if (jobs) {
      // A card that has not changed stays in place, so that an open menu or file chooser in it survives.
      const keyed = jobs.map((job) => [previews.get(job.id) ?? JSON.stringify([job, sending.has(job.id), previews.has(job.id)]), job]);
      const finished = keyed.some(([key, job]) => job.result && !cards.has(key));
      cards = new Map(keyed.map(([key, job]) => [key, cards.get(key) ?? jobCard(job)]));
      const nodes = [...cards.values()];
      for (const node of [...list.children]) if (!nodes.includes(node)) node.remove();
      for (const [at, node] of nodes.entries()) if (list.children[at] !== node) list.insertBefore(node, list.children[at] ?? null);
      if (finished) await refreshLibrary().catch(() => {});
    }
    clearTimeout(timer);
    timer = setTimeout(() => list.isConnected && update(), 700);
  };
  return update();
}

export async function importPage() {
  const inPlace = async ({ folder }) => {
    const { id } = await post("/imports", { ...takeOrder(), folder: folder.trim().replace(/^"(.*)"$/, "$1"), hold: true });
    await review(id);
  };
  const list = h("div", { "aria-live": "polite" });
  await follow(list);
  return h("div.prose", {}, h("h1", {}, t("Import")),
    form(".row.fields", () => {}, field(t("Patient ID, for files that name none"), h("input", { id: "import-patient", autocomplete: "off" })),
      tick(t("Each folder is one patient"), h("input", {
        type: "checkbox", checked: patientFolders, onchange: ({ target }) => (patientFolders = target.checked),
      }))),
    h("div.dropzone", {}, icon("upload"), h("h2", {}, t("Drop files or folders here")),
      h("p.quiet", {}, t("Frames, videos, DICOM files and zips, with descriptions in Excel, CSV or JSON. The library keeps its own copy, and your files are not changed.")),
      h("div.row", {}, picker(t("Choose files"), { id: "choose-files" }, ".primary", upload),
        picker(t("Choose a folder"), { id: "choose-folder", webkitdirectory: true }, "", upload))),
    list,
    may("admin") && [h("h2", {}, t("A large archive")),
      form(".row.fields", inPlace, field(t("A folder on the computer that runs entrep. It is read where it lies, and not copied."),
        h("input", { name: "folder", required: true })), h("button", {}, t("Add the folder")))]);
}
