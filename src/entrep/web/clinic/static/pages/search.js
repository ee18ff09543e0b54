// The home page: filters, the patients whom the words could name, the frame that is searched with, and results.
import { phrases } from "../answers.js";
import { API, call, fileName, loadLibrary, pictureOf, post } from "../api.js";
import { bound, button, dateInput, dialog, field, problem } from "../controls.js";
import { filterBar, usable } from "../filters.js";
import { go } from "../navigation.js";
import { findPatients, patientField } from "../reassign.js";
import { loadResults, resultsView } from "../results.js";
import { may, state } from "../state.js";
import { h } from "../view.js";
import { day, t } from "../words.js";

const MAX_PICTURE_BYTES = 64 * 2 ** 20;
const MAX_PATIENTS = 6;

const currentFilters = () => (location.pathname === "/" && history.state?.filters) || {};
export const searchWords = () => go("/", { words: state.typed.trim(), filters: currentFilters() });

export async function searchPicture(file) {
  if (file.size > MAX_PICTURE_BYTES) throw new Error(t("That file is too large to search with."));
  const { key } = await call("POST", "/dropped", file, fileName(file.name));
  await go("/", { dropped: key, filters: currentFilters() });
}

// Change one `part` of the search. Words that were typed but not yet sent are searched for too.
// All the changes to one part in a row are one step for Back.
function amend({ place }, part, values, pause = false) {
  const { filters, frame, dropped, cases, whose } = place;
  const query = state.typed.trim() ? { words: state.typed } : { frame, dropped, cases, whose };
  go("/", { ...query, filters, ...values, part }, { replace: place.part === part, pause });
}

function askToAdd({ dropped, whose }) {
  const values = { patient: whose ?? "", date: "" };
  const body = () => [patientField(t("Patient"), values, { required: true }), field(t("Date"), dateInput(bound(values, "date")))];
  dialog(t("Add this frame to a patient"), body, t("Add to the library"), async () => {
    await post(`/dropped/${dropped}/import`, { patient: values.patient, date: values.date || null });
    await go("/import");
  });
}

function probe(page) {
  const { frame, dropped, cases = false, whose } = page.place;
  const mode = (label, value) => button(label, () => amend(page, "mode", { cases: value }), "", { "aria-pressed": cases === value });
  const oninput = ({ target }) => amend(page, "whose", { whose: target.value }, true);
  return h("div.panel.probe", {},
    h("img", { src: dropped ? `${API}/dropped/${dropped}/picture` : pictureOf(frame, "thumbnail"), alt: "" }),
    h("div", {}, h("h2", {}, t("Frames like this one")),
      h("div.row", {}, mode(t("The same view"), false), mode(t("Cases from other patients"), true)),
      dropped && h("p.row.fields", {},
        field(t("Whose frame is it? They are then not among the other patients."), h("input", { value: whose ?? "", placeholder: t("ID"), autocomplete: "off", oninput })),
        may("editor") && button(t("Add this frame to a patient"), () => askToAdd(page.place))),
      page.described && phrases(page.described)));
}

function patientLinks({ patients, place }) {
  const link = ({ number, id, last_date }) => h("a.button", { key: number, id: `patient-${number}`, href: `/patients/${number}` }, h("b", {}, id), h("small", {}, day(last_date)));
  const all = () => go("/patients", { text: place.words?.trim() || place.filters.patient });
  return patients.total > 0 && h("div.row.summary", { id: "patients" }, h("span.quiet", {}, t("Patients")), patients.patients.map(link),
    patients.total > MAX_PATIENTS && button(t("All {0}", patients.total), all, ".plain"));
}

async function load({ place }) {
  if (!state.library.frames) await loadLibrary();
  const { frame, dropped } = place;
  const id = place.words?.trim() || usable(place.filters).patient;
  const found = Promise.all([loadResults(place), (frame || dropped) && post("/describe", { frame, dropped, k: 3 })]);
  const [outcome, patients] = await Promise.all([
    found.then(([results, described]) => ({ results, described, refusal: null }), (error) => ({ results: null, described: null, refusal: error })),
    id ? findPatients(id.slice(0, 200), MAX_PATIENTS).catch(() => ({})) : {},
  ]);
  // Words that are only a patient's ID need no remark that they name no finding.
  const isOnlyId = place.words && patients.total > 0 && (outcome.refusal?.status === 400 || outcome.results?.entries.length === 0);
  return { ...outcome, patients, isOnlyId };
}

function view(page) {
  if (!state.library.frames) {
    return h("div.empty", {}, h("h1", {}, t("The library is empty")), may("editor") && h("a.button.primary", { href: "/import" }, t("Add frames and videos")));
  }
  const { place, refusal } = page;
  const filters = place.filters ?? {};
  return [
    h("h1.unseen", {}, t("Frames")),
    filterBar(filters, (name, value, typing) => amend(page, name, { filters: { ...page.place.filters, [name]: value } }, typing)),
    (place.frame || place.dropped) && refusal?.status !== 404 && probe(page),
    h("div", { id: "results", inert: page.stale }, patientLinks(page), !page.isOnlyId && (refusal ? problem(refusal.message) : resultsView(page))),
  ];
}

export const searchPage = { title: () => t("Frames"), load, view };
