import { el } from "../lib/dom.js";
import { KINDS } from "./kinds.js";
import { Radios } from "./radios.js";

/** @import { Question } from "../lib/types.js" */

/** A question's choices and, for a standing allowance, its term. */
export class Options {
  #question;
  #choices;
  #terms;

  /** @param {Question} question */
  constructor(question) {
    const { legend, preselect } = KINDS[question.kind];
    this.#question = question;
    this.#choices = new Radios(legend, question.choices, (index) => (index < 9 ? `Alt+${index + 1}` : undefined));
    this.#terms = new Radios("How long", question.terms, () => undefined);
    this.#terms.element.classList.add("terms");
    this.#terms.element.append(el("kbd", { title: "Next term" }, "Alt+T"));

    this.element = el("div", "options", this.#choices.element, this.#terms.element);
    this.element.hidden = question.choices.length < (preselect === "first" ? 2 : 1);
    this.element.addEventListener("change", () => this.#showTerms());
    this.#terms.pick(0);
    if (preselect === "first" || (preselect === "sole" && question.choices.length === 1)) this.#choices.pick(0);
    this.#showTerms();
  }

  get picked() {
    return { choice: this.#choices.value, term: this.#standing ? this.#terms.value : undefined };
  }

  get missing() {
    return this.#question.choices.length > 0 && this.#choices.value === undefined;
  }

  /**
   * @param {string} key The key held with Alt.
   * @returns {boolean} Whether it meant something.
   */
  shortcut(key) {
    if (key === "T") return this.#standing && this.#terms.pickNext();
    return this.#choices.pick(Number(key) - 1);
  }

  focus() {
    this.#choices.focus();
  }

  get #standing() {
    const { kind, terms } = this.#question;
    return kind === "effect" && terms.length > 0 && (this.#choices.value ?? "once") !== "once";
  }

  #showTerms() {
    this.#terms.element.hidden = !this.#standing;
  }
}
