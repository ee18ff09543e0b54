// Pick a folder on the computer that runs entrep: paste its path, or browse to it.
import { post } from "./api.js";
import { bound, button, field, problem } from "./controls.js";
import { afterTyping } from "./state.js";
import { h } from "./view.js";
import { t } from "./words.js";

// File managers put quotes around a copied path.
export const pathOf = (choice) => (choice.folder ?? "").trim().replace(/^"(.*)"$/, "$1");
const nameOf = (path) => path.split(/[\\/]/).filter(Boolean).pop() ?? path;

async function browse(choice, folder) {
  try {
    Object.assign(choice, { listing: await post("/folders", { folder }), unlisted: null });
  } catch (error) {
    if (!choice.listing) return browse(Object.assign(choice, { listing: { folders: [] } }), null);
    choice.unlisted = error.message;
  }
}

function listingView(choice, changed) {
  const { folder, parent, folders, more } = choice.listing;
  const use = () => changed(Object.assign(choice, { folder, listing: null }));
  const item = (path) => h("li", { key: path }, button(folder ? nameOf(path) : path, () => browse(choice, path), ".plain"));
  return h("div.panel.stack.browser", { tabindex: -1 },
    folder && h("div.row", {}, button(`↑ ${t("Up")}`, () => browse(choice, parent)), h("code.spacer", {}, folder), button(t("Use this folder"), use, ".primary")),
    problem(choice.unlisted),
    h("ul.limited", {}, folders.map(item), more > 0 && h("li.quiet", {}, t("More folders are not listed: {0}", more)), folder && !folders.length && h("li.quiet", {}, t("It holds no folders."))));
}

// `choice.folder` is the path. `changed` is called once that has settled.
export function folderField(label, choice, changed = () => {}, props = {}) {
  const toggle = () => (choice.listing ? Object.assign(choice, { listing: null }) : browse(choice, pathOf(choice) || null));
  return [
    h("div.row.fields", {}, h("div.spacer", {}, field(label, h("input", { ...bound(choice, "folder", () => afterTyping("folder", changed)), spellcheck: "false", ...props }))),
      button(t("Browse…"), toggle, "", { "aria-expanded": Boolean(choice.listing) })),
    choice.listing && listingView(choice, changed),
  ];
}
