// Buttons, fields, tables and dialogs.
import { renderNow, state } from "./state.js";
import { h } from "./view.js";
import { say, t } from "./words.js";

// While `work` goes on, the control does nothing more. It is not `disabled`, which would take its focus.
async function once(control, work) {
  if (control.ariaDisabled === "true") return;
  control.ariaDisabled = "true";
  try {
    await work();
  } finally {
    control.ariaDisabled = null;
  }
}

export const button = (label, work, kind = "", props = {}) =>
  h(`button${kind}`, { type: "button", ...props, onclick: (event) => once(event.currentTarget, () => work(event)) }, label);

export const field = (label, input) => h("label", {}, h("span", {}, label), input);
export const tick = (label, input) => h("label.check", {}, input, label);
export const key = (name) => h("kbd", { "aria-hidden": "true" }, name);
export const options = (pairs) => pairs.map(([value, label]) => h("option", { key: value, value }, label));
export const named = (label) => ({ title: label, "aria-label": label });
export const problem = (message) => message && h("p.error", { role: "alert" }, say(message));
export const dateInput = (props) => h("input", { type: "date", min: "1900-01-01", max: "2099-12-31", ...props });

// The props of a text control that shows `values[name]`, and keeps what is typed there.
export const bound = (values, name, changed) => ({
  name, value: values[name] ?? "", autocomplete: "off",
  oninput: ({ target }) => {
    values[name] = target.value;
    return changed?.();
  },
});

export function form(kind, work, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    return work(Object.fromEntries(new FormData(event.target)));
  };
  return h(`form${kind}`, { onsubmit }, children);
}

// A row is a `tr`, or a list of cells. A column whose heading is in an array has it for screen readers only.
export function table(headings, rows, kind = "") {
  const heading = (text) => h("th", { scope: "col" }, Array.isArray(text) ? h("span.unseen", {}, text) : text);
  const body = rows.map((row) => (row.tag ? row : h("tr", {}, row.map((cell) => h("td", {}, cell)))));
  return h("div.scroll", {}, h(`table${kind}`, {}, h("thead", {}, h("tr", {}, headings.map(heading))), h("tbody", {}, body)));
}

// navigation.js presses it when it comes near the screen.
export const moreButton = (work) => button(t("Show more"), work, ".more");

let dialogs = 0;

// `body` is called for each update. `work` gets the form's values; if it fails, the dialog stays and says why.
// Without an `action` there is only a button to close it.
export function dialog(title, body, action, work, kind = ".primary") {
  state.dialog = { key: ++dialogs, title, body, action, work, kind, opener: state.dialog?.opener ?? document.activeElement };
}

export function closeDialog() {
  const opener = state.dialog?.opener;
  state.dialog = null;
  renderNow();
  opener?.focus({ preventScroll: true });
}

// Do a dialog's work, and close it unless that has opened the next.
export async function finishDialog(work) {
  const open = state.dialog;
  if (open.busy) return;
  Object.assign(open, { busy: true, problem: null });
  try {
    await work();
    if (state.dialog === open) closeDialog();
  } catch (error) {
    if (state.dialog !== open) throw error;
    Object.assign(open, { busy: false, problem: error.message });
  }
}

export function dialogView(open) {
  const close = () => state.dialog === open && closeDialog();
  return h("dialog", { key: open.key, "aria-label": open.title, onclose: close, mounted: (node) => node.showModal() },
    form(".stack", (values) => open.work && finishDialog(() => open.work(values)), h("h2", {}, open.title), open.body(), problem(open.problem),
      h("div.row", {}, h("span.spacer"), h("button", { type: "button", onclick: close }, open.action ? t("Cancel") : t("Close")),
        open.action && h(`button${open.kind}`, { "aria-disabled": Boolean(open.busy) }, open.action))));
}

const ICONS = {
  search: "M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13M15.5 15.5L21 21",
  picture: "M3 5h18v14H3zM3 16l5-5 4 4 3-3 6 6M16 9h.01",
  frames: "M4 4h7v7H4zM13 4h7v7h-7zM4 13h7v7H4zM13 13h7v7h-7z",
  person: "M12 4a4 4 0 1 0 0 8a4 4 0 0 0 0-8M4 21a8 6 0 0 1 16 0",
  bulb: "M9 18h6M10 21h4M12 3a6 6 0 0 0-3.5 10.9V15h7v-1.1A6 6 0 0 0 12 3",
  check: "M5 13l4 4L19 7",
  upload: "M12 16V4M7 9l5-5 5 5M4 15v5h16v-5",
  clock: "M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18M12 7v5l3 3",
  sliders: "M4 7h16M4 17h16M9 4v6M15 14v6",
};

export const icon = (name) => h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));
