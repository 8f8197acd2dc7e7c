// Labelled controls. They hold what the person typed, so they are built once and never patched.

import { el } from "../lib/dom.js";

/** @import { Attributes, Child } from "../lib/dom.js" */

/** @typedef {[value: string, label: string]} Option */

let made = 0;

export function uniqueId() {
  return `field-${++made}`;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {{hint?: Child, beside?: Child[]}} options
 */
export function field(label, control, { hint, beside = [] } = {}) {
  control.id = uniqueId();
  const name = el("label", { for: control.id, id: `${control.id}-label` }, label);
  if (control.getAttribute("role") === "group") control.setAttribute("aria-labelledby", name.id);
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return el(
    "div",
    "field",
    name,
    el("div", "control", control, ...beside),
    hint && el("p", { class: "hint", id: `${control.id}-hint` }, hint),
  );
}

/** @param {Attributes} attributes */
export function textInput(attributes = {}) {
  return el("input", { type: "text", autocomplete: "off", spellcheck: "false", ...attributes });
}

/** @param {Attributes} attributes */
export function textArea(attributes = {}) {
  return el("textarea", { autocomplete: "off", spellcheck: "false", ...attributes });
}

/** @param {string} label */
export function checkbox(label) {
  const input = el("input", { type: "checkbox", id: uniqueId() });
  return { input, element: el("label", { class: "checkbox", for: input.id }, input, label) };
}

/**
 * @param {Option[]} options
 * @param {Attributes} attributes
 */
export function select(options, attributes = {}) {
  const element = el("select", attributes);
  setOptions(element, options);
  return element;
}

/**
 * Keeps the choice, and leaves an open menu alone unless its options differ.
 * @param {HTMLSelectElement} element
 * @param {Option[]} options
 */
export function setOptions(element, options) {
  const shown = [...element.options].map(({ value, textContent }) => [value, textContent]);
  if (JSON.stringify(shown) === JSON.stringify(options)) return;
  const chosen = element.value;
  element.replaceChildren(...options.map(([value, label]) => new Option(label, value, false, value === chosen)));
}

/**
 * Fields in which Enter presses `button`, which is among them.
 * @param {HTMLButtonElement} button
 * @param {...Child} children
 */
export function form(button, ...children) {
  const element = el("form", { novalidate: true }, ...children);
  button.type = "submit";
  element.onsubmit = (event) => event.preventDefault();
  return element;
}

/**
 * Sends the person back to a field. Throw the result from an action, which shows it.
 * @param {HTMLElement} control
 * @param {string} message
 */
export function mistake(control, message) {
  control.focus();
  return new Error(message);
}
