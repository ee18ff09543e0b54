// English and Vietnamese. The English text is the key into vi.json; {0}, {1} stand for values.
export let language = "en";
let [catalogue, patterns, library] = [{}, [], null];
let [regions, concepts, byEnglish] = [new Map(), new Map(), new Map()];

export const t = (text, ...values) =>
  (Object.hasOwn(catalogue, text) ? catalogue[text] : text).replace(/\{(\d)\}/g, (_, n) => values[n]);

const patternOf = (text) => new RegExp(`^${text.replace(/[.*+?^$()|[\]\\]/g, "\\$&").replace(/\{\d\}/g, "(.+?)")}$`);

// This browser's own choice comes first, then the clinic's, and then the browser's language.
const usualLanguage = () => localStorage.getItem("language") || document.querySelector("meta[name=language]").content || (navigator.language.startsWith("vi") ? "vi" : "en");

export async function useLanguage(chosen = usualLanguage()) {
  catalogue = chosen === "vi" ? await (await fetch("/static/vi.json")).json() : {};
  patterns = Object.keys(catalogue).filter((text) => text.includes("{0}")).sort((a, b) => b.length - a.length).map((text) => [text, patternOf(text)]);
  language = document.documentElement.lang = chosen;
  if (library) learnNames(library);
}

export async function switchLanguage() {
  await useLanguage(language === "vi" ? "en" : "vi");
  localStorage.setItem("language", language);
}

export function learnNames(overview) {
  library = overview;
  regions = new Map(library.recordable.map((name) => [name.id, name[language]]));
  concepts = new Map(library.concepts.map((name) => [name.id, name[language]]));
  byEnglish = new Map(library.concepts.map((name) => [name.en, name[language]]));
}

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const conceptName = (id) => concepts.get(id) ?? id;
export const regionName = (id) => (id ? capital(regions.get(id) ?? conceptName(id)) : "");
export const wording = (wordings) => wordings.at(language === "vi" ? -1 : 0);
export const percent = (share) => `${Math.min(99, Math.round(100 * share))}%`;
export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
const locale = () => (language === "vi" ? "vi" : "en-GB");
const dateForm = () => ({ year: "numeric", ...(language === "vi" ? { month: "2-digit", day: "2-digit" } : { month: "short", day: "numeric" }) });
export const day = (date) => (date ? new Date(`${date}T12:00`).toLocaleDateString(locale(), dateForm()) : t("No date"));
export const moment = (at) => new Date(at).toLocaleString(locale(), { ...dateForm(), hour: "2-digit", minute: "2-digit" });
export const frames = (count) => (count === 1 ? t("1 frame") : t("{0} frames", count.toLocaleString(locale())));

// A grade comes before its finding in English, and after it in Vietnamese.
function graded(text) {
  const grade = [...byEnglish.keys()].find((name) => text.startsWith(`${name} `) && byEnglish.has(text.slice(name.length + 1)));
  return grade && `${byEnglish.get(text.slice(grade.length + 1))} ${byEnglish.get(grade)}`;
}

// Translate a sentence from the server. One that the catalogue lacks stays in English.
export function say(sentence) {
  if (Object.hasOwn(catalogue, sentence)) return catalogue[sentence];
  if (byEnglish.has(sentence)) return byEnglish.get(sentence);
  for (const [text, pattern] of patterns) {
    const match = pattern.exec(sentence);
    if (match) return t(text, ...match.slice(1).map(say));
  }
  return (language === "vi" && graded(sentence)) || sentence;
}
