// What an item's record is made of.

import { el } from "../../lib/dom.js";

/** @import { Child } from "../../lib/dom.js" */

/**
 * @param {string} title
 * @param {Child} beside
 * @param {...Child} children
 */
export function part(title, beside, ...children) {
  return el("section", { "aria-label": title, "data-key": title }, el("h3", {}, title, beside), ...children);
}

/**
 * One value a line, or nothing if there are none.
 * @param {Child[]} values
 */
export function lines(values) {
  return values.length > 0 && el("ul", {}, ...values.map((value) => el("li", {}, value)));
}
