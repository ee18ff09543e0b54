// One frame's page.
import { modelAnswers, record, stage, titleOf, warnings } from "../answers.js";
import { get, pictureBlob, post } from "../api.js";
import { changeTable } from "../changes.js";
import { button, named, problem } from "../controls.js";
import { labellingView, newLabelling } from "../labelling.js";
import { addressOf, go, refresh, saved } from "../navigation.js";
import { mendingOffer } from "../reading.js";
import { askReassignment } from "../reassign.js";
import { guessNote, organOf } from "../regions.js";
import { askRemoval } from "../removal.js";
import { may, renderNow } from "../state.js";
import { tileMaker, tiles } from "../tiles.js";
import { h } from "../view.js";
import { clock, day, t } from "../words.js";

const FRAMES_OF_A_VISIT = 3;

function explainer(page) {
  const { entry, prediction } = page.details;
  const toggle = (head) => async () => {
    page.explained = page.explained === head ? null : head;
    page.maps ??= {};
    try {
      if (page.explained) page.maps[head] ??= await pictureBlob(`/frames/${entry.frame}/explanation?head=${head}`);
    } finally {
      if (page.explained === head && !page.maps[head]) page.explained = null;
    }
  };
  const heads = Object.entries({ region: t("Where the model looked"), type: t("…and for the type") }).filter(([head]) => prediction[head]);
  return heads.map(([head, label]) => button(label, toggle(head), "", { "aria-pressed": page.explained === head }));
}

async function save(page, labels) {
  if (page.saving) return;
  page.saving = true;
  try {
    const change = await post(`/frames/${page.details.entry.frame}/labels`, labels);
    page.labelling = null;
    await saved(change);
  } catch (error) {
    // What was typed stays, and saving it again is then a choice made in view of the other change.
    if (error.status === 409) await refresh();
    if (page.labelling) page.labelling.details = page.details;
    throw error;
  } finally {
    page.saving = false;
  }
}

function mending(page) {
  const { mended, entry } = page.details;
  const offer = mended && mendingOffer(mended);
  return offer && h("p.notice.mending", { id: "mending" }, h("b", {}, offer.problem), " ", t("Until it is mended, the corrected region overrules it."),
    may("editor") && button(offer.action, () => save(page, { ...mended, revision: entry.revision })));
}

function recordPanel(page) {
  const { entry } = page.details;
  const correct = () => {
    page.labelling = newLabelling(page.details, (labels) => save(page, labels), false);
    renderNow();
    document.querySelector(".labelling button").focus();
  };
  return h("section.panel", { id: "record" }, h("h2", {}, t("Record")), record(page.details),
    page.labelling ? [h("h2", {}, t("Correct")), labellingView(page.labelling), h("p", {}, button(t("Cancel"), () => (page.labelling = null), ".plain"))]
      : may("editor") && h("p.row", {}, button(t("Correct"), correct), button(t("Change patient or date"), () => askReassignment([entry.frame], entry))));
}

function overTime({ entry, over_time, patient_key }) {
  const organ = organOf(entry.shown);
  const visits = [...Map.groupBy(over_time, (other) => other.date)].map(([date, all]) =>
    ({ date, number: all[0].examination, entries: all.filter((other) => !organ || organOf(other.shown) === organ).slice(0, FRAMES_OF_A_VISIT) }));
  const tile = tileMaker("visit", visits.flatMap((visit) => visit.entries), { beside: entry.frame, current: entry.frame, bare: true });
  const visitView = ({ date, number, entries }) => h("div.visit", { key: date },
    h("h3", {}, number ? h("a", { href: `/examinations/${number}` }, day(date)) : day(date)),
    entries.length ? h("div.row", {}, entries.map(tile)) : h("small", {}, t("No frame of this organ")));
  return h("section", { id: "over-time" }, h("h2", {}, t("This patient over time")),
    visits.length ? h("div.visits.tiles", {}, visits.map(visitView)) : h("p.quiet", {}, t("This frame names no patient.")),
    entry.patient && h("p.row", {},
      button(t("All of this patient's frames"), () => go("/", { filters: { patient: entry.patient } })),
      may("admin") && button(t("Remove this patient"), () => askRemoval({ patient: patient_key }, t("patient {0}", entry.patient), "/patients"), ".danger")));
}

function keys({ place: { list = [] }, details, labelling }) {
  if (labelling) return {};
  const at = list.indexOf(details.entry.frame);
  const step = (next) => at >= 0 && next && (() => go(`/frames/${next}`, { list }, { replace: true }));
  return { arrowleft: step(list[at - 1]), arrowright: step(list[at + 1]), escape: () => history.back() };
}

async function load({ ids: [frame] }) {
  const similar = post("/similar", { frame: +frame, other_patients: true, k: 12 }).catch((error) => ({ hits: [], error: error.message }));
  return { details: await get(`/frames/${frame}`), cases: await similar };
}

function view(page) {
  const { details, cases } = page;
  const [{ entry, changes }, { arrowleft, arrowright }, map] = [details, keys(page), page.maps?.[page.explained]];
  return [
    h("div.row", {}, h("h1", {}, titleOf(entry)), h("span.spacer"),
      h("p.row", {}, entry.examination && h("a.button", { href: `/examinations/${entry.examination}` }, t("Open the examination")),
        arrowleft && button("←", arrowleft, "", named(t("Previous"))), arrowright && button("→", arrowright, "", named(t("Next"))))),
    guessNote([entry, ...cases.hits, ...details.over_time]), warnings(details), mending(page),
    h("div.split", {},
      h("div", {}, stage(entry.frame, map),
        h("div.row", {}, explainer(page), button(t("Find the same view"), () => go("/", { frame: entry.frame })),
          entry.video && h("a.button", { href: addressOf(entry) }, t("Play from {0}", clock(entry.time)))),
        page.explained && h("p.quiet", {}, map ? t("Yellow marks the parts that the answer rests on. The map is coarse, and outlines no lesion.") : t("Working it out. This takes a few seconds."))),
      h("div.stack", {}, h("section.panel", { id: "model" }, h("h2", {}, t("The model sees")), modelAnswers(details)), recordPanel(page))),
    overTime(details),
    h("section", { id: "cases" }, h("h2", {}, t("Similar cases from other patients")),
      cases.hits.length ? tiles("case", cases.hits, { subject: cases.subject, beside: entry.frame }) : problem(cases.error) || h("p.quiet", {}, t("Nothing was found."))),
    changes.length > 0 && [h("h2", {}, t("History")), changeTable(changes)],
  ];
}

export const framePage = { title: () => t("Frames"), load, view, keys };
