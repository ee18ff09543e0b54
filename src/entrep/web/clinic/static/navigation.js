// Move between pages, and come back to the same place.
//
// A kind of page is an object: `title()`, `view(page)`, and optionally `load(page)`, `keys(page)`,
// `leave(page)` and the `role` that it needs. What `load` returns is merged into the page.
// A page's `place` is its history entry's state: words, filters, selection, drafts, scroll and focus. So it
// survives Back and a reload, and no address holds words or an ID.
import { recount, undo } from "./api.js";
import { afterTyping, handler, may, render, renderNow, state, toast } from "./state.js";
import { t } from "./words.js";

const NEAR_THE_END = 600;
let [kinds, loads, saving] = [{}, 0, null];
const address = () => location.pathname + location.search;

function savePlace() {
  saving = clearTimeout(saving);
  if (state.page && !state.leaving) history.replaceState(state.page.place, "");
}

// Browsers limit how often the history may be written.
export function remember(values) {
  if (state.page && !state.leaving) Object.assign(state.page.place, values);
  saving ??= setTimeout(savePlace, 100);
}

function noteScroll() {
  if (state.page && !state.page.restoring) remember({ scroll: scrollY });
}

function loadMoreIfNear() {
  const more = document.querySelector("main .more");
  if (more && !state.leaving && !state.page.stale && more.getBoundingClientRect().top < innerHeight + NEAR_THE_END) more.click();
}

// Return whether this was still the latest load when it ended. An earlier one's reply is dropped.
async function load(page) {
  const turn = ++loads;
  const loaded = await Promise.resolve(page.kind.load?.(page)).then((data) => ({ ...data, error: null }), (error) => ({ error: error.message }));
  if (turn !== loads) return false;
  Object.assign(page, loaded, { stale: false });
  return true;
}

function restore({ place }, moveFocus) {
  renderNow();
  const target = document.getElementById(place.focus) ?? (moveFocus && document.getElementById("main"));
  if (target && !document.activeElement.matches("input, select, textarea")) target.focus({ preventScroll: true });
  scrollTo(0, place.scroll ?? 0);
}

async function open(pause = false) {
  saving = clearTimeout(saving);
  const ids = [];
  const pattern = location.pathname.replace(/\/([0-9a-f]{32}|\d+)(?=\/|$)/g, (_, id) => ids.push(id) && "/:");
  const kind = kinds[pattern];
  if (!kind || !may(kind.role ?? "viewer")) {
    toast(kind ? t("Your account may search and look, but not change anything.") : t("There is no such page."));
    return go("/", {}, { replace: true });
  }
  const [place, shown] = [structuredClone(history.state ?? {}), state.page];
  // The same page keeps its controls, and only its lists wait.
  const page = shown?.address === address() && !state.leaving && !shown.error ? shown : { kind, ids, address: address() };
  Object.assign(page, { place, stale: true, restoring: true });
  Object.assign(state, { leaving: page !== shown, typed: place.words ?? "", dialog: null });
  render();
  if (pause) {
    const turn = ++loads;
    await new Promise((resolve) => afterTyping("page", resolve));
    if (turn !== loads) return;
  }
  if (page !== shown) shown?.kind.leave?.(shown);
  if (!(await load(page))) return;
  Object.assign(state, { page, leaving: false });
  document.title = `${kind.title()} · entrep`;
  restore(page, page !== shown);
  page.restoring = false;
}

// With `pause`, the page is loaded only once typing has stopped.
export function go(path, place = {}, { replace = false, pause = false } = {}) {
  noteScroll();
  savePlace();
  history[replace ? "replaceState" : "pushState"](place, "", path);
  return handler(() => open(pause))();
}

// Load the page that is shown again, where it stands.
export async function refresh() {
  if (state.leaving || state.page.stale) return open();
  const page = state.page;
  await load(page);
  render();
}

// A key that is pressed while another's work goes on was meant for a frame that has not come yet.
export async function alone(page, work) {
  if (page.busy) return;
  page.busy = true;
  try {
    await work();
  } finally {
    page.busy = false;
    remember({});
  }
}

// Do `work` now and then, for as long as this page is shown. A failure waits for the next time.
export function whileShown(page, milliseconds, work) {
  if (page.isPolled) return;
  page.isPolled = true;
  const again = () => setTimeout(handler(async () => {
    if (state.page === page && !state.leaving) await work().catch(() => {});
    if (state.page === page || state.leaving) again();
  }), milliseconds);
  again();
}

// Show that a change is stored, and offer to undo it.
export async function saved(change, message = t("Saved.")) {
  recount();
  await refresh();
  toast(message, { label: t("Undo"), work: () => undo(change.id).then(refresh) });
}

export const addressOf = (entry) => (entry.video ? `/videos/${entry.video}?t=${entry.time}` : `/frames/${entry.frame}`);

// Fetch the first `count` items of a list whose route gives up to a thousand at a time.
export const inParts = (count, fetchPart) =>
  Promise.all(Array.from({ length: Math.ceil(count / 1000) }, (_, n) => fetchPart(1000 * n, Math.min(1000, count - 1000 * n))));

function onClick(event) {
  const link = event.target.closest("a[href^='/']:not([href^='/api/'])");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.id) remember({ focus: link.id });
  // A frame's page can step through the list that it was opened from.
  const list = [...(link.closest(".tiles")?.querySelectorAll(".tile") ?? [])].map((tile) => +tile.dataset.frame);
  go(link.getAttribute("href"), link.pathname.startsWith("/frames/") ? { list } : {});
}

export function startNavigation(kindsByAddress) {
  kinds = kindsByAddress;
  history.scrollRestoration = "manual";
  addEventListener("popstate", handler(() => open()));
  addEventListener("click", onClick);
  addEventListener("focusin", handler(({ target }) => {
    const focus = target.id || target.closest?.(".tile")?.querySelector("a").id;
    if (focus && target.matches("main *")) remember({ focus });
  }));
  addEventListener("scroll", () => {
    noteScroll();
    loadMoreIfNear();
  });
  addEventListener("beforeunload", () => {
    noteScroll();
    savePlace();
  });
  addEventListener("pagehide", () => state.page?.kind.leave?.(state.page));
  return open();
}
