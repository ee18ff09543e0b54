// Review: one frame at a time, one key for each.
// The place holds the frames that were `skipped`, and those that are `done` with their changes, for Undo.
import { stage, warnings } from "../answers.js";
import { call, get, guestName, pictureBlob, post, recount, setGuestName, undo } from "../api.js";
import { button, field, key, problem } from "../controls.js";
import { labellingKeys, labellingView, newLabelling } from "../labelling.js";
import { learn } from "../lessons.js";
import { alone } from "../navigation.js";
import { mendingOffer } from "../reading.js";
import { state, toast } from "../state.js";
import { h } from "../view.js";
import { frames, percent, regionName, t } from "../words.js";

const BATCH = 10;
// The server gives no two reviewers the same frames, and knows this tab by this name.
sessionStorage.reviewer ??= crypto.getRandomValues(new Uint32Array(2)).join("-");
const { reviewer } = sessionStorage;
const claim = (count, skipped = []) => call("POST", "/review/claims", { reviewer, count, skipped }, { keepalive: !count });

function reasonOf({ reason, region }, { probability }) {
  const guess = regionName(region) + (probability == null ? "" : ` (${percent(probability)})`);
  return {
    label: t("The record and the model disagree. The model says: {0}.", guess),
    unsure: region ? t("The model is unsure of the region or the findings. It says: {0}.", guess) : t("The model is unsure."),
    unfamiliar: t("This frame is unlike any that the model knows."),
    new: t("The model has not learnt frames like this yet."),
  }[reason];
}

// Return null for a frame that was removed. The picture comes along, so that no key labels an unseen frame.
async function fetchFrame(page, prompt) {
  try {
    const [details, picture] = await Promise.all([get(`/frames/${prompt.frame}`), pictureBlob(`/frames/${prompt.frame}/picture`)]);
    return { prompt, details, picture, labelling: newLabelling(details, (labels) => alone(page, () => save(page, labels)), true) };
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

function present(page, current) {
  if (page.current) URL.revokeObjectURL(page.current.picture);
  Object.assign(page, { current, failure: null });
}

// If this fails, no frame is shown and Enter tries again: the last one is answered, and must not be twice.
async function advance(page) {
  try {
    for (;;) {
      if (!page.queue.length) {
        const batch = await claim(BATCH, page.place.skipped);
        Object.assign(page, { queue: batch.prompts, heldByOthers: batch.held_by_others });
        if (!page.queue.length) return present(page, null);
      }
      const next = await fetchFrame(page, page.queue[0]);
      page.queue.shift();
      // A frame that someone has changed since the claim is passed over.
      if (next && next.details.entry.revision === next.prompt.revision) return present(page, next);
    }
  } catch (error) {
    present(page, null);
    page.failure = error.message;
  }
}

// One key corrects the region and moves on, so the offer follows as a toast.
async function offerMending(answer) {
  const { mended, entry } = await get(`/frames/${answer.prompt.frame}`).catch(() => ({}));
  if (!mended) return;
  const work = async () => {
    answer.changes.unshift((await post(`/frames/${entry.frame}/labels`, { ...mended, revision: entry.revision })).id);
    toast(t("Saved."));
  };
  toast(mendingOffer(mended).problem, { label: mendingOffer(mended).action, work });
}

async function save(page, labels) {
  const { prompt } = page.current;
  try {
    const change = await post(`/frames/${prompt.frame}/labels`, labels);
    page.place.done.push({ prompt: { frame: prompt.frame, reason: prompt.reason, region: prompt.region }, changes: [change.id] });
    if (change.details.region && prompt.wordings?.length !== 0) await offerMending(page.place.done.at(-1));
  } catch (error) {
    if (![404, 409].includes(error.status)) throw error;
    toast(error.message);
  }
  recount();
  await advance(page);
}

// The answer leaves the list only once its frame is shown again, so a retry undoes no other.
async function undoLast(page) {
  const { prompt, changes } = page.place.done.at(-1);
  for (const change of changes) await undo(change);
  const again = await fetchFrame(page, prompt);
  page.place.done.pop();
  if (!again) return;
  if (page.current) page.queue.unshift({ ...page.current.prompt, revision: page.current.details.entry.revision });
  present(page, again);
}

function keys(page) {
  const { current, place } = page;
  const skip = () => place.skipped.push(current.prompt.frame) && advance(page);
  const own = { u: place.done.length > 0 && (() => alone(page, () => undoLast(page))) };
  if (page.busy) return { ...own, enter: () => {} };
  return current ? { ...labellingKeys(current.labelling), ...own, s: () => alone(page, skip) } : { ...own, enter: () => alone(page, () => advance(page)) };
}

async function load(page) {
  page.place.skipped ??= [];
  page.place.done ??= [];
  page.queue = [];
  await advance(page);
}

function promptView(page, back) {
  const { prompt, details, picture, labelling } = page.current;
  return h("div.split", { "data-prompt": prompt.frame, "aria-busy": Boolean(page.busy) },
    h("div", {}, warnings(details), prompt.reason !== "side" && h("p.success", {}, reasonOf(prompt, details.prediction)),
      stage(prompt.frame, picture),
      h("div.row", {}, button([key("S"), t("Skip")], () => keys(page).s?.()), back, h("span.spacer"), h("a", { href: `/frames/${prompt.frame}` }, t("Open this frame")))),
    // Each frame gets a new form. Enter on a button that kept its focus would choose the last frame's answer.
    h("div.panel", { key: prompt.frame }, labellingView(labelling)));
}

function view(page) {
  const { u, enter } = keys(page);
  const back = u && button([key("U"), t("Undo")], u);
  const learning = async () => {
    page.learning = true;
    await learn().finally(() => (page.learning = false));
  };
  const idle = page.failure ? [problem(page.failure), button([key("Enter"), t("Try again")], enter, ".primary")]
    : h("p", {}, page.heldByOthers ? t("Others are reviewing the frames that are left.") : t("Nothing is waiting for review."));
  return [
    h("div.row.fields.summary", {},
      h("div", {}, h("h1", {}, t("Review")), h("span.quiet", {}, t("{0} of {1} checked", state.library.checked, frames(state.library.frames)))), h("span.spacer"),
      !state.me.id && field(t("Your name"), h("input", { value: guestName(), placeholder: state.me.name, size: 14, oninput: ({ target }) => setGuestName(target.value) })),
      button(page.learning ? t("Learning…") : t("Learn from corrections"), learning, ".primary")),
    page.current ? promptView(page, back) : h("div.empty", {}, idle, " ", back),
  ];
}

export const reviewPage = { title: () => t("Review"), role: "editor", load, view, keys, leave: () => claim(0).catch(() => {}) };
