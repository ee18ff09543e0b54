// Teach by groups: one answer names all the frames that are shown, but for those that are ticked off.
// The place holds the `question` if one was chosen, the frames that were `skipped`, and the answers that are `done`.
import { activityView } from "../activity.js";
import { call, get, pictureBlob, post, recount, undo } from "../api.js";
import { button, key, problem, table } from "../controls.js";
import { learn } from "../lessons.js";
import { alone, whileShown } from "../navigation.js";
import { may, state, toast } from "../state.js";
import { badges } from "../tiles.js";
import { h } from "../view.js";
import { capital, conceptName, frames, regionName, t } from "../words.js";

const POLL_MS = 1500;
const REGION_KEYS = "1234567890";
// With fewer, a share says little.
const MIN_HELD_OUT = 10;
const questionOf = ({ place, progress }) => place.question ?? progress.question;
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
    const [group] = await post("/teaching/groups", { question: questionOf(page), count: 1, skipped: page.place.skipped });
    await present(page, group);
  } catch (error) {
    Object.assign(page, { group: null, failure: error.message });
  }
}

const chosenFrames = ({ frames: entries, exceptions }) => entries.map((entry) => entry.frame).filter((frame) => !exceptions.has(frame));

async function answer(page, value) {
  const { question, frames: entries } = page.group;
  try {
    const change = await post("/teaching/answers", { frames: chosenFrames(page.group), [question]: value });
    page.place.done.push({ change: change.id, group: { question, frames: entries } });
    toast(`${frames(change.details.frames)}: ${value ? nameOf(question, value) : t("Cannot tell")}`);
  } catch (error) {
    if (![404, 409].includes(error.status)) throw error;
    toast(error.message);
  }
  recount();
  await advance(page);
}

// The answer leaves the list only once its frames are shown again, so a retry undoes no other.
async function undoLast(page) {
  const { change, group } = page.place.done.at(-1);
  await undo(change);
  await present(page, group).catch((error) => (error.status === 404 ? advance(page) : Promise.reject(error)));
  page.place.done.pop();
}

function choicesOf(page) {
  const { question } = page.group;
  const [ids, names] = question === "region" ? [state.library.recordable.map(({ id }) => id), REGION_KEYS] : [["normal", "abnormal"], "na"];
  const choices = ids.map((id, n) => ({ label: nameOf(question, id), name: names[n], value: id }));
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
  [page.progress, page.activity] = await Promise.all([get("/teaching"), get("/activity")]);
  if (!page.group) await alone(page, () => advance(page));
  if (page.activity.files_left || !state.library.frames) recount();
}

async function load(page) {
  page.place.skipped ??= [];
  page.place.done ??= [];
  await lookAgain(page);
  whileShown(page, POLL_MS, () => lookAgain(page));
}

function groupView(page) {
  const { question, frames: entries, pictures, exceptions } = page.group;
  const frame = (entry, n) => h("div.member", { key: entry.frame },
    h("label", {}, h("img", { src: pictures[n], alt: "" }), badges(entry),
      h("input", { type: "checkbox", checked: !exceptions.has(entry.frame), "data-frame": entry.frame, "aria-label": t("Frame {0}", entry.frame), onchange: () => exceptions.delete(entry.frame) || exceptions.add(entry.frame) })),
    entry.side && h("small", {}, t("The record says: {0}.", conceptName(entry.side))));
  const isEmpty = !chosenFrames(page.group).length;
  return h("div", { id: "group", "data-first": entries[0].frame, "aria-busy": Boolean(page.busy) },
    h("h2", {}, question === "region" ? t("Which region do these show?") : t("Are these normal or abnormal?")),
    h("p.quiet", {}, t("Click a frame that differs, to leave it out. It will be asked about later. Then one answer names the rest.")),
    h("div.members", {}, entries.map(frame)),
    // A new group gets new buttons. Enter on one that kept its focus would give the last group's answer.
    h("div.choices.answers", { key: entries[0].frame }, choicesOf(page).map(({ label, name, work }) => button([name && key(name.toUpperCase()), label], work, "", { disabled: isEmpty }))));
}

function scoreView(question, classes) {
  const [right, heldOut] = ["right", "held_out"].map((name) => classes.reduce((sum, own) => sum + own[name], 0));
  const rows = classes.map(({ name, labelled, held_out, right: own }) => [nameOf(question, name), labelled, held_out ? `${own} / ${held_out}` : "–"]);
  return [
    h("p", {}, h("b", {}, question === "region" ? t("Region") : t("Type"), ": "),
      heldOut >= MIN_HELD_OUT ? t("{0}% right, of {1}", Math.round((100 * right) / heldOut), frames(heldOut)) : t("too few answers to tell yet")),
    h("details", {}, h("summary", {}, t("By class")), table([[t("Region")], t("Labelled"), t("Right answers")], rows)),
  ];
}

function progressView(page) {
  const { progress: { regions, types, by_patient, question, wanted }, activity } = page;
  const turnOn = () => call("PATCH", "/settings/preferences", { learns_by_itself: true }).then(() => lookAgain(page));
  return h("section.panel", { id: "progress" }, h("h2", {}, t("How good the model is now")), scoreView("region", regions), scoreView("type", types),
    h("p", {}, h("small", {}, by_patient ? t("Each frame is answered without any of its patient's labels.") : t("Many frames name no patient, so they are held out by likeness, and this may be too high."),
      " ", t("You are asked about the hard frames, so the archive's other frames are likely to do better."), " ", state.library.synthetic && t("Synthetic frames: these figures say nothing about real ones."))),
    h("h2", {}, t("What to label next")),
    h("p", {}, question === "region" ? t("Regions.") : t("The regions look good. Go on with normal or abnormal, and then describe findings under Review."), " ",
      wanted.length > 0 && t("Most needed: {0}.", wanted.map((name) => nameOf(question, name)).join(", "))),
    activityView(activity),
    !activity.learns_by_itself && h("p.row", {}, button(t("Learn from corrections"), learn), may("admin") && button(t("Learn by itself"), turnOn)));
}

function view(page) {
  const { s, u } = keys(page);
  const ask = (label, question) => button(label, () => alone(page, () => advance(Object.assign(page, { place: { ...page.place, question } }))), "", { "aria-pressed": (page.group?.question ?? questionOf(page)) === question });
  const waiting = state.library.frames && !page.activity.files_left ? t("Every frame has an answer to this question.") : t("Waiting for frames. They show here as they are imported.");
  return [
    h("div.row.summary", {}, h("h1", {}, t("Teach")), h("span.spacer"), ask(t("Region"), "region"), ask(t("Type"), "type")),
    h("div.split.teaching", {},
      h("div", {}, page.group ? groupView(page) : problem(page.failure) || h("p.empty", {}, waiting),
        h("p.row", {}, s && button([key("S"), t("Skip")], s), u && button([key("U"), t("Undo")], u))),
      progressView(page)),
  ];
}

export const teachPage = { title: () => t("Teach"), role: "editor", load, view, keys };
