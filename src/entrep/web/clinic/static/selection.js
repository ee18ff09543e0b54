// The chosen frames, and what can be done with them: compare, export, remove.
import { may, pictureOf, post, refreshLibrary, send } from "./api.js";
import { button, dialog, fill, h, tick, toast } from "./dom.js";
import { go, redraw } from "./navigation.js";
import { frames, say, t } from "./words.js";

export const selection = new Set();
export const bar = h("div.selection.row", { hidden: true });
let anchor = null;

export function select(ids) {
  selection.clear();
  for (const id of ids) selection.add(id);
  show();
}

export function toggle(node, range) {
  const tiles = [...node.parentElement.querySelectorAll(".tile")];
  const ends = [tiles.indexOf(node), range && tiles.includes(anchor) ? tiles.indexOf(anchor) : tiles.indexOf(node)];
  const adding = !selection.has(+node.dataset.frame);
  for (const tile of tiles.slice(Math.min(...ends), Math.max(...ends) + 1)) selection[adding ? "add" : "delete"](+tile.dataset.frame);
  anchor = node;
  show();
}

function show() {
  for (const node of document.querySelectorAll(".tile")) {
    node.querySelector("input").checked = node.classList.toggle("selected", selection.has(+node.dataset.frame));
  }
  const compare = () => {
    const [first, second] = selection;
    select([]);
    go(`/compare/${first}/${second}`);
  };
  fill(bar, h("b", {}, t("{0} selected", selection.size)),
    selection.size === 2 && button(t("Compare"), compare),
    may("editor") && button(t("Export"), askExport, ".primary"),
    may("admin") && button(t("Remove"), () => askRemoval({ frames: [...selection] }, frames(selection.size)), ".danger"),
    button(t("Clear"), () => select([]))).hidden = !selection.size;
}

function askExport() {
  const formats = { zip: t("ENTRep dataset: frames and labels in a zip"), xlsx: t("Excel table (XLSX)"), csv: t("CSV table") };
  const body = [
    h("div", {}, Object.entries(formats).map(([value, label]) =>
      tick(label, h("input", { type: "radio", name: "format", value, checked: value === "zip" })))),
    h("p", {}, t("File names, patient IDs, dates and picture metadata are removed.")),
    h("p.notice", {}, t("Text burned in outside the field of view is cropped. Text inside it is not, nor is a name that someone typed into a description. Look before you share.")),
  ];
  dialog(t("Export {0}", frames(selection.size)), body, t("Download"), async ({ format }) => {
    const chosen = [...selection];
    const doubtful = format === "zip" ? (await post("/export/check", { frames: chosen })).may_hold_text : [];
    if (doubtful.length) askAboutText(chosen, doubtful);
    else await download(chosen, format);
  });
}

// These frames are shown whole, and stay out of the export unless someone ticks them.
function askAboutText(chosen, doubtful) {
  const ticks = new Map(doubtful.map((frame) => [frame, h("input", { type: "checkbox" })]));
  const includeAll = () => {
    for (const input of ticks.values()) input.checked = true;
  };
  const body = [
    h("p.notice", {}, t("No field of view was found in these frames, so a name or a date on them would be exported too. They are left out unless you include them.")),
    h("div.uncropped", {}, doubtful.map((frame) => h("div", {},
      h("a", { href: pictureOf(frame, "picture"), target: "_blank" },
        h("img", { loading: "lazy", src: pictureOf(frame, "picture"), alt: t("Frame {0}", frame) })),
      tick(t("Include frame {0}", frame), ticks.get(frame))))),
    h("div", {}, button(t("Include all"), includeAll)),
  ];
  dialog(t("{0} may hold text", frames(doubtful.length)), body, t("Download"), () =>
    download(chosen.filter((frame) => ticks.get(frame)?.checked ?? true), "zip"));
}

async function download(chosen, format) {
  const response = await send("POST", "/export", { frames: chosen, format });
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: `entrep-export.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  const left = +response.headers.get("X-Left-Out");
  if (left) toast(t("Left out, since the originals are missing: {0}", frames(left)));
}

export function askRemoval(what, name) {
  const body = h("p", {}, t("The frames go, with their labels, thumbnails and uploaded copies. This cannot be undone. Files outside the library stay where they are."));
  dialog(t("Remove {0}?", name), body, t("Remove for good"), async () => {
    const { removed, unfinished = [], notes = [] } = await post("/library/remove", what);
    select([]);
    await refreshLibrary();
    const lines = [...unfinished, ...notes].map((line) => h("p", {}, say(line)));
    if (unfinished.length) dialog(t("The removal is not finished"), [...lines, h("p", {}, t("To finish it, choose Check in Settings."))], t("Done"), () => {});
    else if (notes.length) dialog(t("Removed {0}.", frames(removed)), lines, t("Done"), () => {});
    else toast(t("Removed {0}.", frames(removed)));
    location.pathname === "/" ? redraw() : go("/");
  }, ".danger");
}
