// Building elements, and bringing the page up to date without disturbing focus or selection.

const SVG = new Set(["svg", "path", "rect", "line", "text", "g", "title"]);
const PROPERTIES = new Set(["checked", "selected"]);
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g; // as in core/text.py

/** An element from "tag.class.class". Strings among its children are always text. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  const { class: more, ...given } = children[0]?.constructor === Object ? children.shift() : {};
  if (more) classes.push(more);
  if (classes.length) node.setAttribute("class", classes.join(" "));
  node.assigned = {};
  for (const [name, value] of Object.entries(given)) {
    if (name.startsWith("on") || PROPERTIES.has(name)) node[name] = node.assigned[name] = value;
    else if (name === "key") node.key = value;
    else if (name === "style") node.style.cssText = value;
    else if (name.startsWith("aria-") && value != null) node.setAttribute(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of flatten(children)) node.append(child);
  return node;
}

/** The one way in for markup. Give it only what markup.py made. */
export function markup(selector, html) {
  const node = h(selector);
  node.innerHTML = html;
  return node;
}

/** Stands for `build()`, which is not called again while `value` is the same object. */
export function memo(key, value, build) {
  return Object.assign(document.createComment(""), { key, value, build });
}

/** Make the children of `parent` equal to these, changing as little as possible. */
export function render(parent, ...children) {
  const wanted = flatten(children).map((it) => (it instanceof Node ? it : new Text(it)));
  const keys = new Set(wanted.map((it) => it.key));
  const keyed = new Map();
  for (const old of [...parent.childNodes]) {
    if (old.key === undefined) continue;
    if (keys.has(old.key)) keyed.set(old.key, old);
    else old.remove();
  }
  let at = parent.firstChild;
  for (const fresh of wanted) {
    const old =
      fresh.key === undefined ? (at?.key === undefined ? at : null) : keyed.get(fresh.key);
    const node = update(old, fresh);
    if (old && old !== node) {
      if (old === at) at = at.nextSibling;
      old.remove();
    }
    if (node === at) at = at.nextSibling;
    else parent.insertBefore(node, at);
  }
  while (at) {
    const next = at.nextSibling;
    at.remove();
    at = next;
  }
}

function update(old, fresh) {
  if (fresh.build) {
    if (old?.shows === fresh.value) return old;
    return Object.assign(update(old, fresh.build()), { key: fresh.key, shows: fresh.value });
  }
  if (old?.nodeName !== fresh.nodeName) return expanded(fresh);
  if (!(old instanceof Element)) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  // Whether a fold or a dialog is open is the user's business.
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else if (name === "style") old.style.cssText = fresh.style.cssText;
    else old.setAttribute(name, value);
  }
  for (const name in old.assigned) old[name] = null;
  Object.assign(old, fresh.assigned, { assigned: fresh.assigned });
  if (old.nodeName !== "TEXTAREA") render(old, [...fresh.childNodes]);
  return old;
}

function expanded(node) {
  for (const child of [...node.childNodes]) {
    if (child.build) child.replaceWith(update(null, child));
    else expanded(child);
  }
  return node;
}

function flatten(children) {
  return children
    .flat(Infinity)
    .filter((it) => it != null && it !== false && it !== "")
    .map((it) => (typeof it === "string" ? inert(it) : it));
}

/** Without the characters that hide or reorder what is around them. */
function inert(text) {
  return text.replaceAll("\r\n", "\n").replace(CONTROLS, "\ufffd");
}
