// The form that confirms or corrects a frame, for its own page and for the review.
import { bound, button, field, form, key } from "./controls.js";
import { DESCRIPTIONS, draftNotice, readDraft, readingOf, textsOf } from "./reading.js";
import { organOf } from "./regions.js";
import { state, toast } from "./state.js";
import { h } from "./view.js";
import { capital, conceptName, regionName, t, wording } from "./words.js";

const PHRASE_KEYS = "qwe";
const REGION_KEYS = "1234567890";
const TYPES = ["normal", "abnormal"];

// With `quick`, one choice saves at once. It then saves only what the person chose: the model's other
// guesses may rest on the one that was just corrected. `save` gets the labels.
export function newLabelling(details, save, quick) {
  const { entry, facts, prediction } = details;
  const stored = Object.fromEntries(DESCRIPTIONS.map((name) => [name, facts[name]?.value ?? ""]));
  // Review asks about the model's guesses. Any other correction must not store one on the way.
  const current = quick ? { region: entry.settled, type: entry.type ?? prediction.type } : { region: entry.guessed ? null : entry.shown, type: entry.type };
  const labelling = { details, save, quick, stored, current, chosen: {}, draft: { ...stored } };
  reread(labelling);
  return labelling;
}

const reread = ({ draft, details, current }) => readDraft(draft, details.entry.frame, current.region);

function submit({ details, draft, stored, save }, labels) {
  const isEdited = DESCRIPTIONS.some((name) => draft[name] !== stored[name]);
  const given = Object.entries({ ...labels, ...(isEdited && textsOf(draft)) }).filter(([, value]) => value != null);
  return given.length ? save({ ...Object.fromEntries(given), revision: details.entry.revision }) : toast(t("Choose a region first."));
}

function changed(labelling) {
  const { quick, current, chosen } = labelling;
  reread(labelling);
  return quick && current.region && submit(labelling, { region: current.region, ...chosen });
}

// Each choice has a `label`, a `key`, its `work`, and whether it is `pressed`.
function choicesOf(labelling) {
  const { details, current, chosen, draft } = labelling;
  const choices = (name, values, nameOf, keys) => values.map((value, n) => ({
    label: nameOf(value), key: keys[n], pressed: value === current[name],
    work: () => {
      current[name] = chosen[name] = value;
      return changed(labelling);
    },
  }));
  const phrase = ({ wordings }, n) => ({
    label: wording(wordings), key: PHRASE_KEYS[n],
    work: () => {
      const vietnamese = wordings[1] ?? (/\P{ASCII}/u.test(wordings[0]) ? wordings[0] : "");
      Object.assign(draft, { description_en: wordings[0] === vietnamese ? "" : wordings[0], description: vietnamese });
      return changed(labelling);
    },
  });
  // Where the record and the model disagree, the model's descriptions would name the wrong side or organ.
  const { region, settled } = details.entry;
  const agrees = !region || [settled, organOf(settled)].includes(region);
  return {
    regions: choices("region", state.library.recordable.map(({ id }) => id), regionName, REGION_KEYS),
    types: choices("type", TYPES, (id) => capital(conceptName(id)), "na"),
    phrases: agrees ? details.descriptions.slice(0, PHRASE_KEYS.length).map(phrase) : [],
  };
}

export const labellingKeys = (labelling) => ({
  ...Object.fromEntries(Object.values(choicesOf(labelling)).flat().map((choice) => [choice.key, choice.work])),
  enter: () => submit(labelling, labelling.current),
  x: () => submit(labelling, { region: "" }),
  d: () => document.querySelector(".labelling input").focus(),
});

export function labellingView(labelling) {
  const { quick, draft } = labelling;
  const [{ regions, types, phrases }, keys] = [choicesOf(labelling), labellingKeys(labelling)];
  const hint = (name) => quick && name && key(capital(name));
  const buttons = (choices) => choices.map((choice) => button([hint(choice.key), choice.label], choice.work, "", { "aria-pressed": choice.pressed }));
  const group = (label, choices) => [h("h3", {}, label), h("div.choices", { role: "group", "aria-label": label }, buttons(choices))];
  const text = (label, name) => [field(label, h("input", { ...bound(draft, name, () => reread(labelling)), maxlength: 2000 })), readingOf(draft, name)];
  return form(".labelling", keys.enter, group(t("Region"), regions), group(t("Type"), types),
    h("h3", {}, t("Description"), " ", hint("d")), h("div.choices.wide", {}, buttons(phrases)),
    h("div.stack", {}, text(t("English"), "description_en"), text(t("Vietnamese"), "description"), draftNotice(draft, () => reread(labelling))),
    h("div.row", {}, h("button.primary", {}, hint("enter"), quick ? t("Confirm") : t("Save")), quick && button([key("X"), t("Cannot tell")], keys.x)));
}
