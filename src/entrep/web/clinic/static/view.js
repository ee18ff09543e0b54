// Describe a page as a tree, and bring the document into line with it: a small virtual DOM.
// An element that stays is updated and never rebuilt, so it keeps its focus, its caret and what was typed.
// No text is ever parsed as HTML.
const SVG = "http://www.w3.org/2000/svg";
// By element: the tree that it shows now, and its children by key.
const shown = new WeakMap();

// A child is known by its place, or by its `key`. An empty place counts, so a notice that comes or goes
// does not shift the controls after it.
function keyed(children, path = "", into = new Map()) {
  for (const [at, child] of children.entries()) {
    if (Array.isArray(child)) keyed(child, `${path}${at}.`, into);
    else if (child?.tag) into.set(`${path}${child.props.key == null ? at : `#${child.props.key}`} ${child.tag}`, child);
    else if (child || child === 0) into.set(`${path}${at}`, String(child));
  }
  return into;
}

// `class` maps more class names to whether they apply. `mounted` is called once the element is in the page.
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const more = Object.keys(props?.class ?? {}).filter((name) => props.class[name]);
  return { tag, props: { ...props, class: [...classes, ...more].join(" ") || null }, children: keyed(children) };
}

function setProp(element, name, value, listen) {
  if (name === "key" || name === "mounted") return;
  if (name.startsWith("on")) element[name] = value ? listen(value) : null;
  else if (name === "style") Object.assign(element.style, value);
  else if (name === "value" && element.matches("input, textarea, select")) {
    if (element.value !== String(value ?? "")) element.value = value ?? "";
  } else if (["checked", "defaultChecked", "muted"].includes(name)) element[name] = Boolean(value);
  else if (value == null || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name);
  else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
}

function create(tree) {
  if (!tree.tag) return document.createTextNode(tree);
  return ["svg", "path"].includes(tree.tag) ? document.createElementNS(SVG, tree.tag) : document.createElement(tree.tag);
}

function update(node, tree, listen, mounted) {
  if (!tree.tag) {
    if (node.data !== tree) node.data = tree;
    return;
  }
  const before = shown.get(node) ?? { tree: { props: {} }, nodes: new Map() };
  if (before.tree === tree) return;
  if (!before.tree.tag && tree.props.mounted) mounted.push(() => tree.props.mounted(node));
  for (const [key, child] of before.nodes) if (!tree.children.has(key)) child.remove();
  const nodes = new Map();
  let next = node.firstChild;
  for (const [key, childTree] of tree.children) {
    const child = before.nodes.get(key) ?? create(childTree);
    nodes.set(key, child);
    update(child, childTree, listen, mounted);
    if (child === next) next = next.nextSibling;
    else node.insertBefore(child, next);
  }
  // A text is written only when the state's own changes, so a half-typed date is left alone.
  for (const name of Object.keys({ ...before.tree.props, ...tree.props })) {
    const isChoice = name === "checked" || (name === "value" && tree.tag === "select");
    if (isChoice || tree.props[name] !== before.tree.props[name]) setProp(node, name, tree.props[name], listen);
  }
  shown.set(node, { tree, nodes });
}

// `listen` wraps each event handler.
export function show(root, tree, listen) {
  const [focused, mounted] = [document.activeElement, []];
  const around = focused?.parentElement?.closest("[tabindex]");
  update(root, tree, listen, mounted);
  // Moving an element takes its focus. One that is gone passes it to the part of the page that held it.
  if (document.activeElement === document.body) (focused?.isConnected ? focused : around)?.focus({ preventScroll: true });
  for (const call of mounted) call();
}
