// The frame around every page, and which page an address shows.
import { call, get, loadLibrary } from "./api.js";
import { bound, button, dialogView, form, icon, named, problem } from "./controls.js";
import { dropZones, listenForFiles } from "./dropping.js";
import { startNavigation } from "./navigation.js";
import { comparePage } from "./pages/compare.js";
import { examinationPage } from "./pages/examination.js";
import { framePage } from "./pages/frame.js";
import { historyPage } from "./pages/history.js";
import { importPage } from "./pages/import.js";
import { patientPage } from "./pages/patient.js";
import { patientsPage } from "./pages/patients.js";
import { reportPage } from "./pages/report.js";
import { reviewPage } from "./pages/review.js";
import { searchPage, searchPicture, searchWords } from "./pages/search.js";
import { settingsPage, signInForm } from "./pages/settings.js";
import { teachPage } from "./pages/teach.js";
import { videoPage } from "./pages/video.js";
import { selectionBar, selectionKeys } from "./selection.js";
import { handler, may, startRendering, state } from "./state.js";
import { tileKeys } from "./tiles.js";
import { h } from "./view.js";
import { language, say, switchLanguage, t, useLanguage } from "./words.js";

// A colon stands for a number, or for a dropped frame's key.
const PAGES = {
  "/": searchPage, "/frames/:": framePage, "/videos/:": videoPage, "/compare/:/:": comparePage,
  "/patients": patientsPage, "/patients/:": patientPage, "/examinations/:": examinationPage, "/examinations/:/report": reportPage,
  "/teach": teachPage, "/review": reviewPage, "/history": historyPage, "/import": importPage, "/settings": settingsPage,
};
const byId = (id) => document.getElementById(id);
const brand = () => h("a.brand", { href: "/", "aria-label": "entrep" }, h("img", { src: "/static/icon.svg", alt: "" }), h("span", {}, "entrep"));
const languageButton = () => button(language === "vi" ? "English" : "Tiếng Việt", switchLanguage, ".plain", { lang: language === "vi" ? "en" : "vi" });

function navigation() {
  const { wrong_sides, synthetic } = state.library;
  const section = `/${location.pathname.split("/")[1].replace("examinations", "patients")}`;
  const link = (href, shape, label, extra) => h("a", { href, "aria-current": section === href ? "page" : null }, icon(shape), label, extra);
  return h("nav.side", {}, link("/", "frames", t("Frames")), link("/patients", "person", t("Patients")),
    may("editor") && [
      link("/teach", "bulb", t("Teach")),
      link("/review", "check", t("Review"), wrong_sides > 0 && h("span.count", { title: t("check the side") }, wrong_sides)),
      link("/import", "upload", t("Import")),
    ],
    link("/history", "clock", t("History")), link("/settings", "sliders", t("Settings"), state.needsAttention && h("span.count", { title: t("Something went wrong.") }, "!")),
    h("small", {}, t("For research and case review. It does not diagnose."), " ", synthetic && h("b", {}, t("Synthetic frames: these figures say nothing about real ones."))));
}

function header() {
  const onchange = ({ target }) => searchPicture(target.files[0]).finally(() => (target.value = ""));
  const signOut = () => call("DELETE", "/session").then(() => location.assign("/"));
  return h("header.top", {}, h("button.skip", { type: "button", onclick: () => byId("main").focus() }, t("Skip to the page")), brand(),
    h("div.search", { role: "search" }, form(".box", () => searchWords(), h("button", named(t("Search")), icon("search")),
      h("input", { ...bound(state, "typed"), type: "search", id: "words", name: "words", "aria-label": t("Search"), placeholder: t("Words, a patient's ID, or a dropped frame") }),
      button(icon("picture"), () => byId("search-file").click(), "", named(t("Search with a frame"))),
      h("input", { type: "file", id: "search-file", hidden: true, onchange }))),
    h("div.row", {}, languageButton(), state.me.id > 0 && button(t("Sign out"), signOut, ".plain")));
}

function toastView({ message, action }) {
  return h("div.toast", { key: message }, h("span", {}, say(message)), action && button(action.label, action.work));
}

function shell() {
  const { page, leaving, stopped } = state;
  if (stopped) return h("div", { id: "app" }, h("main.panel.narrow.door", {}, h("h1", {}, t("entrep has stopped")), h("p", {}, t("You can close this tab."))));
  // The key gives each page its own controls, so that nothing typed on one shows on the next.
  const content = page && h("div", { key: page.address, inert: leaving }, page.error ? problem(page.error) : page.kind.view(page), selectionBar(page));
  return h("div", { id: "app" },
    h("div.shell", {}, header(), navigation(), h("main", { id: "main", tabindex: -1, "aria-busy": !page || leaving || page.stale }, content)),
    state.dialog && dialogView(state.dialog), state.dragging && dropZones(),
    h("div", { id: "toasts", role: "status" }, state.toast && toastView(state.toast)));
}

function onKey(event) {
  if (event.altKey || event.isComposing || state.dialog || !state.page) return null;
  const name = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key?.toLowerCase();
  const isWaiting = state.leaving || state.page.stale || state.page.error;
  if (event.target.matches("input:not([type=checkbox]), select, textarea, video") && !name.startsWith("ctrl+")) {
    if (name === "escape") byId("main").focus({ preventScroll: true });
    if (name === "arrowdown" && event.target.id === "words" && !isWaiting) byId("main").querySelector(".tile a")?.focus();
    return null;
  }
  if (!isWaiting && !name.startsWith("ctrl+") && tileKeys(event)) return event.preventDefault();
  const keys = isWaiting ? {} : { ...state.page.kind.keys?.(state.page), ...selectionKeys(state.page) };
  const work = name === "/" ? () => byId("words").select() : keys[name];
  // A held key must not label frames that nobody has seen.
  if (!work || (event.repeat && !name.startsWith("arrow")) || (name === "enter" && event.target.matches("a, button"))) return null;
  event.preventDefault();
  return work();
}

async function start() {
  await useLanguage();
  try {
    state.me = await get("/session");
    await loadLibrary();
  } catch (error) {
    const attempt = {};
    return startRendering(() => h("div", { id: "app" }, h("main.panel.stack.narrow.door", {},
      h("div.row", {}, brand(), h("span.spacer"), languageButton()), error.status === 401 ? signInForm(attempt) : problem(error.message))));
  }
  startRendering(shell);
  addEventListener("keydown", handler(onKey));
  listenForFiles();
  // A backup that fails must not go unseen until it is needed.
  if (may("admin")) get("/activity").then(handler(({ housekeeping }) => Object.assign(state, { needsAttention: housekeeping.problems.backup })), () => {});
  return startNavigation(PAGES);
}

await start();
