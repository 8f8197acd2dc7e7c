import { el } from "../../lib/dom.js";
import { briefTime } from "../../lib/format.js";
import { patch } from "../../lib/patch.js";
import { glyph } from "../../parts/glyph.js";
import { statusMark } from "./words.js";

/** @import { Row } from "../../lib/types.js" */

const STEPS = new Map([
  ["ArrowDown", 1],
  ["ArrowUp", -1],
  ["PageDown", 10],
  ["PageUp", -10],
  ["End", Infinity],
  ["Home", -Infinity],
]);

/** The tasks, newest first, as a list box. */
export class TaskList {
  #box = el("ul", { role: "listbox", tabindex: "0", "aria-label": "Tasks" });
  #older = el("button", { type: "button", class: "small older" }, "Load older");
  element = el("div", "tasks", this.#box, this.#older);

  #onPick;
  /** @type {Row[]} */
  #rows = [];
  /** @type {string | undefined} */
  #selected;

  /**
   * @param {(taskId: string) => void} onPick
   * @param {() => void} onOlder
   */
  constructor(onPick, onOlder) {
    this.#onPick = onPick;
    this.#older.onclick = onOlder;
    this.#box.onkeydown = (event) => this.#onKey(event);
  }

  /**
   * @param {Row[]} rows
   * @param {string | undefined} selected
   * @param {boolean} more
   */
  show(rows, selected, more) {
    const first = this.#rows.length === 0 && rows.length > 0;
    this.#rows = rows;
    this.#selected = selected;
    this.#older.hidden = !more;
    this.#holdingScroll(() => this.#draw());
    if (first && document.activeElement === document.body) this.#box.focus();
  }

  /** @param {string} taskId */
  select(taskId) {
    this.#selected = taskId;
    this.#draw();
    document.getElementById(optionId(taskId))?.scrollIntoView({ block: "nearest" });
  }

  #draw() {
    patch(this.#box, ...this.#rows.map((row) => this.#option(row)));
    this.#box.setAttribute("aria-activedescendant", this.#selected ? optionId(this.#selected) : "");
  }

  /**
   * New rows arrive above, and WebKit has no scroll anchoring to make up for them.
   * @param {() => void} change
   */
  #holdingScroll(change) {
    const anchor = this.element.scrollTop > 0 ? this.#box.firstElementChild : null;
    const before = anchor?.getBoundingClientRect().top ?? 0;
    change();
    if (anchor?.isConnected) this.element.scrollTop += anchor.getBoundingClientRect().top - before;
  }

  /** @param {Row} row */
  #option(row) {
    const { taskId, capability, target, client, createdAt } = row;
    const { word, shape, tone } = statusMark(row);
    const option = el(
      "li",
      { id: optionId(taskId), role: "option", "aria-selected": String(taskId === this.#selected), "data-key": taskId },
      el("span", tone, glyph(shape)),
      el("span", { class: "target", title: target }, target || capability),
      el("time", { class: "muted", datetime: createdAt }, briefTime(createdAt)),
      el("span", "about muted", el("span", tone, word), ` · ${capability} · `, el("bdi", {}, client)),
    );
    option.onclick = () => this.#onPick(taskId);
    return option;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = STEPS.get(event.key);
    if (!step) return;
    event.preventDefault();
    const index = this.#rows.findIndex(({ taskId }) => taskId === this.#selected);
    const row = this.#rows[Math.max(0, Math.min(this.#rows.length - 1, index + step))];
    if (row) this.#onPick(row.taskId);
  }
}

/** @param {string} taskId */
function optionId(taskId) {
  return `task-${taskId}`;
}
