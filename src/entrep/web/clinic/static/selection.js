// The chosen frames, and what can be done with them.
// A selection belongs to a page's place, so another search or filter starts with none.
import { button, key } from "./controls.js";
import { askExport } from "./export.js";
import { go, remember } from "./navigation.js";
import { askReassignment } from "./reassign.js";
import { askRemoval } from "./removal.js";
import { may, state } from "./state.js";
import { h } from "./view.js";
import { frames, t } from "./words.js";

export const selectionOf = (page) => new Set(page.place.selection);
export const select = (ids) => remember({ selection: [...ids] });

// With `range`, all tiles back to the last one that was toggled go the same way.
export function toggle(node, range) {
  const ids = [...node.closest(".tiles").querySelectorAll(".tile")].map((tile) => +tile.dataset.frame);
  const [frame, selection, { anchor }] = [+node.closest(".tile").dataset.frame, selectionOf(state.page), state.page.place];
  const ends = [frame, range && ids.includes(anchor) ? anchor : frame].map((id) => ids.indexOf(id));
  const change = selection.has(frame) ? "delete" : "add";
  for (const id of ids.slice(Math.min(...ends), Math.max(...ends) + 1)) selection[change](id);
  remember({ selection: [...selection], anchor: frame });
}

export function selectionKeys({ place: { selection = [] } }) {
  if (!selection.length) return {};
  return { escape: () => select([]), ...(selection.length === 2 && { c: () => go(`/compare/${selection.join("/")}`) }) };
}

export function selectionBar(page) {
  const [chosen, keys] = [page.place.selection, selectionKeys(page)];
  return chosen?.length > 0 && !page.error && h("div.selection.row", { role: "group", "aria-label": t("The selected frames") },
    h("b", {}, t("{0} selected", chosen.length)),
    keys.c && button([key("C"), t("Compare")], keys.c, ".primary"),
    may("editor") && [button(t("Export"), () => askExport(chosen)), button(t("Change patient or date"), () => askReassignment(chosen))],
    may("admin") && button(t("Remove"), () => askRemoval({ frames: chosen }, frames(chosen.length)), ".danger"),
    button(t("Clear"), keys.escape));
}
