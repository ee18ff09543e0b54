// Build pages from nodes. No text is ever parsed as HTML.
import { say, t } from "./words.js";

export function h(tag, props, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  if (classes.length) node.className = classes.join(" ");
  fill(node, ...children);
  for (const [key, value] of Object.entries(props ?? {})) {
    if (value == null) continue;
    if (key === "style") Object.assign(node.style, value);
    else if (key.startsWith("on")) node[key] = reporting(value);
    else if (key.includes("-") || key === "role") node.setAttribute(key, value);
    else node[key] = value;
  }
  return node;
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const reporting = (work) => async (event) => {
  try {
    await work(event);
  } catch (error) {
    toast(say(error.message));
  }
};

// A button that cannot be pressed again while its work goes on.
export function button(label, work, kind = "", props = {}) {
  const node = h(`button${kind}`, { type: "button", ...props }, label);
  node.onclick = reporting(async (event) => {
    const focused = document.activeElement === node;
    node.disabled = true;
    try {
      await work(event);
    } finally {
      node.disabled = false;
      if (focused && document.activeElement === document.body) node.focus({ preventScroll: true });
    }
  });
  return node;
}

export const field = (label, input) => h("label", {}, h("span", {}, label), input);
export const tick = (label, input) => h("label.check", {}, input, label);
export const key = (name) => h("kbd", { "aria-hidden": "true" }, name);
export const options = (pairs) => pairs.map(([value, label]) => h("option", { value }, label));

export function form(kind, work, ...children) {
  const submit = (event) => {
    event.preventDefault();
    return work(Object.fromEntries(new FormData(event.target)));
  };
  return h(`form${kind}`, { onsubmit: submit }, children);
}

export function table(headings, rows, kind = "") {
  const head = h("thead", {}, h("tr", {}, headings.map((heading) => h("th", {}, heading))));
  const body = rows.map((row) => (row instanceof Node ? row : h("tr", {}, row.map((cell) => h("td", {}, cell)))));
  return h("div.scroll", {}, h(`table${kind}`, {}, head, h("tbody", {}, body)));
}

export function toast(message, action) {
  const node = h("div.toast", {}, h("span", {}, message), action);
  fill(document.getElementById("toasts"), node);
  setTimeout(() => node.remove(), action ? 10000 : 7000);
}

// `work` gets the form's values. The dialog stays open, and shows the error, if it fails.
export function dialog(title, body, action, work, kind = ".primary") {
  const problem = h("p.error", { hidden: true, role: "alert" });
  const go = h(`button${kind}`, {}, action);
  const submit = async (values) => {
    go.disabled = true;
    try {
      await work(values);
      node.close();
    } catch (error) {
      fill(problem, say(error.message)).hidden = false;
    }
    go.disabled = false;
  };
  const buttons = h("div.row", {}, h("span.spacer"), button(t("Cancel"), () => node.close()), go);
  const node = h("dialog", { "aria-label": title, onclose: () => node.remove() },
    form(".stack", submit, h("h2", {}, title), body, problem, buttons));
  document.body.append(node);
  node.showModal();
}

const ICONS = {
  search: "M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13M15.5 15.5L21 21",
  picture: "M3 5h18v14H3zM3 16l5-5 4 4 3-3 6 6M16 9h.01",
  frames: "M4 4h7v7H4zM13 4h7v7h-7zM4 13h7v7H4zM13 13h7v7h-7z",
  check: "M5 13l4 4L19 7",
  cross: "M6 6l12 12M18 6L6 18",
  upload: "M12 16V4M7 9l5-5 5 5M4 15v5h16v-5",
  clock: "M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18M12 7v5l3 3",
  sliders: "M4 7h16M4 17h16M9 4v6M15 14v6",
};

export function icon(name) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [svg, path] = [make("svg"), make("path")];
  path.setAttribute("d", ICONS[name]);
  for (const pair of Object.entries({ viewBox: "0 0 24 24", class: "icon", "aria-hidden": "true" })) svg.setAttribute(...pair);
  svg.append(path);
  return svg;
}
