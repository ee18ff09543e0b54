// The home page's list: everything by date, or the hits of a search.
import { post } from "./api.js";
import { button, moreButton } from "./controls.js";
import { usable } from "./filters.js";
import { inParts, remember } from "./navigation.js";
import { chips } from "./reading.js";
import { guessNote } from "./regions.js";
import { select } from "./selection.js";
import { tileMaker, tiles } from "./tiles.js";
import { h } from "./view.js";
import { day, frames, say, t } from "./words.js";

const STEP = 60;
const MAX_HITS = 960;

// An import may shift the list between two requests, so a frame can come twice.
const distinct = (entries) => [...new Map(entries.map((entry) => [entry.frame, entry])).values()];

// What a slow reply brings belongs only to the list that asked for it.
const isShown = (page, results) => page.results === results && !page.stale;

function requestOf({ words, frame, dropped, cases, whose }) {
  if (frame || dropped) return ["/similar", { frame, dropped, other_patients: Boolean(cases), whose: whose?.trim() || null }];
  return words ? ["/search", { words }] : null;
}

export async function loadResults(place) {
  const [filters, request, count] = [usable(place.filters), requestOf(place), place.shown || STEP];
  if (!request) {
    const parts = await inParts(count, (start, size) => post("/browse", { ...filters, start, count: size }));
    return { filters, asked: count, total: parts[0].total, entries: distinct(parts.flatMap((part) => part.frames)) };
  }
  const [path, query] = [request[0], { ...filters, ...request[1] }];
  const [reply, fitting] = await Promise.all([post(path, { ...query, k: count }), query.words && post("/search/fitting", { ...query, count_only: true })]);
  return { ...reply, path, query, asked: count, entries: reply.hits, fitting: fitting?.count, beside: place.frame ?? place.dropped };
}

function showMore(page, results, fetchMore) {
  return moreButton(async () => {
    const more = await fetchMore();
    Object.assign(results, { entries: distinct([...results.entries, ...more]), asked: results.asked + STEP });
    if (isShown(page, results)) remember({ shown: results.asked });
  });
}

const selecting = (page, results, label, fetchIds) => button(label, async () => {
  const ids = await fetchIds();
  if (isShown(page, results)) select(ids);
}, ".plain");

function everything(page, results) {
  const { entries, total, filters, asked } = results;
  if (!total) return h("p.empty", {}, t("No frames match these filters."));
  const tile = tileMaker("frame", entries);
  const dated = entries.flatMap((entry, at) => {
    const startsDay = at ? entry.date !== entries[at - 1].date : entry.date;
    return startsDay ? [h("h2", { key: `before ${entry.frame}` }, day(entry.date)), tile(entry)] : [tile(entry)];
  });
  return [
    h("div.row.summary", {}, h("span.quiet", {}, frames(total)), h("span.spacer"), selecting(page, results, t("Select all"), () => post("/select", filters))),
    guessNote(entries),
    h("div.grid.tiles", {}, dated),
    asked < total && showMore(page, results, async () => (await post("/browse", { ...filters, start: asked, count: STEP })).frames),
  ];
}

function hits(page, results) {
  const { entries, path, query, asked, fitting, subject, beside } = results;
  return [
    h("div.row.summary", {}, chips(results.clauses), h("span.spacer"),
      fitting > 0 && selecting(page, results, t("Select the {0} that fit", fitting), async () => (await post("/search/fitting", query)).frames),
      entries.length > 0 && selecting(page, results, t("Select the {0} shown", entries.length), () => entries.map((entry) => entry.frame))),
    results.warnings.map((warning) => h("p.notice", {}, say(warning))),
    guessNote(entries),
    entries.length ? tiles("hit", entries, { subject, beside, byWords: "words" in query }) : h("p.empty", {}, t("Nothing was found.")),
    entries.length >= asked && (asked < MAX_HITS ? showMore(page, results, async () => (await post(path, { ...query, k: asked + STEP })).hits)
      : h("p.empty", {}, t("Only the first {0} hits are shown. Filters narrow them down.", MAX_HITS))),
  ];
}

export const resultsView = (page) => (page.results.path ? hits : everything)(page, page.results);
