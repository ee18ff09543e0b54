// Two frames side by side. Either may be a dropped one.
import { modelAnswers, record, stage, titleOf, warnings } from "../answers.js";
import { API, get } from "../api.js";
import { guessNote } from "../regions.js";
import { h } from "../view.js";
import { t } from "../words.js";

const isDropped = (id) => id.length === 32;
const load = async ({ ids }) => ({ both: await Promise.all(ids.map((id) => get(isDropped(id) ? `/dropped/${id}` : `/frames/${id}`))) });

function side(details, id) {
  const model = h("div.panel", {}, h("h3", {}, t("The model sees")), modelAnswers(details));
  if (isDropped(id)) return h("div", {}, h("img.stage", { src: `${API}/dropped/${id}/picture`, alt: t("The dropped frame") }), h("h2", {}, t("The dropped frame")), model);
  return h("div", {}, stage(details.entry.frame), h("h2", {}, h("a", { href: `/frames/${id}` }, titleOf(details.entry))), warnings(details),
    h("div.stack", {}, h("div.panel", {}, record(details)), model));
}

function view({ both, ids }) {
  const [first, second] = both.map((details) => details.patient_key);
  return [
    h("h1", {}, t("Side by side")),
    first && second && h("p.quiet", {}, first === second ? t("The same patient.") : t("Two different patients.")),
    guessNote(both.map((details) => details.entry ?? {})),
    h("div.pair", {}, both.map((details, n) => side(details, ids[n]))),
  ];
}

export const comparePage = { title: () => t("Side by side"), load, view, keys: () => ({ escape: () => history.back() }) };
