import { el } from "../../lib/dom.js";
import { textArea } from "../../parts/field.js";
import { section } from "../page.js";
import { policyField } from "./field.js";
import { policyRows } from "./rows.js";
import { GROUPS } from "./schema.js";

/** @import { Notice } from "../../parts/notice.js" */
/** @import { Draft } from "./draft.js" */
/** @import { Editing } from "./field.js" */

const PLACED_FAULT = /^at `([^`]+)`: (.*)$/s;
const LAST_STEP = /(?:^|\.|\[)[^.[]*$/;

/** The form and the raw JSON: two views of one draft, each following the other. */
export class Editor {
  #form = el("div", "sections");
  #text = textArea({ class: "mono", rows: "14", "aria-label": "Policy JSON" });
  #raw = el("details", {}, el("summary", {}, "Raw JSON"), this.#text);
  #fault = el("p", { class: "fault bad", id: "policy-fault" });
  element = el("div", "sections", this.#form, this.#raw);

  #notice;
  #onEdit;

  /**
   * @param {Notice} notice
   * @param {() => void} onEdit
   */
  constructor(notice, onEdit) {
    this.#notice = notice;
    this.#onEdit = onEdit;
    this.#raw.ontoggle = () => this.#raw.scrollIntoView({ block: "nearest" });
  }

  /** @param {Draft} draft */
  show(draft) {
    this.#text.value = draft.text;
    this.#text.oninput = () => {
      draft.text = this.#text.value;
      // The form above changes height, and the text must stay under the person's eyes.
      const before = this.#text.getBoundingClientRect().top;
      this.#drawForm(draft);
      this.element.closest(".scroll")?.scrollBy(0, this.#text.getBoundingClientRect().top - before);
      this.#onEdit();
    };
    this.#drawForm(draft);
  }

  /**
   * Puts a fault by the nearest field to the place that it names.
   * @param {string | null} fault
   */
  mark(fault) {
    this.#fault.remove();
    for (const marked of this.element.querySelectorAll("[aria-invalid]")) {
      marked.removeAttribute("aria-invalid");
      marked.removeAttribute("aria-errormessage");
    }
    if (!fault) return;
    const [, place = "", cause = fault] = PLACED_FAULT.exec(fault) ?? [];
    const holder = this.#nearest(place);
    this.#fault.textContent = holder?.dataset.place === place ? cause : fault;
    (holder ?? this.#raw).append(this.#fault);
    const control = holder ? holder.querySelector(":scope > .control > :first-child") : this.#text;
    control?.setAttribute("aria-invalid", "true");
    control?.setAttribute("aria-errormessage", this.#fault.id);
  }

  goToFault() {
    const holder = this.#fault.parentElement;
    if (holder === this.#raw) this.#raw.open = true;
    /** @type {HTMLElement | null | undefined} */ (holder?.querySelector("input, select, textarea"))?.focus();
    holder?.scrollIntoView({ block: "center" });
  }

  /**
   * @param {string} place
   * @returns {HTMLElement | undefined}
   */
  #nearest(place) {
    if (!place) return undefined;
    /** @type {HTMLElement | null} */
    const holder = this.#form.querySelector(`[data-place="${CSS.escape(place)}"]`);
    return holder ?? this.#nearest(place.replace(LAST_STEP, ""));
  }

  /** @param {Draft} draft */
  #drawForm(draft) {
    // The form keeps its room while JSON is half typed, but can no longer be used.
    this.#form.inert = !draft.parses;
    this.#form.hidden = !draft.parses && (this.#form.hidden || !draft.edited);
    if (!draft.parses) {
      this.#raw.open = true;
      return;
    }
    /** @type {Editing} */
    const editing = {
      draft,
      notice: this.#notice,
      set: (path, value) => {
        draft.set(path, value);
        this.#text.value = draft.text;
        this.#onEdit();
      },
    };
    const groups = GROUPS.map(({ title, about, fields = [], rows }) =>
      section(title, about, ...fields.map((spec) => policyField(spec, editing)), rows && policyRows(rows, editing)),
    );
    this.#form.replaceChildren(...groups);
  }
}
