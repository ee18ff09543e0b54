// Files that are dropped or pasted anywhere: search with one, or add them all.
import { known, may } from "./api.js";
import { h, reporting } from "./dom.js";
import { upload } from "./import.js";
import { searchPicture } from "./search.js";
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

export function listenForFiles() {
  let overlay = null;
  const hide = () => (overlay = overlay?.remove());
  const carriesFiles = (event) => known.me && event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    const searching = location.pathname !== "/import" && event.dataTransfer.items.length === 1;
    overlay ??= document.body.appendChild(h("div.dropping", { ondragleave: ({ relatedTarget }) => relatedTarget || hide(), onclick: hide },
      (searching || !may("editor")) && h("div", { "data-drop": "search" }, t("Search with this frame")),
      may("editor") && h("div", { "data-drop": "add" }, t("Add to the library"))));
    for (const zone of overlay.children) zone.classList.toggle("hot", zone === event.target);
  });
  addEventListener("drop", reporting(async (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    hide();
    const adding = event.target.dataset?.drop === "add" || location.pathname === "/import";
    const files = await dropped(event.dataTransfer);
    if (!adding && isOnePicture(files)) await searchPicture(files[0][1]);
    else if (event.target.dataset?.drop === "search" || !may("editor")) throw new Error(t("To search, drop one picture."));
    else await upload(files);
  }));
  addEventListener("paste", reporting(async (event) => {
    const [file] = event.clipboardData.files;
    // Spreadsheets put a picture of the cells beside the text that is meant.
    if (!file || !known.me || (event.target.matches?.("input") && event.clipboardData.types.includes("text/plain"))) return;
    event.preventDefault();
    await searchPicture(file);
  }));
}
