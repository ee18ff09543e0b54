// Bring files in, and follow the imports.
import { call, get, may, post, refreshLibrary, send } from "./api.js";
import { button, field, fill, form, h, icon, tick } from "./dom.js";
import { go } from "./navigation.js";
import { frames, say, t } from "./words.js";

const MAX_BYTES = +document.querySelector("meta[name=max-upload]").content;
const order = { patient: "", patient_folders: false };
// What this browser knows and the server does not: how far each upload is, and what could not be sent.
const uploads = new Map();
let update = () => {};

addEventListener("beforeunload", (event) => [...uploads.values()].some((progress) => progress.sending) && event.preventDefault());

function distinct(files) {
  const taken = new Map();
  return files.map(([name, file]) => {
    const count = taken.get(name) ?? 0;
    taken.set(name, count + 1);
    return [count ? `${count}/${name}` : name, file];
  });
}

// `files` are pairs of a name with its folders and a File.
export async function upload(files) {
  if (location.pathname !== "/import") go("/import");
  const job = await post("/imports", order);
  order.patient = ""; // The next files are another patient's, unless someone says otherwise.
  document.getElementById("import-patient")?.form.reset();
  const progress = { sending: true, done: 0, total: files.length, skipped: [] };
  uploads.set(job.id, progress);
  const waiting = distinct(files);
  const sender = async () => {
    while (waiting.length) {
      const [path, file] = waiting.shift();
      try {
        if (file.size > MAX_BYTES) throw new Error(`The upload is larger than ${MAX_BYTES / 2 ** 20} MiB, the limit.`);
        await send("PUT", `/imports/${job.id}/files`, file, { "X-File-Name": encodeURIComponent(path.toWellFormed()) });
      } catch (error) {
        progress.skipped.push({ path, cause: error.message });
      }
      progress.done += 1;
    }
  };
  update();
  await Promise.all([sender(), sender(), sender()]);
  progress.sending = false;
  await call("POST", `/imports/${job.id}/start`);
  update();
}

function jobCard(job) {
  const progress = uploads.get(job.id);
  const { done, total } = job.state === "receiving" && progress ? progress : job;
  const skipped = [...(progress?.skipped ?? []), ...(job.result?.skipped ?? [])];
  const { added = 0, known = 0, removed = 0, described = 0 } = job.result ?? {};
  const headings = {
    receiving: t("Sending: {0} of {1}", done, total), waiting: t("Waiting for an earlier import…"),
    running: t("Reading: {0} of {1}", done, total), done: t("Added {0}.", frames(added)), failed: t("Stopped after adding {0}.", frames(added)),
  };
  const over = ["done", "failed"].includes(job.state);
  return h("div.panel.job", { "data-state": job.state },
    h("div.row", {}, h("b", {}, headings[job.state]), job.id === "watched" && h("span.chip", {}, t("watched folder")),
      h("span.spacer"), added > 0 && h("a", { href: "/" }, t("See the frames"))),
    !over && h("progress", total ? { max: total, value: done } : {}),
    job.error && h("p.error", {}, say(job.error)),
    known > 0 && h("div", {}, t("Files that were there already: {0}", known)),
    described > 0 && h("div", {}, t("Files in the library that the table described: {0}", described)),
    removed > 0 && h("div", {}, t("Left out, since they were removed earlier: {0}", removed)),
    job.result?.unlike_training && h("p.notice", {}, t("These frames are unlike those that the model knows, as from another camera. Reviewing some will help it.")),
    skipped.length > 0 && [h("div.bad", {}, t("Files with a problem: {0}", skipped.length)),
      h("ul", {}, skipped.slice(0, 500).map(({ path, cause }) => h("li", {}, h("b", {}, path), ": ", say(cause))))]);
}

function follow(list) {
  let [timer, last] = [0, ""];
  update = async () => {
    const jobs = (await get("/imports").catch(() => null))?.filter((job) => job.state !== "receiving" || uploads.has(job.id));
    const now = JSON.stringify([jobs, [...uploads.values()]]);
    if (jobs && now !== last) {
      if (jobs.some((job) => job.result)) await refreshLibrary();
      fill(list, jobs.map(jobCard));
    }
    last = now;
    clearTimeout(timer);
    timer = setTimeout(() => list.isConnected && update(), 700);
  };
  return update();
}

export async function importPage() {
  const picker = (label, props, kind) => {
    const onchange = () => {
      const files = [...input.files].map((file) => [file.webkitRelativePath || file.name, file]);
      input.value = "";
      return files.length && upload(files);
    };
    const input = h("input", { type: "file", multiple: true, hidden: true, onchange, ...props });
    return [button(label, () => input.click(), kind), input];
  };
  const inPlace = async ({ folder }) => {
    await post("/imports", { ...order, folder: folder.trim().replace(/^"(.*)"$/, "$1") });
    await update();
  };
  const list = h("div", { "aria-live": "polite" });
  await follow(list);
  return h("div.prose", {}, h("h1", {}, t("Import")),
    form(".row.fields", () => {}, field(t("Patient ID, for files that name none"), h("input", {
      id: "import-patient", autocomplete: "off", value: order.patient, oninput: ({ target }) => (order.patient = target.value),
    })), tick(t("Each folder is one patient"), h("input", {
      type: "checkbox", defaultChecked: order.patient_folders,
      onchange: ({ target }) => (order.patient_folders = target.defaultChecked = target.checked),
    }))),
    h("div.dropzone", {}, icon("upload"), h("h2", {}, t("Drop files or folders here")),
      h("p.quiet", {}, t("Frames, videos, DICOM files and zips, with descriptions in Excel, CSV or JSON. The library keeps its own copy, and your files are not changed.")),
      h("div.row", {}, picker(t("Choose files"), { id: "choose-files" }, ".primary"), picker(t("Choose a folder"), { id: "choose-folder", webkitdirectory: true }))),
    list,
    may("admin") && [h("h2", {}, t("A large archive")),
      form(".row.fields", inPlace, field(t("A folder on the computer that runs entrep. It is read where it lies, and not copied."),
        h("input", { name: "folder", required: true })), h("button", {}, t("Add the folder")))]);
}
