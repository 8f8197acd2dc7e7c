import { el } from "../../lib/dom.js";
import { patch } from "../../lib/patch.js";
import { callout } from "../../parts/mark.js";
import { Notice } from "../../parts/notice.js";

/**
 * Fetches the selected entry and has it drawn. A late answer never replaces a newer one.
 * @template Detail
 */
export class DetailPane {
  head = el("header");
  body = el("div", "body");
  /** For the entry's commands. */
  notice = new Notice();
  #loading = new Notice();
  element = el(
    "article",
    { class: "detail", tabindex: "0" },
    this.head,
    this.#loading.element,
    this.notice.element,
    this.body,
  );

  /** @type {string | undefined} The entry on screen. */
  id;
  #latest = 0;
  #drawn = "";
  /** @type {((detail: Detail) => void) | undefined} */
  #draw;
  #fetch;
  #begin;

  /**
   * @param {string} label
   * @param {(id: string) => Promise<Detail>} fetch
   * @param {(id: string) => (detail: Detail) => void} begin
   *   Called on an empty pane. What it returns draws that entry, and again whenever it changes.
   */
  constructor(label, fetch, begin) {
    this.element.setAttribute("aria-label", label);
    this.#fetch = fetch;
    this.#begin = begin;
  }

  /**
   * @param {string} id
   * @param {string} [alarm] Takes the entry's place if it cannot be fetched.
   */
  async load(id, alarm) {
    const turn = ++this.#latest;
    try {
      const detail = await this.#fetch(id);
      if (turn === this.#latest) this.#show(id, detail);
    } catch (fault) {
      if (turn !== this.#latest) return;
      if (id !== this.id || (alarm && this.#draw)) this.#turnTo(id);
      if (alarm) patch(this.head, callout("alarm", "octagon", el("strong", {}, alarm)));
      this.#loading.show(fault);
    }
  }

  /** For a change in something that the entry shows but does not hold. */
  redraw() {
    if (this.#drawn) this.#draw?.(JSON.parse(this.#drawn));
  }

  /**
   * @param {string} id
   * @param {Detail} detail
   */
  #show(id, detail) {
    if (id !== this.id) this.#turnTo(id);
    this.#loading.clear();

    // Most changes concern other entries, and a long diff or a large graph is costly to redraw.
    const json = JSON.stringify(detail);
    if (json === this.#drawn) return;
    this.#drawn = json;
    this.#draw ??= this.#begin(id);
    this.#draw(detail);
  }

  /** @param {string} id */
  #turnTo(id) {
    this.id = id;
    this.#drawn = "";
    this.#draw = undefined;
    this.notice.clear();
    patch(this.head);
    patch(this.body);
    this.element.scrollTop = 0;
  }
}
