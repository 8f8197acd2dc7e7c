import { midnight } from "../../lib/format.js";
import { firstWhere } from "../../lib/search.js";

export const ROW_HEIGHT = 48;
export const HEADING_HEIGHT = 26;

/**
 * @typedef {object} Day
 * @property {number} from Its first row.
 * @property {number} to The next day's first row.
 * @property {number} top
 * @property {number} height
 */

/** Where each row and each day's heading lies, in pixels. It looks at a few rows a day, not at all of them. */
export class Timeline {
  /** @type {Day[]} */
  days = [];
  height = 0;
  #length;

  /** @param {{createdAt: string}[]} rows Newest first. */
  constructor(rows) {
    this.#length = rows.length;
    const time = (/** @type {number} */ index) => new Date(rows[index]?.createdAt ?? 0);
    for (let from = 0; from < rows.length;) {
      const start = midnight(0, time(from));
      const to = firstWhere(from + 1, rows.length, (index) => time(index) < start);
      const height = HEADING_HEIGHT + (to - from) * ROW_HEIGHT;
      this.days.push({ from, to, top: this.height, height });
      this.height += height;
      from = to;
    }
  }

  /** @param {number} index */
  topOf(index) {
    const headings = firstWhere(0, this.days.length, (day) => (this.days[day]?.from ?? 0) > index);
    return headings * HEADING_HEIGHT + index * ROW_HEIGHT;
  }

  /**
   * The first row that reaches below `y`.
   * @param {number} y
   */
  indexAt(y) {
    return firstWhere(0, this.#length, (index) => this.topOf(index) + ROW_HEIGHT > y);
  }
}
