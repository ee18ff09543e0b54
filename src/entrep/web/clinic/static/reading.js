// How words were read: a chip for each statement, and the offer to mend a description.
import { post } from "./api.js";
import { button } from "./controls.js";
import { afterTyping } from "./state.js";
import { h } from "./view.js";
import { conceptName, say, t, wording } from "./words.js";

export const DESCRIPTIONS = ["description_en", "description"];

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

// A draft holds both descriptions as they are being typed, and the server's `reading` of them.
export const textsOf = (draft) => Object.fromEntries(DESCRIPTIONS.map((name) => [name, draft[name] ?? ""]));
const isCurrent = (draft, texts) => DESCRIPTIONS.every((name) => texts[name] === (draft[name] ?? ""));

export function readDraft(draft, frame, region) {
  draft.turn = (draft.turn ?? 0) + 1;
  const { turn } = draft;
  afterTyping(`reading ${frame}`, async () => {
    const texts = textsOf(draft);
    const isEmpty = !Object.values(texts).join("").trim();
    const reply = isEmpty ? {} : await post(`/frames/${frame}/reading`, { region, ...texts }).catch((error) => ({ error: error.message }));
    if (turn === draft.turn) draft.reading = { ...reply, texts };
  });
}

export const readingOf = (draft, name) => h("div.reading", { "aria-live": "polite" }, chips(draft.reading?.clauses?.[name] ?? []));

export function draftNotice(draft, changed) {
  const { error, mended, texts } = draft.reading ?? {};
  if (!mended) return error && h("p.notice", {}, say(error));
  const { problem, action } = mendingOffer(mended);
  // An offer for an earlier text would undo what was typed since.
  return h("p.notice.mending", {}, problem, button(action, () => changed(Object.assign(draft, mended)), "", { disabled: !isCurrent(draft, texts) }));
}
