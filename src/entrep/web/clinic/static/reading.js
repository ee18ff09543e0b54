// How words were read: a chip for each statement, and the offer to mend a description.
import { post, refreshLibrary } from "./api.js";
import { h } from "./dom.js";
import { conceptName, t, wording } from "./words.js";

function chip({ concept, name, site, side, grades, certainty, corrected_from }) {
  const subject = concept ? conceptName(concept) : `“${name}”`;
  const claim = { present: subject, absent: t("not {0}", subject), suspected: t("suspected {0}", subject), past: t("past {0}", subject) }[certainty];
  const details = [site, side, ...grades].filter(Boolean).map(conceptName);
  return h(`span.chip.${certainty}${concept ? "" : ".unknown"}`, { title: concept ? null : t("These words are not in the vocabulary.") },
    [claim, ...details].join(" · "), corrected_from && h("small", {}, t("from “{0}”", corrected_from)));
}

// The statements of one clause are alternatives.
const alternatives = (clause) => (clause.length === 1 ? chip(clause[0])
  : h("span.either", {}, clause.map((statement, n) => [n > 0 && h("span", {}, t("or")), chip(statement)])));

export const chips = (clauses) => clauses.length > 0 && [h("span.quiet", {}, t("Read as")), clauses.map(alternatives)];

export function mendingOffer({ description_en, description }) {
  const texts = [description_en, description].filter(Boolean);
  return texts.length
    ? { problem: t("The description does not agree with the region."), action: t("Change it to “{0}”", wording(texts)) }
    : { problem: t("The description is about another region."), action: t("Remove the description") };
}

export async function saveMended(frame, mended) {
  const change = await post(`/frames/${frame}/labels`, mended);
  await refreshLibrary();
  return change;
}
