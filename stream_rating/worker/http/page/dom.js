// Views are trees of plain objects, which `patch` applies to the page. Elements that stay are never replaced, so a refresh
// keeps focus, selections and a click that is under way. Names come from users, so they reach the page only as text nodes.
const SVG = new Set(["svg", "polyline", "polygon", "line"]);
const shown = new WeakMap();  // by node: the tree that it was last patched to
const texts = new WeakMap();

export const h = (tag, props, ...children) => ({
  tag,
  props: props ?? {},
  children: children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""),
});

export function patch(parent, children) {
  const identity = (tree, at) => (tree.tag ? `${tree.tag} ${tree.props.key ?? at}` : `text ${at}`);
  const old = new Map([...parent.childNodes].map((node, at) => [identity(shown.get(node) ?? "", at), node]));
  const nodes = children.map((tree, at) => update(old.get(identity(tree, at)) ?? create(tree), tree));
  for (const node of old.values()) if (!nodes.includes(node)) node.remove();
  // Moving an element would take its focus away, so the others move around the one that has it.
  const anchor = nodes.findIndex((node) => node.parentNode && node.contains(document.activeElement));
  nodes.forEach((node, at) => {
    if (at === anchor) while (parent.childNodes[at] !== node) node.after(parent.childNodes[at]);
    else if (parent.childNodes[at] !== node) parent.insertBefore(node, parent.childNodes[at] ?? null);
  });
}

function create({ tag }) {
  if (!tag) return document.createTextNode("");
  return SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

function update(node, tree) {
  if (!tree.tag) {
    if (texts.get(node) !== tree) node.data = tree;  // so that a refresh leaves what a chart's pointer has written
    texts.set(node, tree);
    return node;
  }
  const before = shown.get(node)?.props ?? {};
  for (const name of new Set([...Object.keys(before), ...Object.keys(tree.props)])) {
    const value = tree.props[name];
    if (name.startsWith("on") || ["checked", "selected", "value"].includes(name)) {
      if (node[name] !== value) node[name] = value;
    } else if (name !== "key" && value !== before[name]) {
      if (value == null || value === false) node.removeAttribute(name);
      else node.setAttribute(name, value);
    }
  }
  shown.set(node, tree);
  patch(node, tree.children);
  return node;
}
