// One examination: each region's best frame and line, what is missing or in doubt, and the conclusion.
import { sideConflict } from "../answers.js";
import { call, get } from "../api.js";
import { button, dialog, field, finishDialog, form } from "../controls.js";
import { go, refresh, saved } from "../navigation.js";
import { askReassignment } from "../reassign.js";
import { acceptLine, askRegion, choose, regionCard, setRegion } from "../region-card.js";
import { guessNote, organOf, partsOf, regionText } from "../regions.js";
import { may } from "../state.js";
import { thumbnail } from "../tiles.js";
import { keepUnsaved, loadUnsaved } from "../unsaved.js";
import { h } from "../view.js";
import { day, frames, regionName, t } from "../words.js";

const allFrames = ({ regions, unplaced }) => [...regions.flatMap(({ frame, others }) => [frame, ...others]), ...unplaced];
const captioned = (entry) => [thumbnail(entry.frame), h("small", { class: { guess: entry.guessed } }, regionText(entry) || entry.name)];

function askFrame(page, region) {
  // Frames of the same organ are the likeliest, and then those of none.
  const distance = ({ shown }) => (organOf(shown) === organOf(region) ? 0 : shown ? 2 : 1);
  const entries = allFrames(page.examination).sort((a, b) => distance(a) - distance(b));
  dialog(t("Which frame shows: {0}?", regionName(region)), () => h("div.pictures", { tabindex: -1, autofocus: true },
    entries.map((entry) => button(captioned(entry), () => finishDialog(() => choose(page, entry, region)), ".picture"))));
}

function missingView(page) {
  const { missing } = page.examination;
  const name = (region) => (may("editor") ? button(regionName(region), () => askFrame(page, region), ".chip", { key: region }) : h("span.chip", {}, regionName(region)));
  return missing.length > 0 && h("div.notice.row", { id: "missing" }, h("b", {}, t("No frame of:")), missing.map(name));
}

function conflictsView(page) {
  const entries = allFrames(page.examination).filter((entry) => entry.wrong_side);
  const sides = (entry) => partsOf(organOf(entry.shown)).filter((part) => part.side).map(({ id }) => button(regionName(id), () => setRegion(page, entry, id)));
  const line = (entry) => h("div.row", { key: entry.frame },
    h("div.small-pictures", {}, h("a", { href: `/frames/${entry.frame}` }, thumbnail(entry.frame, entry.name))),
    h("span.spacer", {}, sideConflict(entry)), may("editor") && [sides(entry), button(t("Another region"), () => askRegion(page, entry), ".plain")]);
  return entries.length > 0 && h("div.error.stack", { id: "conflicts" }, h("b", {}, t("Check the side.")), entries.map(line));
}

function unplacedView(page) {
  const { unplaced } = page.examination;
  const item = (entry) => (may("editor") ? button(captioned(entry), () => askRegion(page, entry), ".picture", { key: entry.frame })
    : h("a.picture", { href: `/frames/${entry.frame}` }, captioned(entry)));
  return unplaced.length > 0 && h("section", { id: "unplaced" }, h("h2", {}, t("Frames without a region")),
    h("p.quiet", {}, t("These are dark or blurred, or the model is unsure of them. They are not printed unless they are given a region.")), h("div.pictures", {}, unplaced.map(item)));
}

async function saveConclusion(page) {
  const { text, seen } = page.unsaved.conclusion;
  try {
    const change = await call("PUT", `/examinations/${page.examination.number}/conclusion`, { text, seen });
    page.examination.conclusion = change.details.conclusion;
    page.unsaved.conclusion = page.unsaved.conclusion?.text === text ? null : page.unsaved.conclusion && { ...page.unsaved.conclusion, seen: change.details.conclusion };
    await saved(change);
  } catch (error) {
    if (error.status === 409) {
      await refresh();
      page.unsaved.conclusion.seen = page.otherConclusion = page.examination.conclusion;
    }
    throw error;
  } finally {
    keepUnsaved(page);
  }
}

const othersConclusion = ({ unsaved, otherConclusion, examination }) => unsaved.conclusion && otherConclusion === examination.conclusion &&
  h("p.notice.lines", {}, t("Saving replaces what someone else wrote: {0}", otherConclusion));

function conclusionForm(page) {
  const [stored, draft] = [page.examination.conclusion, page.unsaved.conclusion];
  const oninput = ({ target }) => keepUnsaved(page, { conclusion: { seen: stored, ...page.unsaved.conclusion, text: target.value } });
  return form(".panel.stack.conclusion", () => draft && saveConclusion(page),
    field(t("Conclusion"), h("textarea", { id: "conclusion", value: draft?.text ?? stored, rows: 3, maxlength: 2000, readonly: !may("editor"), oninput })),
    othersConclusion(page),
    draft && h("div.row", {}, h("button.primary", {}, t("Save")), button(t("Discard"), () => keepUnsaved(page, { conclusion: null })), h("small.notice", {}, t("Not saved yet."))));
}

function openReport(page) {
  const open = () => go(`/examinations/${page.examination.number}/report`);
  const unsaved = () => page.examination.regions.filter(({ region }) => page.unsaved.lines[region]);
  const names = [...unsaved().map(({ frame }) => regionText(frame)), ...(page.unsaved.conclusion ? [t("Conclusion")] : [])];
  if (!names.length) return open();
  const body = () => [h("p", {}, t("Not saved yet: {0}", names.join(", "))), othersConclusion(page),
    unsaved().some(({ frame }) => frame.guessed) && h("p.notice", {}, t("Saving a line also confirms its region and side."))];
  return dialog(t("Save your changes first?"), body, t("Save and go on"), async () => {
    for (const examined of unsaved()) await acceptLine(page, examined);
    if (page.unsaved.conclusion) await saveConclusion(page);
    await open();
  });
}

async function load(page) {
  page.unsaved ??= loadUnsaved(page);
  page.busy ??= new Set();
  page.accepted ??= new Set();
  // An accepted line's draft stays until the stored line is here, so that its fields do not flicker.
  const accepted = [...page.accepted];
  const examination = await get(`/examinations/${page.ids[0]}`);
  for (const region of accepted) if (page.accepted.delete(region)) delete page.unsaved.lines[region];
  keepUnsaved(page);
  return { examination };
}

function view(page) {
  const { patient, date, regions, reports } = page.examination;
  const entries = allFrames(page.examination);
  const videos = [...new Map(entries.filter((entry) => entry.video).map((entry) => [entry.video, entry.name]))];
  const move = () => askReassignment(entries.map((entry) => entry.frame), { patient: patient.id, date }, true);
  const report = () => button(t("Report"), () => openReport(page), ".primary");
  return [
    h("div.row", {}, h("h1", {}, h("a", { href: `/patients/${patient.number}` }, patient.id), ` · ${day(date)}`), h("span.spacer"),
      h("p.row", {}, may("editor") && entries.length > 0 && button(t("Change patient or date"), move), report())),
    h("p.row.quiet", {}, frames(entries.length), videos.map(([video, name]) => h("a", { href: `/videos/${video}` }, `▶ ${name}`)),
      reports.length > 0 && h("span.good", {}, t("Signed version {0} of a report", reports[0].version))),
    !date && h("p.notice", {}, t("These frames have no date, and may be of several visits. A report needs a date to be signed.")),
    !entries.length && h("p.notice", {}, t("This examination has no frames any more.")),
    entries.length > 0 && missingView(page), conflictsView(page), guessNote(regions.map(({ frame }) => frame)),
    [...Map.groupBy(regions, ({ region }) => organOf(region))].map(([organ, own]) => h("div.regions", { key: organ }, own.map((examined) => regionCard(page, examined)))),
    conclusionForm(page), h("p", {}, report()), unplacedView(page),
  ];
}

export const examinationPage = { title: () => t("Examination"), load, view };
