// What the model and the record say about a frame.
import { h } from "./dom.js";
import { flagName } from "./grid.js";
import { capital, conceptName, day, percent, regionName, t, wording } from "./words.js";

// A figure is shown only where it is calibrated.
const probabilityBar = (name, share) => h("div.chance", {}, h("span", {}, name),
  share != null && [h("span.track", {}, h("i", { style: { width: `${100 * share}%` } })), h("span.number", {}, percent(share))]);

const phrases = ({ descriptions }) => descriptions.length > 0 && [
  h("h3", {}, t("Descriptions that the model would choose")),
  h("ol.phrases", {}, descriptions.slice(0, 3).map((phrase) => h("li", {}, wording(phrase.wordings)))),
];

function model(details) {
  const { region, probability, organ, organ_probability, type, type_probability, flag } = details.prediction;
  if (flag) return h("p.quiet", {}, t("The model gives no answer, since the frame is {0}.", flagName(flag)));
  const findings = details.findings.filter((finding) => finding.concept !== "normal" && (finding.probability ?? 1) >= 0.05);
  if (!region && !findings.length) return h("p.quiet", {}, t("The model has not learnt regions yet. Teach it under Review."));
  return [
    region && probabilityBar(regionName(region), probability),
    organ && organ !== region && probabilityBar(regionName(organ), organ_probability),
    type && probabilityBar(capital(conceptName(type)), type_probability),
    findings.length > 0 && [h("h3", {}, t("Findings")), findings.map((finding) => probabilityBar(capital(conceptName(finding.concept)), finding.probability))],
    phrases(details),
  ];
}

export const fieldNames = () => ({
  region: t("Region"), side: t("Side"), type: t("Type"), description_en: t("English"), description: t("Vietnamese"),
  group: t("Patient"), date: t("Date"), device: t("Device"),
});

export function shownValue(name, value) {
  const concept = (id) => capital(conceptName(id));
  return ({ region: regionName, side: concept, type: concept, date: day }[name] ?? String)(value);
}

function record({ facts, entry }) {
  const sources = { person: t("set by a person"), table: t("from a table"), tags: t("from the file"), name: t("from its name") };
  const rows = Object.entries(fieldNames()).filter(([name]) => facts[name]).map(([name, label]) => [
    h("dt", {}, label),
    h("dd", { title: sources[facts[name].source] }, shownValue(name, facts[name].value),
      ["region", "side"].includes(name) && h("small", {}, ` · ${sources[facts[name].source]}`)),
  ]);
  return h("dl", {}, rows, h("dt", {}, t("File")), h("dd", { title: entry.path }, entry.path.split(/[\\/]/).pop().replace(/^([0-9a-f]{8})[0-9a-f]{56}/, "$1…")));
}

function warnings({ entry }) {
  const stored = [regionName(entry.label), entry.side && conceptName(entry.side)].filter(Boolean).join(", ");
  return [
    entry.wrong_side && h("p.error", {}, h("b", {}, t("Check the side.")), " ", t("The record says: {0}.", stored), " ",
      entry.region && t("The model says: {0}.", regionName(entry.region))),
    entry.missing && h("p.notice", {}, t("The original file is missing, so only its thumbnail is shown.")),
  ];
}

export const answers = { model, phrases, record, warnings };
