import { el } from "../lib/dom.js";

/** @import { Choice } from "../lib/types.js" */

/** A radio group that shortcuts can work without taking the focus. */
export class Radios {
  #inputs;

  /**
   * @param {string} legend
   * @param {Choice[]} choices
   * @param {(index: number) => string | undefined} shortcut
   */
  constructor(legend, choices, shortcut) {
    this.#inputs = choices.map(({ id }, index) =>
      el("input", { type: "radio", name: legend, value: id, "aria-keyshortcuts": shortcut(index) }),
    );
    const labels = choices.map(({ label }, index) => {
      const keys = shortcut(index);
      const hint = keys && el("kbd", { "aria-hidden": "true" }, keys);
      return el("label", {}, this.#inputs[index], el("span", {}, label), hint);
    });
    this.element = el(
      "div",
      { class: "radios", role: "radiogroup", "aria-label": legend },
      el("span", { class: "muted", "aria-hidden": "true" }, legend),
      el("div", {}, ...labels),
    );
  }

  get value() {
    return this.#inputs.find((input) => input.checked)?.value;
  }

  /**
   * @param {number} index
   * @returns {boolean} Whether there is such a choice.
   */
  pick(index) {
    const input = this.#inputs[index];
    if (!input) return false;
    input.checked = true;
    input.dispatchEvent(new Event("change", { bubbles: true }));
    input.parentElement?.scrollIntoView({ block: "nearest" });
    return true;
  }

  pickNext() {
    return this.pick((this.#inputs.findIndex((input) => input.checked) + 1) % this.#inputs.length);
  }

  focus() {
    this.#inputs[0]?.focus();
  }
}
