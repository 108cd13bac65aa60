// Builds the page from nodes. No string ever becomes markup.

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | (() => unknown)>} Attributes */

/** Characters that would hide or reorder the text around them. */
const steering = /(?![\t\n\r])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** @param {string} text */
const spellOut = (text) => text.replace(steering, (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));

/** @param {Child[]} children */
function nodes(children) {
  return children.flat(2).flatMap((child) => (!child ? [] : typeof child === "string" ? new Text(spellOut(child)) : child));
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.onclick = value;
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * Makes an element. The only handler that it takes is onclick.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Attributes} attributes @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} selector of a part of page.html */
export const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {Element} parent @param {Child[]} children */
export const put = (parent, ...children) => parent.replaceChildren(...nodes(children));

/**
 * Is put, but keeps the nodes that are already there, and with them the focus and the selection.
 * @param {Element} parent @param {Child[]} children
 */
export const update = (parent, ...children) => merge(parent, nodes(children));

/** @param {Node} node */
const identity = (node) => node.nodeName + (node instanceof Element ? (node.getAttribute("data-key") ?? "") : "");

/** @param {Element} parent @param {Node[]} wanted */
function merge(parent, wanted) {
  const present = Map.groupBy([...parent.childNodes], identity);
  const next = wanted.map((node) => {
    const old = present.get(identity(node))?.shift();
    if (old) copy(old, node);
    return old ?? node;
  });
  for (const unused of [...present.values()].flat()) unused.remove();
  let place = parent.firstChild;
  for (const node of next) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/** @param {Node} old @param {Node} node */
function copy(old, node) {
  if (old instanceof Element && node instanceof Element) {
    for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    if (old instanceof HTMLElement && node instanceof HTMLElement) old.onclick = node.onclick;
    merge(old, [...node.childNodes]);
  } else if (old.nodeValue !== node.nodeValue) {
    old.nodeValue = node.nodeValue;
  }
}
