// Review: one frame at a time, one key for each. And learning from the answers.
import { get, known, post, refreshLibrary } from "./api.js";
import { answers } from "./answers.js";
import { button, dialog, field, fill, h, key, table, toast } from "./dom.js";
import { stage } from "./frame.js";
import { labelling, undo } from "./labelling.js";
import { redraw } from "./navigation.js";
import { mendingOffer, saveMended } from "./reading.js";
import { frames, percent, regionName, t } from "./words.js";

const BATCH = 20;
const MAX_PROMPTS = 200;

function reasonOf({ reason, region }, { probability }) {
  const guess = regionName(region) + (probability == null ? "" : ` (${percent(probability)})`);
  return {
    label: t("The record and the model disagree. The model says: {0}.", guess),
    unsure: region ? t("The model is unsure of the region or the findings. It says: {0}.", guess) : t("The model is unsure."),
    unfamiliar: t("This frame is unlike any that the model knows."),
    new: t("The model has not learnt frames like this yet."),
  }[reason];
}

async function learn() {
  const lesson = await post("/lessons");
  const tasks = { region: t("Region"), type: t("Type"), description: t("Description") };
  const rows = lesson.comparisons.map(({ task, frames: total, before, after }) => {
    const figure = (right) => (right == null ? "–" : `${right} / ${total}`);
    const kind = after > (before ?? 0) ? "b.good" : after < before ? "b.bad" : "b";
    return [tasks[task], figure(before), h(kind, {}, figure(after))];
  });
  const body = [
    h("p", {}, t("Learnt from {0}. Patients or groups: {1}.", frames(lesson.frames), lesson.groups)),
    rows.length
      ? [table([t("Right answers"), t("Before"), t("After")], rows), h("small", {}, t("Each frame was answered with its patient's labels held out. Reviewed frames are the hard ones, and small differences are chance."))]
      : h("p.notice", {}, t("There are too few frames or patients to hold any out, so nobody can say yet whether this is better.")),
    lesson.synthetic && h("p.notice", {}, t("Synthetic frames: these figures say nothing about real ones.")),
  ];
  dialog(t("What the model learnt"), body, t("Use the new model"), async () => {
    const change = await post(`/lessons/${lesson.id}/accept`);
    await refreshLibrary();
    redraw();
    toast(t("The library now uses the new model."), button(t("Undo"), () => undo(change).then(redraw)));
  });
}

// One key corrects the region and moves on, so the offer follows as a toast.
async function offerMending(frame, changes) {
  const { mended } = await get(`/frames/${frame}`);
  if (!mended) return;
  const { problem, action } = mendingOffer(mended);
  toast(problem, button(action, async () => {
    changes.unshift(await saveMended(frame, mended));
    toast(t("Saved."));
  }));
}

function authorField() {
  const oninput = ({ target }) => localStorage.setItem("author", target.value.trim());
  return field(t("Your name"), h("input", { value: localStorage.getItem("author") ?? "", placeholder: known.me.name, size: 14, oninput }));
}

export async function reviewPage(_state, keys) {
  const [place, count] = [h("div"), h("span.quiet")];
  const [skipped, done] = [new Set(), []];
  let queue = [];

  async function next() {
    for (const name of Object.keys(keys)) delete keys[name];
    if (!queue.length) {
      const prompts = await get(`/review?count=${Math.min(BATCH + skipped.size, MAX_PROMPTS)}`);
      queue = prompts.filter((prompt) => !skipped.has(prompt.frame));
    }
    const prompt = queue.shift();
    const details = prompt && (await get(`/frames/${prompt.frame}`));
    const undoLast = async () => {
      delete keys.u;
      const [changes, earlier] = done.pop();
      for (const change of changes) await undo(change);
      queue.unshift(...[earlier, prompt].filter(Boolean));
      await next();
    };
    if (done.length) keys.u = undoLast;
    const back = done.length > 0 && button([key("U"), t("Undo")], undoLast);
    fill(count, t("{0} of {1} checked", known.library.checked, frames(known.library.frames)));
    if (!prompt) return fill(place, h("div.empty", {}, h("p", {}, t("Nothing is waiting for review.")), back));
    const labels = labelling(details, async (change) => {
      const changes = [change];
      done.push([changes, prompt]);
      if (change.details.region && prompt.wordings.length) await offerMending(prompt.frame, changes);
      await refreshLibrary();
      await next();
    }, true);
    Object.assign(keys, labels.keys, { s: () => { skipped.add(prompt.frame); return next(); } });
    return fill(place, h("div.split", { "data-prompt": prompt.frame },
      h("div", {}, answers.warnings(details), prompt.reason !== "side" && h("p.success", {}, reasonOf(prompt, details.prediction)),
        stage(prompt.frame),
        h("div.row", {}, button([key("S"), t("Skip")], keys.s), back, h("span.spacer"),
          h("a", { href: `/frames/${prompt.frame}` }, t("Open this frame")))),
      h("div.panel", {}, labels.node)));
  }

  await next();
  const learning = button(t("Learn from corrections"), async () => {
    fill(learning, t("Learning…"));
    await learn().finally(() => fill(learning, t("Learn from corrections")));
  }, ".primary");
  return [h("div.row.fields.summary", {}, h("div", {}, h("h1", {}, t("Review")), count), h("span.spacer"), !known.me.id && authorField(), learning), place];
}
