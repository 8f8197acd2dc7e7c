// Builds nodes. A string always becomes text, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | boolean | null | undefined>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes A string is the class.
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (value) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Child} children
 * @returns {SVGElementTagNameMap[Tag]}
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...nodes(children));
  return element;
}

/** Characters that move, reorder or hide text. Receipts are shown as they were signed, so they may hold some. */
const HIDDEN = /(?![\t\n])[\p{Cc}\p{Cf}\u2028\u2029]/gu;

/** @type {(text: string) => string} */
const visible = (text) => text.replace(HIDDEN, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`);

/**
 * Drops what is absent, so that callers can write `condition && el(…)`.
 * @param {Child[]} children
 * @returns {Node[]}
 */
export function nodes(children) {
  return children.flatMap((child) => {
    if (!child) return [];
    return typeof child === "string" ? new Text(visible(child)) : child;
  });
}

/**
 * An element that the page is known to hold.
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`#${id} is not an ${type.name}`);
  return element;
}

/**
 * Calls `handler` whenever the person clicks, tabs or scrolls in `element`.
 * @param {Element} element
 * @param {() => void} handler
 */
export function onReach(element, handler) {
  for (const type of ["pointerdown", "focusin", "wheel"]) element.addEventListener(type, handler, { passive: true });
}
