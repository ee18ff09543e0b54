// Teach by groups: one answer names all the frames that are shown, but for those that are ticked off.
// Those come next, as a group of their own. They are the model's errors, and without them it would learn and
// be scored only on what it already gets right.
// The place holds the `question`, the frames that were `skipped`, and the answers that are `done`.
import { activityView } from "../activity.js";
import { call, get, pictureBlob, post, recount, undo } from "../api.js";
import { button, dialog, icon, key, named, problem, table } from "../controls.js";
import { learn } from "../lessons.js";
import { alone, whileShown } from "../navigation.js";
import { may, render, state, toast } from "../state.js";
import { badges } from "../tiles.js";
import { h } from "../view.js";
import { capital, conceptName, frames, regionName, t } from "../words.js";

const POLL_MS = 1500;
const REGION_KEYS = "1234567890";
// With fewer, a share says little.
const MIN_HELD_OUT = 10;
// The second half of a double click must not answer for the next group.
const FIRST_LOOK_MS = 500;
const nameOf = (question, id) => (question === "region" ? regionName(id) : capital(conceptName(id)));

// The pictures come along, so that no key names frames that nobody has seen.
async function present(page, group) {
  const pictures = await Promise.all((group?.frames ?? []).map((entry) => pictureBlob(`/frames/${entry.frame}/thumbnail`)));
  for (const picture of page.group?.pictures ?? []) URL.revokeObjectURL(picture);
  Object.assign(page, { group: group && { ...group, pictures, exceptions: new Set() }, failure: null });
}

// Each group is asked for anew, so that it follows from the latest answer and lesson.
async function advance(page) {
  try {
    const [group] = await post("/teaching/groups", { question: page.place.question, count: 1, skipped: page.place.skipped });
    await present(page, group);
  } catch (error) {
    Object.assign(page, { group: null, failure: error.message });
  }
}

const presentAgain = (page, group) => present(page, group).catch((error) => (error.status === 404 ? advance(page) : Promise.reject(error)));
const chosenFrames = ({ frames: entries, exceptions }) => entries.map((entry) => entry.frame).filter((frame) => !exceptions.has(frame));

async function answer(page, value) {
  const { question, frames: entries, exceptions } = page.group;
  if (exceptions.size === entries.length) return;
  try {
    const change = await post("/teaching/answers", { frames: chosenFrames(page.group), [question]: value });
    page.place.done.push({ change: change.id, group: { question, frames: entries } });
    toast(`${frames(change.details.frames)}: ${value ? nameOf(question, value) : t("Cannot tell")}`);
  } catch (error) {
    if (![404, 409].includes(error.status)) throw error;
    toast(error.message);
  }
  recount();
  await (exceptions.size ? presentAgain(page, { question, frames: entries.filter((entry) => exceptions.has(entry.frame)), leftOut: true }) : advance(page));
  render();
  await new Promise((resolve) => setTimeout(resolve, FIRST_LOOK_MS));
}

// The answer leaves the list only once its frames are shown again, so a retry undoes no other.
async function undoLast(page) {
  const { change, group } = page.place.done.at(-1);
  await undo(change);
  await presentAgain(page, group);
  page.place.question = group.question;
  page.place.done.pop();
}

const isSided = (id) => state.library.recordable.some((region) => region.organ === id && region.id !== id);

function choicesOf(page) {
  const { question } = page.group;
  const [ids, names] = question === "region" ? [state.library.recordable.map(({ id }) => id), REGION_KEYS] : [["normal", "abnormal"], "na"];
  const choices = ids.map((id, n) => ({ label: isSided(id) ? t("{0}, not sure which", nameOf(question, id)) : nameOf(question, id), name: names[n], value: id }));
  return [...choices, ...(question === "region" ? [{ label: t("Cannot tell"), name: "x", value: "" }] : [])]
    .map((choice) => ({ ...choice, work: () => alone(page, () => answer(page, choice.value)) }));
}

function keys(page) {
  const own = { u: page.place.done.length > 0 && (() => alone(page, () => undoLast(page))) };
  if (!page.group) return own;
  const skip = () => page.place.skipped.push(...page.group.frames.map((entry) => entry.frame)) && advance(page);
  return { ...Object.fromEntries(choicesOf(page).map(({ name, work }) => [name, work])), ...own, s: () => alone(page, skip) };
}

async function lookAgain(page) {
  const wasLearning = page.activity?.housekeeping.learning_due;
  [page.progress, page.activity, page.imports] = await Promise.all(["/teaching", "/activity", "/imports"].map((path) => get(path)));
  page.place.question ??= page.progress.question;
  if (!page.group) await alone(page, () => advance(page));
  if (page.activity.files_left || wasLearning || !state.library.frames) recount();
}

async function load(page) {
  page.place.skipped ??= [];
  page.place.done ??= [];
  await lookAgain(page);
  whileShown(page, POLL_MS, () => lookAgain(page));
}

function groupView(page) {
  const { question, frames: entries, pictures, exceptions, leftOut } = page.group;
  const enlarge = (entry) => dialog(t("Frame {0}", entry.frame), () => h("img.enlarged", { src: `/api/v1/frames/${entry.frame}/picture`, alt: "" }));
  const frame = (entry, n) => h("div.member", { key: entry.frame },
    h("label", {}, h("img", { src: pictures[n], alt: "" }), badges(entry),
      h("input", { type: "checkbox", checked: !exceptions.has(entry.frame), "data-frame": entry.frame, "aria-label": t("Frame {0}", entry.frame), onchange: () => exceptions.delete(entry.frame) || exceptions.add(entry.frame) })),
    button(icon("search"), () => enlarge(entry), ".enlarge", named(t("Enlarge frame {0}", entry.frame))),
    entry.side && h("small", {}, t("The record says: {0}.", conceptName(entry.side))));
  const isEmpty = !chosenFrames(page.group).length;
  return h("div", { id: "group", "data-first": entries[0].frame, "aria-busy": Boolean(page.busy) },
    h("h2", {}, question === "region" ? t("Which region is shown?") : t("Normal or abnormal?")),
    h("p.quiet", {}, leftOut && h("b", {}, t("You left these out."), " "),
      entries.length > 1 && t("Click a frame that differs, to leave it out. It is asked about next. One answer names the rest.")),
    h("div.members", {}, entries.map(frame)),
    // A new group gets new buttons. Enter on one that kept its focus would give the last group's answer.
    h("div.choices.answers", { key: entries[0].frame }, choicesOf(page).map(({ label, name, work }) => button([name && key(name.toUpperCase()), label], work, "", { disabled: isEmpty }))));
}

function scoreView(question, classes) {
  const [right, heldOut] = ["right", "held_out"].map((name) => classes.reduce((sum, own) => sum + own[name], 0));
  const rows = classes.map(({ name, labelled, held_out, right: own }) => [nameOf(question, name), labelled, held_out ? `${own} / ${held_out}` : "–"]);
  return [
    h("p", {}, h("b", {}, question === "region" ? t("Region") : t("Normal or abnormal"), ": "),
      heldOut >= MIN_HELD_OUT ? t("{0}% right, of {1}", Math.round((100 * right) / heldOut), frames(heldOut)) : state.library.lesson ? t("too few answers to tell yet") : t("nothing learnt here is in use")),
    h("details", {}, h("summary", {}, t("By class")), table([[t("Region")], t("Labelled"), t("Right answers")], rows)),
  ];
}

function progressView(page) {
  const { progress: { regions, types, by_patient, question, wanted, missing_types }, activity } = page;
  const turnOn = () => call("PATCH", "/settings/preferences", { learns_by_itself: true }).then(() => lookAgain(page));
  return h("section.panel", { id: "progress" }, h("h2", {}, t("How good the model is now")), scoreView("region", regions), scoreView("type", types),
    h("p", {}, h("small", {}, by_patient ? t("Each frame is answered without any of its patient's labels.") : t("Many frames name no patient, so they are held out by likeness, and this may be too high."),
      " ", t("Only frames that you have answered count, so the rest of the archive may do better or worse."), " ", state.library.synthetic && t("Synthetic frames: these figures say nothing about real ones."))),
    h("h2", {}, t("What to label next")),
    h("p", {}, question === "region" ? t("Regions.") : t("The regions look good. Go on with normal or abnormal, and then describe findings under Review."), " ",
      wanted.length > 0 && t("These have few labels or many errors: {0}. If no group shows them, find some under Frames and correct them.", wanted.map((name) => nameOf(question, name)).join(", "))),
    missing_types.map(([organ, type]) => h("p.notice", {}, t("{0}: no frame is labelled {1} yet, so the model may call them all the opposite.", regionName(organ), conceptName(type)))),
    page.imports.some((job) => job.result?.report.unread.length) && h("p.notice", {}, h("a", { href: "/import" }, t("Some files were not imported. See why."))),
    activityView(activity),
    !activity.learns_by_itself && h("p.row", {}, button(t("Learn from corrections"), learn), may("admin") && button(t("Learn by itself"), turnOn)));
}

function view(page) {
  const { s, u } = keys(page);
  const ask = (label, question) => button(label, () => alone(page, () => advance(Object.assign(page, { place: { ...page.place, question } }))), "", { "aria-pressed": page.place.question === question });
  const waiting = state.library.frames && !page.activity.files_left ? t("Every frame has an answer to this question.") : t("Waiting for frames. They show here as they are imported.");
  return [
    h("div.row.summary", {}, h("h1", {}, t("Teach")), h("span.spacer"), ask(t("Region"), "region"), ask(t("Normal or abnormal"), "type")),
    h("div.split.teaching", {},
      h("div", {}, page.group ? groupView(page) : problem(page.failure) || h("p.empty", {}, waiting),
        h("p.row", {}, s && button([key("S"), t("Skip")], s), u && button([key("U"), t("Undo")], u))),
      progressView(page)),
  ];
}

export const teachPage = { title: () => t("Teach"), role: "editor", load, view, keys };
