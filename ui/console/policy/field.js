import { el } from "../../lib/dom.js";
import * as host from "../../lib/host.js";
import { field } from "../../parts/field.js";
import { browseButton } from "../../parts/path.js";
import { CONTROLS, asList } from "./controls.js";
import { placeOf } from "./draft.js";

/** @import { Notice } from "../../parts/notice.js" */
/** @import { Draft, Path } from "./draft.js" */
/** @import { Field } from "./schema.js" */

/**
 * @typedef {object} Editing
 * @property {Draft} draft
 * @property {(path: Path, value: unknown) => void} set
 * @property {Notice} notice
 */

/**
 * A control bound to its place in the draft.
 * @param {Field} spec
 * @param {Editing} editing
 * @param {{path: Path, name: string}} [row] The row that holds it, if one does.
 */
export function policyField(spec, { draft, set, notice }, row) {
  const { key, label, type, hint, unit, folder } = spec;
  const path = [...(row?.path ?? []), ...key.split(".")];
  const fallback = draft.defaultAt(path) ?? spec.usually;
  const { element: control, show, read } = CONTROLS[type](spec, fallback);
  const reset = el("button", { type: "button", class: "small plain", "aria-label": `Reset: ${label}` }, "Reset");
  const copy = el("button", { type: "button", class: "small plain", "aria-label": `Edit list: ${label}` }, "Edit list");

  function showButtons() {
    const unset = draft.get(path) === undefined;
    reset.hidden = unset;
    copy.hidden = !unset || asList(fallback).length === 0;
  }

  /** @param {unknown} value */
  function put(value) {
    set(path, value);
    show(value);
    showButtons();
    (control.querySelector("input") ?? control).focus();
  }

  control.addEventListener(type === "one" || type === "some" ? "change" : "input", () => {
    set(path, read());
    showButtons();
  });
  reset.onclick = () => put(undefined);
  copy.onclick = () => put(fallback);
  show(draft.get(path));
  showButtons();

  const typed = control instanceof HTMLInputElement || control instanceof HTMLTextAreaElement;
  const beside = [
    unit && el("span", "muted", unit),
    folder && typed && browseButton(notice, label, control, () => host.choose("folder")),
    !row && el("span", "revert", reset, copy),
  ];
  const element = field(label, control, { hint, beside });
  element.dataset.place = placeOf(path);
  if (row) {
    control.removeAttribute("aria-labelledby");
    control.setAttribute("aria-label", `${row.name} ${label.toLowerCase()}`);
  } else {
    element.firstElementChild?.setAttribute("title", key);
  }
  return element;
}
