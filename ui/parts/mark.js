// A status, told three ways at once: word, shape and colour.

import { el } from "../lib/dom.js";
import { glyph } from "./glyph.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Risk } from "../lib/types.js" */
/** @import { Glyph } from "./glyph.js" */

/** @typedef {"quiet" | "accent" | "good" | "warn" | "bad" | "alarm"} Tone */
/** @typedef {{word: string, shape: Glyph, tone: Tone}} Mark */

/** @type {Record<Risk, Mark>} */
export const RISK = {
  low: { word: "Low risk", shape: "ring", tone: "quiet" },
  medium: { word: "Medium risk", shape: "diamond", tone: "warn" },
  high: { word: "High risk", shape: "triangle", tone: "bad" },
  critical: { word: "Critical risk", shape: "octagon", tone: "alarm" },
};

/** @param {Mark} mark */
export function badge({ word, shape, tone }) {
  return el("span", `badge ${tone}`, glyph(shape), word);
}

/**
 * @param {Tone} tone
 * @param {Glyph} shape
 * @param {...Child} text
 */
export function callout(tone, shape, ...text) {
  return el("div", `callout ${tone}`, glyph(shape), el("div", {}, ...text));
}
