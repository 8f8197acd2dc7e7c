import { el } from "../lib/dom.js";
import { readOnly } from "../lib/host.js";
import { glyph } from "./glyph.js";

/** @import { Glyph } from "./glyph.js" */
/** @import { Notice } from "./notice.js" */

/**
 * A button that does `run`, once at a time, and reports a failure in `notice`.
 * @param {Notice} notice
 * @param {string} label
 * @param {() => Promise<unknown>} run
 * @param {{look?: string, shape?: Glyph, key?: string, name?: string}} options
 *   `key` keeps the focus on a button whose label changes; `name` is for screen readers.
 */
export function action(notice, label, run, { look, shape, key = label, name } = {}) {
  const attributes = { type: "button", class: look, "data-key": key, "aria-label": name };
  const button = el("button", attributes, shape && glyph(shape), label);
  button.onclick = async (event) => {
    // After a patch this handler sits on an older button. Disabling it would drop the focus.
    const pressed = /** @type {HTMLElement} */ (event.currentTarget);
    if (pressed.hasAttribute("aria-busy")) return;
    pressed.setAttribute("aria-busy", "true");
    notice.clear();
    await run().catch((fault) => notice.show(fault));
    pressed.removeAttribute("aria-busy");
  };
  return button;
}

/**
 * An action that changes something, which the read-only console leaves out.
 * @param {Parameters<typeof action>} parameters
 */
export function command(...parameters) {
  return readOnly ? null : action(...parameters);
}
