// What the model and the record say about a frame.
import { pictureOf } from "./api.js";
import { regionText } from "./regions.js";
import { may } from "./state.js";
import { flagName } from "./tiles.js";
import { h } from "./view.js";
import { capital, conceptName, day, percent, regionName, t, wording } from "./words.js";

export const stage = (frame, src = pictureOf(frame, "picture")) => h("img.stage", { key: frame, src, alt: t("Frame {0}", frame), draggable: "false" });

export const titleOf = (entry) => [
  h("span", { class: { guess: entry.guessed } }, regionText(entry) || t("Frame {0}", entry.frame)), entry.date && ` · ${day(entry.date)}`,
];

// A figure is shown only where it is calibrated.
const probabilityBar = (name, share) => h("div.chance", {}, h("span", {}, name),
  share != null && [h("span.track", {}, h("i", { style: { width: `${100 * share}%` } })), h("span.number", {}, percent(share))]);

export const phrases = ({ descriptions }) => descriptions.length > 0 && [
  h("h3", {}, t("Descriptions that the model would choose")),
  h("ol.phrases", {}, descriptions.slice(0, 3).map((phrase) => h("li", {}, wording(phrase.wordings)))),
];

export function modelAnswers(details) {
  const { region, probability, organ, organ_probability, type, type_probability, flag } = details.prediction;
  if (flag) return h("p.quiet", {}, t("The model gives no answer, since the frame is {0}.", flagName(flag)));
  const findings = details.findings.filter((finding) => finding.concept !== "normal" && (finding.probability ?? 1) >= 0.05);
  if (!region && !findings.length) return h("p.quiet", {}, t("The model has not learnt regions yet."), " ", may("editor") && h("a", { href: "/teach" }, t("Teach")));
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

export function record({ facts, entry }) {
  const sources = { person: t("set by a person"), table: t("from a table"), tags: t("from the file"), name: t("from its name"), default: t("given at the import") };
  const rows = Object.entries(fieldNames()).filter(([name]) => facts[name]).map(([name, label]) => [
    h("dt", {}, label),
    h("dd", {}, shownValue(name, facts[name].value), ["region", "side", "group", "date"].includes(name) && h("small", {}, ` · ${sources[facts[name].source]}`)),
  ]);
  return h("dl", {}, rows, h("dt", {}, t("File")), h("dd", { title: entry.path }, entry.name));
}

export function sideConflict(entry) {
  const stored = [regionName(entry.label), entry.side && conceptName(entry.side)].filter(Boolean).join(", ");
  return [t("The record says: {0}.", stored), " ", entry.region && t("The model says: {0}.", regionName(entry.region))];
}

export const warnings = ({ entry }) => [
  entry.wrong_side && h("p.error", {}, h("b", {}, t("Check the side.")), " ", sideConflict(entry)),
  entry.missing && h("p.notice", {}, t("The original file is missing, so only its thumbnail is shown.")),
];
