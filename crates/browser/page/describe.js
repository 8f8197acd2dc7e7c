// What an element is: its role, its accessible name, and a selector that finds it again.

import { drawnChildren, isDrawn, squeeze } from "./tree.js";

/** Characters of one name, value or attribute. */
const LABEL = 200;

/** The first selector that matches gives the role. */
const ROLES = Object.entries({
  link: "a[href], area[href]",
  button: "button, summary, input:is([type=button], [type=submit], [type=reset], [type=image], [type=file])",
  checkbox: "input[type=checkbox]",
  radio: "input[type=radio]",
  slider: "input[type=range]",
  spinbutton: "input[type=number]",
  searchbox: "input[type=search]",
  listbox: "select:is([multiple], [size]:not([size='1']))",
  combobox: "select, input[list]",
  textbox: "textarea, input:not([type=hidden]), [contenteditable]:not([contenteditable=false])",
  option: "option",
  heading: "h1, h2, h3, h4, h5, h6",
  img: "img",
  list: "ul, ol",
  listitem: "li",
  table: "table",
  row: "tr",
  columnheader: "th",
  cell: "td",
  dialog: "dialog",
  form: "form",
  group: "fieldset, details",
  navigation: "nav",
  main: "main",
  article: "article",
  region: "section",
  paragraph: "p",
  progressbar: "progress",
  status: "output",
});

/** @param {Element} element */
export function roleOf(element) {
  const stated = squeeze(element.getAttribute("role")).split(" ")[0];
  return stated || (ROLES.find(([, selector]) => element.matches(selector))?.[0] ?? null);
}

/**
 * The words inside a node, with those that stand for its images.
 * @param {Node} node
 * @returns {string}
 */
function wordsIn(node) {
  if (node instanceof Text) return node.data;
  if (!(node instanceof Element)) return "";
  const parts = drawnChildren(node).map((child) => {
    if (!(child instanceof Element)) return wordsIn(child);
    if (child.matches("select, textarea, [aria-hidden=true]")) return "";
    if (!isDrawn(child) && !(child instanceof SVGTitleElement)) return "";
    const words = child.getAttribute("aria-label") ?? child.getAttribute("alt") ?? wordsIn(child);
    return getComputedStyle(child).display === "inline" && !child.matches("br, img") ? words : ` ${words} `;
  });
  return parts.join("");
}

/**
 * The text on an element. That of an input button is its value.
 * @param {Element} element
 */
export function captionOf(element) {
  if (!(element instanceof HTMLInputElement)) return squeeze(wordsIn(element));
  const unlabelled = { submit: "Submit", reset: "Reset", button: "" }[element.type];
  return unlabelled === undefined ? "" : squeeze(element.value) || unlabelled;
}

/** @param {Element} element */
export function nameOf(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const ids = element.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  const { labels } = /** @type {Partial<HTMLInputElement>} */ (element);
  const sources = [
    () => ids.flatMap((id) => root.getElementById(id) ?? []).map(wordsIn).join(" "),
    () => element.getAttribute("aria-label"),
    () => [...(labels ?? [])].map(wordsIn).join(" "),
    () => element.getAttribute("alt"),
    () => (element.matches("select, textarea, [contenteditable]") ? "" : captionOf(element)),
    () => element.getAttribute("title"),
    () => element.getAttribute("placeholder"),
  ];
  return sources.reduce((name, source) => name || squeeze(source()), "");
}

/**
 * What tells an element from its siblings.
 * @param {Element} element
 */
function stepTo(element) {
  const tag = CSS.escape(element.localName);
  let place = 1;
  for (let at = element.previousElementSibling; at; at = at.previousElementSibling) {
    if (at.localName === element.localName) place += 1;
  }
  return element.matches(":only-of-type") ? tag : `${tag}:nth-of-type(${place})`;
}

/**
 * A selector that matches this element alone. ` >> ` steps into a shadow root.
 * @param {Element} element
 * @returns {string}
 */
export function selectorOf(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const steps = [];
  for (let at = /** @type {Element | null} */ (element); at && steps.length < 64; at = at.parentElement) {
    const id = CSS.escape(at.getAttribute("id") ?? "");
    if (id && id.length <= LABEL && root.querySelectorAll(`#${id}`).length === 1) {
      steps.unshift(`#${id}`);
      break;
    }
    steps.unshift(stepTo(at));
    if (at.parentNode instanceof ShadowRoot) steps.unshift(":host");
  }
  return (root instanceof ShadowRoot ? `${selectorOf(root.host)} >> ` : "") + steps.join(" > ");
}

/** @param {Element} element */
export function isDisabled(element) {
  return element.matches(":disabled, [aria-disabled=true]");
}

/** @param {string | null} text */
export function brief(text) {
  return text ? text.slice(0, LABEL) : null;
}

/**
 * An element as results list it. A password is never read back.
 * @param {Element} element
 */
export function describe(element) {
  const field = /** @type {HTMLInputElement} */ (element);
  const ticks = element.matches("input:is([type=checkbox], [type=radio])");
  const holdsText = element.matches("input:not([type=password]), textarea, select");
  const stated = element.getAttribute("aria-checked");
  return {
    tag: element.localName,
    selector: selectorOf(element),
    role: brief(roleOf(element)),
    name: brief(nameOf(element)),
    type: brief(element.getAttribute("type")),
    id: brief(element.getAttribute("id")),
    testId: brief(element.getAttribute("data-testid")),
    attributeName: brief(element.getAttribute("name")),
    placeholder: brief(element.getAttribute("placeholder")),
    href: element instanceof HTMLAnchorElement ? element.href.slice(0, 2000) || null : null,
    value: holdsText ? brief(field.value) : null,
    disabled: isDisabled(element),
    checked: ticks ? field.checked : stated === null ? null : stated === "true",
  };
}
