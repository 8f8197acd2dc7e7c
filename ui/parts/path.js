import * as host from "../lib/host.js";
import { action } from "./action.js";
import { field, textInput } from "./field.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Notice } from "./notice.js" */

/**
 * A path to type, or to pick in the system's dialog. Either way the input fires `input`.
 * @param {Notice} notice
 * @param {string} label
 * @param {{kind: "folder" | "open" | "save", suggested?: () => string, hint?: Child, beside?: Child[]}} options
 */
export function pathField(notice, label, { kind, suggested, hint, beside = [] }) {
  const input = textInput({ class: "mono" });
  const browse = browseButton(notice, label, input, () => host.choose(kind, suggested?.()));
  return { input, element: field(label, input, { hint, beside: [browse, ...beside] }) };
}

/**
 * @param {Notice} notice
 * @param {string} label The field's.
 * @param {HTMLInputElement | HTMLTextAreaElement} input A text area gains a line.
 * @param {() => Promise<string | null>} choose
 */
export function browseButton(notice, label, input, choose) {
  async function browse() {
    const path = await choose();
    if (path === null) return;
    input.value = input instanceof HTMLTextAreaElement ? `${input.value.trimEnd()}\n${path}`.trimStart() : path;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }
  return action(notice, "Browse…", browse, { name: `Browse… ${label}` });
}
