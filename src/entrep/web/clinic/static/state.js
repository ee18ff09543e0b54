// All that the app shows follows from this one object. Change it, and the page is updated in place.
import { show } from "./view.js";

export const state = {
  me: null,
  library: null,
  // The page that is shown: its `kind`, its `place`, and what it has loaded. See navigation.js.
  page: null,
  // Another page is being loaded.
  leaving: false,
  // The app was quit, and a scheduled backup failed.
  stopped: false,
  needsAttention: false,
  // What stands in the search box.
  typed: "",
  dialog: null,
  toast: null,
  // The zone under files that are being dragged over the page.
  dragging: null,
  // Uploads go on while other pages are shown. `previews` holds null while an import's is being made.
  imports: { patientFolders: false, sending: new Set(), previews: new Map() },
};

const ROLES = ["viewer", "editor", "admin"];
export const may = (role) => ROLES.indexOf(state.me.role) >= ROLES.indexOf(role);

let [view, isDue] = [null, false];

export function renderNow() {
  isDue = false;
  show(document.getElementById("app"), view(), handler);
}

export function render() {
  if (isDue || !view) return;
  isDue = true;
  queueMicrotask(() => isDue && renderNow());
}

export function startRendering(rootView) {
  view = rootView;
  renderNow();
}

// `action` is a button's `label` and `work`.
export function toast(message, action) {
  const shown = { message, action };
  state.toast = shown;
  render();
  const hide = () => {
    if (state.toast === shown) state.toast = null;
  };
  setTimeout(handler(hide), action ? 10000 : 7000);
}

// Wrap what a person or a timer sets off. The page is updated at once and at the end, and a failure is shown.
export const handler = (work) => async (event) => {
  try {
    const outcome = work(event);
    render();
    await outcome;
  } catch (error) {
    toast(error.message);
  }
  render();
};

const TYPING_PAUSE_MS = 200;
const timers = new Map();

// Run `work` once no more has been asked for under this name for a moment.
export function afterTyping(name, work) {
  clearTimeout(timers.get(name));
  timers.set(name, setTimeout(handler(work), TYPING_PAUSE_MS));
}
