// Name a frame's region. A recorded side is never hidden, and a guess never looks like a fact.
import { state } from "./state.js";
import { h } from "./view.js";
import { capital, conceptName, regionName, t } from "./words.js";

const about = (id) => state.library.recordable.find((region) => region.id === id);
export const organOf = (id) => about(id)?.organ ?? id;
export const partsOf = (id) => state.library.recordable.filter((region) => region.organ === id && region.id !== id);

export function regionText({ shown, guessed, side }) {
  const parts = [shown && regionName(shown) + (guessed ? "?" : ""), side && about(shown)?.side !== side && conceptName(side)];
  return capital(parts.filter(Boolean).join(" · "));
}

export const regionTitle = (entry, tag = "b") => h(tag, { class: { guess: entry.guessed } }, regionText(entry) || t("Frame {0}", entry.frame));

export const guessNote = (entries) => entries.some((entry) => entry.guessed) &&
  h("small.legend", {}, t("A question mark means that the region is the model's guess. Where it is unsure of the side, only the organ is named."));

// An examination keeps the frames whose side is unsure under their organ.
export const placeName = (region) => (partsOf(region).some((part) => part.side) ? t("{0}, side unsure", regionName(region)) : regionName(region));
