// Learn from corrections, and show whether that is better before it is used.
import { post } from "./api.js";
import { dialog, table } from "./controls.js";
import { saved } from "./navigation.js";
import { h } from "./view.js";
import { frames, t } from "./words.js";

export async function learn() {
  const lesson = await post("/lessons");
  const tasks = { region: t("Region"), type: t("Type"), description: t("Description") };
  const rows = lesson.comparisons.map(({ task, frames: total, before, after }) => {
    const figure = (right) => (right == null ? "–" : `${right} / ${total}`);
    return [tasks[task], figure(before), h("b", { class: { good: after > (before ?? 0), bad: after < before } }, figure(after))];
  });
  const body = () => [
    h("p", {}, t("Learnt from {0}. Patients or groups: {1}.", frames(lesson.frames), lesson.groups)),
    rows.length
      ? [table([t("Right answers"), t("Before"), t("After")], rows), h("small", {}, t("Each frame was answered with its patient's labels held out. Reviewed frames are the hard ones, and small differences are chance."))]
      : h("p.notice", {}, t("There are too few frames or patients to hold any out, so nobody can say yet whether this is better.")),
    lesson.synthetic && h("p.notice", {}, t("Synthetic frames: these figures say nothing about real ones.")),
  ];
  dialog(t("What the model learnt"), body, t("Use the new model"), async () =>
    saved(await post(`/lessons/${lesson.id}/accept`), t("The library now uses the new model.")));
}
