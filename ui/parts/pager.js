import { el } from "../lib/dom.js";
import { patch } from "../lib/patch.js";

/** Steps through a list that the host gives a page at a time. With one page it shows nothing. */
export class Pager {
  element = el("nav", { class: "pager", "aria-label": "Pages" });

  /** @type {number[]} Where each page after the first starts, up to the one on screen. Replaced, never changed. */
  #trail = [];
  #onTurn;

  /** @param {() => void} onTurn Another page is wanted. */
  constructor(onTurn) {
    this.#onTurn = onTurn;
  }

  get cursor() {
    return this.#trail.at(-1);
  }

  reset() {
    this.#trail = [];
    patch(this.element);
  }

  /**
   * Reads the page on screen, or an earlier one if it has emptied.
   * @template {{next?: number | null}} Page
   * @param {(cursor: number | undefined) => Promise<Page>} fetch
   * @param {(page: Page) => unknown[]} rows
   * @returns {Promise<Page | undefined>} Nothing, if the person has moved on meanwhile.
   */
  async read(fetch, rows) {
    const trail = this.#trail;
    const page = await fetch(this.cursor);
    if (trail !== this.#trail) return undefined;
    if (rows(page).length === 0 && trail.length > 0) {
      this.#trail = trail.slice(0, -1);
      return this.read(fetch, rows);
    }
    const back = trail.length > 0 && trail.slice(0, -1);
    const on = typeof page.next === "number" && [...trail, page.next];
    const place = el("span", { class: "muted", role: "status" }, `Page ${trail.length + 1}`);
    patch(this.element, ...(back || on ? [this.#turn("Previous page", back), place, this.#turn("Next page", on)] : []));
    return page;
  }

  /**
   * @param {string} label
   * @param {number[] | false} trail Where it leads, if anywhere.
   */
  #turn(label, trail) {
    const button = el("button", { type: "button", class: "small", disabled: !trail }, label);
    button.onclick = () => {
      this.#trail = trail || this.#trail;
      this.#onTurn();
    };
    return button;
  }
}
