// Files that are dropped or pasted anywhere: search with one, or add them all.
import { upload } from "./pages/import.js";
import { searchPicture } from "./pages/search.js";
import { handler, may, state } from "./state.js";
import { h } from "./view.js";
import { t } from "./words.js";

const ask = (method) => new Promise((resolve, reject) => method(resolve, reject));

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath, await ask(entry.file.bind(entry))]];
  const [reader, nested] = [entry.createReader(), []];
  // A folder gives its entries a hundred at a time.
  const readPart = () => ask(reader.readEntries.bind(reader));
  for (let part = await readPart(); part.length; part = await readPart()) {
    for (const child of part) nested.push(await filesIn(child));
  }
  return nested.flat();
}

async function dropped(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  return (await Promise.all(items.map(([entry, file]) => (entry ? filesIn(entry) : [[file.name, file]])))).flat();
}

const VIDEOS = document.querySelector("meta[name=video-suffixes]").content.split(" ");
const NOT_PICTURES = [...VIDEOS, ".zip", ".csv", ".tsv", ".xlsx", ".json"];
const isOnePicture = (files) => files.length === 1 && !NOT_PICTURES.some((suffix) => files[0][0].toLowerCase().endsWith(suffix));

export function dropZones() {
  const hide = () => (state.dragging = null);
  const zone = (name, label) => h("div", { "data-drop": name, class: { hot: state.dragging.over === name } }, label);
  return h("div.dropping", { ondragleave: ({ relatedTarget }) => relatedTarget || hide(), onclick: hide },
    (state.dragging.searching || !may("editor")) && zone("search", t("Search with this frame")), may("editor") && zone("add", t("Add to the library")));
}

export function listenForFiles() {
  const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", handler((event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    state.dragging = { searching: location.pathname !== "/import" && event.dataTransfer.items.length === 1, over: event.target.dataset?.drop };
  }));
  addEventListener("drop", handler(async (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    state.dragging = null;
    const zone = event.target.dataset?.drop;
    const adding = zone === "add" || location.pathname === "/import";
    const files = await dropped(event.dataTransfer);
    if (!adding && isOnePicture(files)) await searchPicture(files[0][1]);
    else if (zone === "search" || !may("editor")) throw new Error(t("To search, drop one picture."));
    else await upload(files);
  }));
  addEventListener("paste", handler(async (event) => {
    const [file] = event.clipboardData.files;
    // Spreadsheets put a picture of the cells beside the text that is meant.
    if (!file || (event.target.matches?.("input, textarea") && event.clipboardData.types.includes("text/plain"))) return;
    event.preventDefault();
    await searchPicture(file);
  }));
}
