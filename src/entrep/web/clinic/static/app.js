// The frame around every page, and which page an address shows.
import { call, get, known, may, refreshLibrary } from "./api.js";
import { button, fill, form, h, icon, reporting } from "./dom.js";
import { listenForFiles } from "./dropping.js";
import { comparePage, framePage } from "./frame.js";
import { tileKeys } from "./grid.js";
import { historyPage } from "./history.js";
import { importPage } from "./import.js";
import { go } from "./navigation.js";
import { reviewPage } from "./review.js";
import { searchPage, searchPicture, searchWords } from "./search.js";
import { bar, select, selection } from "./selection.js";
import { settingsPage, signInPage } from "./settings.js";
import { videoPage } from "./video.js";
import { language, say, switchLanguage, t } from "./words.js";

// A page takes its history entry's state, a table to put its keys in, and the numbers in its address.
const PAGES = {
  "": searchPage, frames: framePage, videos: videoPage, compare: comparePage,
  review: reviewPage, history: historyPage, import: importPage, settings: settingsPage,
};
const main = h("main", { id: "main", tabIndex: -1 });
const nav = h("nav.side");
const words = h("input", { type: "search", name: "words", autocomplete: "off", "aria-label": t("Search"), placeholder: t("Search by words, or drop or paste a frame") });
const brand = () => h("a.brand", { href: "/" }, h("img", { src: "/static/icon.svg", alt: "" }), h("span", {}, "entrep"));
const languageButton = () => button(language === "vi" ? "English" : "Tiếng Việt", switchLanguage, ".plain", { style: { whiteSpace: "nowrap" } });
let keys = {};
let drawings = 0;

function drawNav() {
  const { wrong_sides, synthetic } = known.library;
  const link = (href, shape, label, extra) => h("a", { href, "aria-current": location.pathname === href ? "page" : null }, icon(shape), label, extra);
  fill(nav, link("/", "frames", t("Frames")),
    may("editor") && [
      link("/review", "check", t("Review"), wrong_sides > 0 && h("span.count", { title: t("check the side") }, wrong_sides)),
      link("/import", "upload", t("Import")),
    ],
    link("/history", "clock", t("History")), link("/settings", "sliders", t("Settings")),
    h("small", {}, t("For research and case review. It does not diagnose."), " ", synthetic && h("b", {}, t("Synthetic frames: these figures say nothing about real ones."))));
}

async function draw() {
  const [drawing, state, pageKeys] = [++drawings, history.state ?? {}, {}];
  const [name, ...ids] = location.pathname.slice(1).split("/");
  const typing = document.activeElement === words;
  keys = {};
  if (!typing || name === "") words.value = state.words ?? "";
  main.setAttribute("aria-busy", true);
  const content = await PAGES[name](state, pageKeys, ...ids).catch((error) => h("p.error", { role: "alert" }, say(error.message)));
  if (drawing !== drawings) return;
  keys = pageKeys;
  fill(main, content).setAttribute("aria-busy", false);
  drawNav();
  if (document.activeElement !== words || name) (document.getElementById(state.focus) ?? main).focus({ preventScroll: true });
  scrollTo(0, state.scroll ?? 0);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog")) return null;
  const name = event.key?.toLowerCase();
  if (event.target.matches("input:not([type=checkbox]), select, video")) {
    if (name === "escape") main.focus();
    if (name === "arrowdown" && event.target === words) main.querySelector(".tile a")?.focus();
    return null;
  }
  if (tileKeys(event)) return event.preventDefault();
  const everywhere = { "/": () => words.select(), ...(selection.size ? { escape: () => select([]) } : {}) };
  const work = everywhere[name] ?? keys[name];
  // A held key must not label frames that nobody has seen.
  if (!work || (event.repeat && !name.startsWith("arrow")) || (name === "enter" && event.target.matches("a, button"))) return null;
  event.preventDefault();
  return work();
}

function onClick(event) {
  const link = event.target.closest("a[href^='/']:not([href^='/api/'])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
}

function header() {
  const file = h("input", {
    type: "file", id: "search-file", hidden: true, onchange: () => searchPicture(file.files[0]).finally(() => (file.value = "")),
  });
  const named = (label) => ({ title: label, "aria-label": label });
  const box = form(".box", () => searchWords(words.value), h("button", named(t("Search")), icon("search")), words,
    button(icon("picture"), () => file.click(), "", named(t("Search with a frame"))), file);
  box.setAttribute("role", "search");
  const signOut = () => call("DELETE", "/session").then(() => location.assign("/"));
  return h("header.top", {}, brand(), box, h("div.row", {}, languageButton(), known.me.id > 0 && button(t("Sign out"), signOut, ".plain", { style: { whiteSpace: "nowrap" } })));
}

async function start() {
  const root = document.getElementById("app");
  document.documentElement.lang = language;
  try {
    known.me = await get("/session");
    await refreshLibrary();
  } catch (error) {
    const body = error.status === 401 ? signInPage() : h("p.error", {}, say(error.message));
    return fill(root, h("main.panel.stack.narrow.door", {}, h("div.row", {}, brand(), h("span.spacer"), languageButton()), body));
  }
  fill(root, h("div.shell", {}, button(t("Skip to the page"), () => main.focus(), ".skip"), header(), nav, main), bar);
  history.scrollRestoration = "manual";
  for (const name of ["popstate", "redraw"]) addEventListener(name, draw);
  addEventListener("library", drawNav);
  addEventListener("keydown", reporting(onKey));
  addEventListener("click", onClick);
  listenForFiles();
  return draw();
}

await start();
