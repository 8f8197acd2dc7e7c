import { el } from "../../lib/dom.js";
import { briefTime } from "../../lib/format.js";
import { patch } from "../../lib/patch.js";
import { glyph } from "../../parts/glyph.js";

/** @import { Mark } from "../../parts/mark.js" */

/**
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} title
 * @property {Mark} mark
 * @property {string} about
 * @property {string} client
 * @property {string} createdAt
 * @property {string} [alarm] Why the record behind it cannot be trusted.
 */

const STEPS = new Map([
  ["ArrowDown", 1],
  ["ArrowUp", -1],
  ["PageDown", 10],
  ["PageUp", -10],
  ["End", Infinity],
  ["Home", -Infinity],
]);

/** The entries, newest first, as a list box. */
export class EntryList {
  #box = el("ul", { role: "listbox", tabindex: "0" });
  #older = el("button", { type: "button", class: "small older" }, "Load older");
  element = el("div", "entries", this.#box, this.#older);

  #onPick;
  /** @type {Entry[]} */
  #entries = [];
  /** @type {string | undefined} */
  #selected;

  /**
   * @param {string} label
   * @param {(id: string) => void} onPick
   * @param {() => void} onOlder
   */
  constructor(label, onPick, onOlder) {
    this.#box.setAttribute("aria-label", label);
    this.#onPick = onPick;
    this.#older.onclick = onOlder;
    this.#box.onkeydown = (event) => this.#onKey(event);
  }

  /**
   * @param {Entry[]} entries
   * @param {string | undefined} selected
   * @param {boolean} more
   */
  show(entries, selected, more) {
    const first = this.#entries.length === 0 && entries.length > 0;
    this.#entries = entries;
    this.#selected = selected;
    this.#older.hidden = !more;
    this.#holdingScroll(() => this.#draw());
    if (first && document.activeElement === document.body) this.#box.focus();
  }

  /** @param {string} id */
  select(id) {
    this.#selected = id;
    this.#draw();
    document.getElementById(optionId(id))?.scrollIntoView({ block: "nearest" });
  }

  #draw() {
    patch(this.#box, ...this.#entries.map((entry) => this.#option(entry)));
    this.#box.setAttribute("aria-activedescendant", this.#box.querySelector('[aria-selected="true"]')?.id ?? "");
  }

  /**
   * New entries arrive above, and WebKit has no scroll anchoring to make up for them.
   * @param {() => void} change
   */
  #holdingScroll(change) {
    const anchor = this.element.scrollTop > 0 ? this.#box.firstElementChild : null;
    const before = anchor?.getBoundingClientRect().top ?? 0;
    change();
    if (anchor?.isConnected) this.element.scrollTop += anchor.getBoundingClientRect().top - before;
  }

  /** @param {Entry} entry */
  #option({ id, title, mark: { word, shape, tone }, about, client, createdAt }) {
    const option = el(
      "li",
      { id: optionId(id), role: "option", "aria-selected": String(id === this.#selected), "data-key": id },
      el("span", `shape ${tone}`, glyph(shape)),
      el("span", { class: "title", title }, title),
      el("time", { class: "muted", datetime: createdAt }, briefTime(createdAt)),
      el("span", "about muted", el("span", tone, word), ` · ${about} · `, el("bdi", {}, client)),
    );
    option.onclick = () => this.#onPick(id);
    return option;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = STEPS.get(event.key);
    if (!step) return;
    event.preventDefault();
    const index = this.#entries.findIndex(({ id }) => id === this.#selected);
    const entry = this.#entries[Math.max(0, Math.min(this.#entries.length - 1, index + step))];
    if (entry) this.#onPick(entry.id);
  }
}

/** @param {string} id */
function optionId(id) {
  return `entry-${id}`;
}
