// Show what a removal will take, and then remove it.
import { loadLibrary, post } from "./api.js";
import { dialog, table } from "./controls.js";
import { go, refresh, remember } from "./navigation.js";
import { toast } from "./state.js";
import { thumbnail } from "./tiles.js";
import { h } from "./view.js";
import { frames, say, t } from "./words.js";

const MAX_SHOWN = 60;

function taken(preview) {
  const rows = preview.patients.map(({ id, frames: count, whole }) => [h("b", {}, id ?? t("No patient")), frames(count), whole && t("the whole patient")]);
  return [
    rows.length > 0 && h("div.limited", { tabindex: 0, role: "group", "aria-label": t("Patients") }, table([t("Patient"), t("Frames"), [t("Note")]], rows)),
    h("div.small-pictures", {}, preview.frames.slice(0, MAX_SHOWN).map((frame) => thumbnail(frame, t("Frame {0}", frame)))),
    preview.frames.length > MAX_SHOWN && h("p.quiet", {}, t("…and {0} more", preview.frames.length - MAX_SHOWN)),
    preview.reports > 0 && h("p.error", {}, t("Signed reports that go too: {0}", preview.reports)),
    preview.kept_reports > 0 && h("p.notice", {}, t("Signed reports that stay, and go on showing one of these frames: {0}", preview.kept_reports)),
    h("p", {}, t("The frames go, with their labels, thumbnails and uploaded copies. This cannot be undone. Files outside the library stay where they are.")),
  ];
}

// `what` names `frames` or a `patient`. `then` is where to go if this page's own subject is removed.
export async function askRemoval(what, name, then = "/") {
  const preview = await post("/library/remove/preview", what);
  dialog(t("Remove {0}?", name), () => taken(preview), t("Remove for good"), async () => {
    const { removed, unfinished = [], notes = [] } = await post("/library/remove", what);
    remember({ selection: [] });
    await loadLibrary();
    await (location.pathname === "/" ? refresh() : go(then, {}, { replace: true }));
    const lines = [...unfinished, ...notes].map((line) => h("p", {}, say(line)));
    if (unfinished.length) dialog(t("The removal is not finished"), () => [lines, h("p", {}, t("To finish it, choose Check in Settings."))]);
    else if (notes.length) dialog(t("Removed {0}.", frames(removed)), () => lines);
    else toast(t("Removed {0}.", frames(removed)));
  }, ".danger");
}
