// Tasks over time, stacked by outcome. The legend carries the same numbers in words, and filters the list.

import { el, svg } from "../../lib/dom.js";
import { count, moment } from "../../lib/format.js";
import { glyph } from "../../parts/glyph.js";
import { OUTCOMES } from "./words.js";

/** @import { Filter, Outcome, Overview } from "../../lib/types.js" */

const HEIGHT = 40;
/** One failure among thousands of reads still shows. */
const THINNEST = 1.25;

/**
 * @param {Overview} overview
 * @param {Filter} filter
 * @param {(outcome: Outcome) => void} onToggle
 */
export function chart(overview, filter, onToggle) {
  const { start, bucketMs, buckets } = overview;
  const total = sum(buckets.map(size));
  if (total === 0) return [];
  const from = Date.parse(start);
  const end = filter.until ? moment(Math.min(from + buckets.length * bucketMs, Date.parse(filter.until))) : "Now";
  const caption = `${count(total, "task")}${filter.text ? ", before the search" : ""}`;
  return [
    el(
      "div",
      "plot",
      bars(overview, `${caption}, by outcome, from ${moment(from)} to ${end}`),
      el("p", "axis muted", el("span", {}, moment(from)), el("span", {}, caption), el("span", {}, end)),
    ),
    el("div", { class: "legend", role: "group", "aria-label": "Legend" }, ...legend(overview, filter, onToggle)),
  ];
}

/**
 * @param {Overview} overview
 * @param {string} label
 */
function bars({ start, bucketMs, buckets }, label) {
  const tallest = Math.max(...buckets.map(size));
  const stacks = buckets.map((bucket) =>
    OUTCOMES.flatMap(([outcome, { word }]) => {
      const n = bucket[outcome];
      return n
        ? { outcome, text: `${word}: ${n.toLocaleString()}`, height: Math.max(THINNEST, (n / tallest) * HEIGHT) }
        : [];
    }),
  );
  const top = Math.max(...stacks.map((stack) => sum(stack.map(({ height }) => height))));
  const columns = stacks.map((stack, x) => {
    let y = top;
    const title = [moment(Date.parse(start) + x * bucketMs), ...stack.map(({ text }) => text)].join("\n");
    return svg(
      "g",
      {},
      svg("title", {}, title),
      svg("rect", { class: "column", x, width: 1, height: top }),
      ...stack.map(({ outcome, height }) =>
        svg("rect", { class: `is-${outcome}`, x: x + 0.1, y: (y -= height), width: 0.8, height }),
      ),
    );
  });
  const viewBox = `0 0 ${buckets.length} ${top}`;
  return svg("svg", { viewBox, preserveAspectRatio: "none", role: "img", "aria-label": label }, ...columns);
}

/**
 * @param {Overview} overview
 * @param {Filter} filter
 * @param {(outcome: Outcome) => void} onToggle
 */
function legend({ buckets }, filter, onToggle) {
  return OUTCOMES.map(([outcome, { word, shape }]) => {
    const n = sum(buckets.map((bucket) => bucket[outcome] ?? 0));
    const button = el(
      "button",
      { type: "button", class: "small plain", "aria-pressed": String(filter.outcome === outcome), "data-key": outcome },
      el("span", `swatch is-${outcome}`, glyph(shape)),
      el("strong", {}, n.toLocaleString()),
      ` ${word.toLowerCase()}`,
    );
    button.onclick = () => onToggle(outcome);
    return n > 0 && button;
  });
}

/** @param {Overview["buckets"][number]} bucket */
function size(bucket) {
  return sum(Object.values(bucket));
}

/** @param {number[]} numbers */
function sum(numbers) {
  return numbers.reduce((total, n) => total + n, 0);
}
