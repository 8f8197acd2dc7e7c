import { el } from "../lib/dom.js";
import { glyph } from "./glyph.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Glyph } from "./glyph.js" */

/**
 * Fills a view that has nothing to show with what to do next.
 * @param {Glyph} shape
 * @param {string} title
 * @param {...Child} advice
 */
export function emptyState(shape, title, ...advice) {
  return el("div", { class: "empty", "data-key": title }, glyph(shape), el("h2", {}, title), ...advice);
}
