// Getting an element ready for the real key and mouse events that the host then sends.

import { isDisabled, selectorOf } from "./describe.js";
import { Problem, active, elementOf } from "./find.js";
import { isVisible, lineage, squeeze } from "./tree.js";

/** @typedef {{x: number, y: number, width: number, height: number}} Box */

/** A frame that is out of sight is not drawn, so this does not wait for ever. */
function nextFrame() {
  return new Promise((resolve) => {
    requestAnimationFrame(resolve);
    setTimeout(resolve, 100);
  });
}

/**
 * The part of an element that is inside the viewport. A link that wraps counts by its first line.
 * @param {Element} element
 * @returns {Box}
 */
function boxOf(element) {
  const lines = [...element.getClientRects()];
  const { left, top, right, bottom } = lines.find((line) => line.width * line.height > 0) ?? new DOMRect();
  const [x, y] = [Math.max(left, 0), Math.max(top, 0)];
  return { x, y, width: Math.min(right, innerWidth) - x, height: Math.min(bottom, innerHeight) - y };
}

/**
 * What a click in the middle of a box would land on, if that is not the element or its label.
 * @param {Element} element
 * @param {Box} box
 */
function obstacle(element, { x, y, width, height }) {
  const at = (/** @type {DocumentOrShadowRoot} */ root) => root.elementFromPoint(x + width / 2, y + height / 2);
  let hit = at(document);
  while (hit?.shadowRoot && (at(hit.shadowRoot) ?? hit) !== hit) hit = at(hit.shadowRoot);
  if (!hit || width <= 0 || height <= 0) return "The element is out of view";
  const reaches = (/** @type {Element} */ above) =>
    above === element || (above instanceof HTMLLabelElement && above.control === element);
  // Slotted text is hit as its host, and some elements leave their clicks to what is around them.
  const passes = element.querySelector("slot") || getComputedStyle(element).pointerEvents === "none";
  if (lineage(hit).some(reaches) || (passes && lineage(element).includes(hit))) return null;
  return `The element is covered by ${selectorOf(hit).slice(-200)}`;
}

/** @param {Element} element */
function centre(element) {
  element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
}

/**
 * Brings an element into view, and says where it is.
 * @param {string} handle
 */
export async function reveal(handle) {
  const element = elementOf(handle);
  if (window !== top || obstacle(element, boxOf(element))) centre(element);
  await nextFrame();
  return boxOf(element);
}

/** @param {string} handle */
function enabled(handle) {
  const element = elementOf(handle);
  if (isDisabled(element)) throw new Problem("The element is disabled");
  return element;
}

/**
 * Where an element is, if a click there would reach it.
 * @param {string} handle
 */
export function aim(handle) {
  const element = enabled(handle);
  const box = boxOf(element);
  const problem = isVisible(element) ? obstacle(element, box) : "The element is hidden";
  if (problem) throw new Problem(problem);
  return box;
}

/**
 * A box inside a frame, as the document around that frame has it.
 * @param {HTMLElement} owner
 * @param {Box} inner
 * @param {boolean} clicking
 */
export function outward(owner, inner, clicking) {
  const [outer, style] = [owner.getBoundingClientRect(), getComputedStyle(owner)];
  const scale = outer.width / owner.offsetWidth || 1;
  const box = {
    x: outer.x + (owner.clientLeft + parseFloat(style.paddingLeft) + inner.x) * scale,
    y: outer.y + (owner.clientTop + parseFloat(style.paddingTop) + inner.y) * scale,
    width: inner.width * scale,
    height: inner.height * scale,
  };
  const problem = clicking && obstacle(owner, box);
  if (problem) throw new Problem(problem);
  return box;
}

/** @param {string} handle */
export function focus(handle) {
  const element = enabled(handle);
  if (element instanceof HTMLElement || element instanceof SVGElement) element.focus();
  if (!lineage(active()).includes(element)) throw new Problem("The element does not take the keyboard");
}

/** @param {Element} element */
function announce(element) {
  for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
}

/**
 * A label stands for its field.
 * @param {string} handle
 */
function fieldOf(handle) {
  const element = elementOf(handle);
  const field = (element instanceof HTMLLabelElement && element.control) || element;
  if (isDisabled(field)) throw new Problem("The element is disabled");
  return field;
}

/**
 * Readies a field for a value, and says what is left to do. A list or a picker takes no typed text, so
 * it is set here.
 * @param {string} handle
 * @param {string} value
 * @param {boolean} clearFirst
 * @returns {"nothing" | "type" | "replace"}
 */
export function edit(handle, value, clearFirst) {
  const field = fieldOf(handle);
  if (field instanceof HTMLSelectElement) {
    choose(handle, [value]);
    return "nothing";
  }
  if (!(field instanceof HTMLElement) || !field.matches(":read-write, input:is([type=color], [type=range])")) {
    throw new Problem("The element is not a field that can be typed in");
  }
  field.focus();
  if (!lineage(field).includes(active() ?? document.documentElement) || !field.matches(":focus, :focus *")) {
    throw new Problem("The element does not take the keyboard");
  }
  if (field instanceof HTMLInputElement && /^(date|time|month|week|color|range)/.test(field.type)) {
    const before = field.value;
    field.value = value;
    if (field.value !== value) {
      field.value = before;
      throw new Problem(`The value is not in the form that a ${field.type} field takes`);
    }
    announce(field);
    return "nothing";
  }
  const plain = field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement;
  if (plain) field.select();
  else getSelection()?.selectAllChildren(field);
  if (!clearFirst) getSelection()?.modify("move", "forward", "documentboundary");
  return clearFirst && (plain ? field.value : field.textContent) ? "replace" : "type";
}

/**
 * Selects options by value or by label, and returns their values.
 * @param {string} handle
 * @param {string[]} wanted
 */
export function choose(handle, wanted) {
  const list = fieldOf(handle);
  if (!(list instanceof HTMLSelectElement)) throw new Problem("The element is not a <select>");
  if (wanted.length > 1 && !list.multiple) throw new Problem("The list takes one value");
  const options = [...list.options].filter((option) => !isDisabled(option));
  const chosen = wanted.map(
    (value) => options.find((it) => it.value === value) ?? options.find((it) => squeeze(it.label) === squeeze(value)),
  );
  if (chosen.includes(undefined)) throw new Problem("The list has no such option");
  for (const option of list.options) option.selected = chosen.includes(option);
  announce(list);
  return [...list.selectedOptions].map((option) => option.value.slice(0, 2000));
}

/**
 * Gives a file input the very bytes that were approved, so the browser never opens a path.
 * @param {string} handle
 * @param {{name: string, type: string, base64: string}[]} files
 */
export function attach(handle, files) {
  const input = fieldOf(handle);
  if (!(input instanceof HTMLInputElement) || input.type !== "file") {
    throw new Problem("The element is not a file input");
  }
  if (files.length > 1 && !input.multiple) throw new Problem("The input takes one file");
  const transfer = new DataTransfer();
  for (const { name, type, base64 } of files) {
    const binary = atob(base64);
    const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
    transfer.items.add(new File([bytes], name, { type }));
  }
  input.files = transfer.files;
  announce(input);
}

/**
 * Scrolls an element's content, or the page, and says where that now is.
 * @param {string | null} handle
 * @param {"up" | "down" | "top" | "bottom" | "into_view"} direction
 * @param {number} pixels
 */
export function scroll(handle, direction, pixels) {
  const page = document.scrollingElement ?? document.documentElement;
  const element = handle ? elementOf(handle) : page;
  if (direction === "into_view") {
    centre(element);
    return Math.round(page.scrollTop);
  }
  const by = { up: -pixels, down: pixels, top: -element.scrollHeight, bottom: element.scrollHeight };
  element.scrollBy({ top: by[direction], behavior: "instant" });
  return Math.round(element.scrollTop);
}
