// The home page: everything by date, or the hits for words or for a frame.
import { known, may, pictureOf, post, refreshLibrary } from "./api.js";
import { answers } from "./answers.js";
import { button, field, fill, h, options } from "./dom.js";
import { tile } from "./grid.js";
import { go, lastList, remember } from "./navigation.js";
import { chips } from "./reading.js";
import { select } from "./selection.js";
import { capital, conceptName, day, frames, regionName, say, t } from "./words.js";

const STEP = 60;
const MAX_HITS = 960;
const MAX_PICTURE_BYTES = 45 * 2 ** 20;
const pictures = new Map();

const currentFilters = () => (location.pathname === "/" && history.state?.filters) || {};
export const searchWords = (words) => go("/", { words: words.trim(), filters: currentFilters() });

export async function searchPicture(file) {
  if (file.size > MAX_PICTURE_BYTES) throw new Error(t("That file is too large to search with."));
  const data = await new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: () => reject(reader.error) });
    reader.readAsDataURL(file);
  });
  const picture = URL.createObjectURL(file);
  pictures.set(picture, data.slice(data.indexOf(",") + 1));
  go("/", { picture, filters: currentFilters() });
}

function filterBar(state) {
  const { regions, findings, devices } = known.library;
  const filters = state.filters ?? {};
  const control = (name, tag, props, ...children) => h(filters[name] ? `${tag}.set` : tag, {
    ...props, id: `filter-${name}`, value: filters[name] ?? "",
    onchange: ({ target }) => {
      if (target.type === "date" && target.value && target.value < "1900") return; // The year is still being typed.
      const changed = Object.entries({ ...filters, [name]: target.value.trim() }).filter(([, value]) => value);
      go("/", { ...state, filters: Object.fromEntries(changed), shown: 0, scroll: 0, focus: target.id });
    },
  }, children);
  const choice = (name, pairs) => control(name, "select", {}, options([["", t("Any")], ...pairs]));
  const named = (ids, name) => ids.map((id) => [id, capital(name(id))]);
  return h("div.filters", { role: "group", "aria-label": t("Filters") },
    field(t("Region"), choice("region", named(regions.map((region) => region.id), regionName))),
    field(t("Type"), choice("type", named(["normal", "abnormal"], conceptName))),
    field(t("Finding"), choice("finding", named(findings, conceptName).sort((a, b) => a[1].localeCompare(b[1])))),
    field(t("Device"), choice("device", devices.map((device) => [device, device]))),
    field(t("From"), control("since", "input", { type: "date" })),
    field(t("To"), control("until", "input", { type: "date" })),
    field(t("Patient"), control("patient", "input", { type: "search", placeholder: t("ID"), autocomplete: "off" })));
}

function moreButton(load) {
  const more = button(t("Show more"), async () => {
    more.hidden = !(await load());
    watcher.unobserve(more);
    watcher.observe(more);
  }, ".more");
  const watcher = new IntersectionObserver(([seen]) => seen.isIntersecting && more.click(), { rootMargin: "600px" });
  watcher.observe(more);
  return more;
}

async function everything(state) {
  const grid = h("div.grid");
  const entries = [];
  const load = async (count = STEP) => {
    const page = await post("/browse", { ...state.filters, start: entries.length, count });
    const seen = new Set(entries.map((entry) => entry.frame));
    for (const entry of page.frames) {
      const [first, last] = [!entries.length, entries.at(-1)?.date];
      if (first ? entry.date : entry.date !== last) grid.append(h("h2", {}, entry.date ? day(entry.date) : t("No date")));
      entries.push(entry);
      if (!seen.has(entry.frame)) grid.append(tile(entry));
    }
    lastList.frames = entries.map((entry) => entry.frame);
    if (grid.isConnected) remember({ shown: entries.length });
    return page.total;
  };
  const total = await load(Math.min(state.shown || STEP, MAX_HITS));
  if (!total) return h("p.empty", {}, t("No frames match these filters."));
  const all = async () => select(await post("/select", state.filters ?? {}));
  return [
    h("div.row.summary", {}, h("span.quiet", {}, frames(total)), h("span.spacer"), button(t("Select all"), all, ".plain")),
    grid,
    entries.length < total && moreButton(async () => (await load()) > entries.length),
  ];
}

async function hits(state, path, query) {
  let k = state.shown || STEP;
  let reply = await post(path, { ...state.filters, ...query, k });
  const grid = h("div.grid");
  const show = () => {
    const old = new Map([...grid.children].map((node) => [+node.dataset.frame, node]));
    grid.append(...reply.hits.filter((hit) => !old.has(hit.frame)).map((hit) => tile(hit, { subject: reply.subject, byWords: "words" in query })));
    lastList.frames = [...grid.children].map((node) => +node.dataset.frame);
    return reply.hits.length === k && k < MAX_HITS;
  };
  const more = async () => {
    k += STEP;
    reply = await post(path, { ...state.filters, ...query, k });
    if (grid.isConnected) remember({ shown: k });
    return show();
  };
  const fitting = reply.hits.filter((hit) => hit.fits).map((hit) => hit.frame);
  const hasMore = show();
  return [
    h("div.row.summary", {}, chips(reply.clauses), h("span.spacer"),
      fitting.length > 0 && button(t("Select the {0} that fit", fitting.length), () => select(fitting), ".plain"),
      reply.hits.length > 0 && button(t("Select all"), () => select(lastList.frames), ".plain")),
    reply.warnings.map((warning) => h("p.notice", {}, say(warning))),
    reply.hits.length ? grid : h("p.empty", {}, t("Nothing was found.")),
    hasMore && moreButton(more),
  ];
}

async function byFrame(state) {
  const query = state.frame ? { frame: state.frame } : { picture: pictures.get(state.picture) };
  const cases = Boolean(state.cases);
  const [described, results] = await Promise.all([
    post("/describe", { ...query, k: 3 }), hits(state, "/similar", { ...query, other_patients: cases }),
  ]);
  const mode = (label, value) => button(label, () => go("/", { ...state, cases: value, shown: 0 }), "", { "aria-pressed": cases === value });
  const image = h("img", { src: state.picture ?? pictureOf(state.frame, "thumbnail"), alt: "", onerror: () => image.remove() });
  const about = h("div", {}, h("h1", {}, t("Frames like this one")),
    h("div.row", {}, mode(t("The same view"), false), mode(t("Cases from other patients"), true)), answers.phrases(described));
  return [h("div.panel.probe", {}, image, about), results];
}

export async function searchPage(state) {
  if (!known.library.frames) await refreshLibrary();
  if (!known.library.frames) {
    return h("div.empty", {}, h("h1", {}, t("The library is empty")),
      may("editor") && h("a.button.primary", { href: "/import" }, t("Add frames and videos")));
  }
  const results = h("div", { id: "results" });
  const content = state.frame || pictures.has(state.picture) ? byFrame(state)
    : state.words ? hits(state, "/search", { words: state.words }) : everything(state);
  fill(results, await content.catch((error) => h("p.error", { role: "alert" }, say(error.message))));
  return [filterBar(state), results];
}
