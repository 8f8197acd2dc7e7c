// Looking at a document.

import { describe } from "./describe.js";
import { elementOf } from "./find.js";
import { everywhere, isVisible, roots, shownText } from "./tree.js";

const ELEMENTS_PER_FRAME = 250;
const WIDGETS = "button link checkbox radio switch tab menuitem option combobox textbox slider treeitem";
const INTERACTIVE = [
  "a[href], button, input, select, textarea, summary, [onclick], [tabindex]:not([tabindex^='-'])",
  "[contenteditable]:not([contenteditable=false])",
  ...WIDGETS.split(" ").map((role) => `[role=${role}]`),
].join(", ");

const CAPTCHAS = Object.entries({
  recaptcha: ".g-recaptcha, iframe[src*='/recaptcha/']",
  hcaptcha: ".h-captcha, iframe[src*='hcaptcha.com']",
  turnstile: ".cf-turnstile, iframe[src*='challenges.cloudflare.com']",
  arkose: "#FunCaptcha, iframe[src*='arkoselabs.com']",
});

function pageText() {
  const top = document.body ?? document.documentElement;
  return top && innerWidth > 0 ? shownText(top) : "";
}

export function title() {
  return document.title.slice(0, 300);
}

/** @param {number} maxChars */
export function read(maxChars) {
  const text = pageText();
  const all = everywhere(INTERACTIVE).filter(isVisible);
  // What has been scrolled past comes last, so that scrolling reaches what a long list leaves out.
  const passed = new Set(all.filter((element) => element.getBoundingClientRect().bottom < 0));
  const ordered = [...all.filter((element) => !passed.has(element)), ...passed];
  return {
    title: title(),
    text: text.slice(0, maxChars),
    characters: text.length,
    elements: ordered.slice(0, ELEMENTS_PER_FRAME).map(describe),
    elementCount: all.length,
    captchas: CAPTCHAS.filter(([, selector]) => document.querySelector(selector)).map(([vendor]) => vendor),
  };
}

/**
 * @param {string} handle
 * @param {number} maxChars
 */
export function content(handle, maxChars) {
  const element = elementOf(handle);
  const [text, html] = [shownText(element), element.outerHTML];
  const truncated = Math.max(text.length, html.length) > maxChars;
  return { text: text.slice(0, maxChars), html: html.slice(0, maxChars), truncated };
}

/** @param {string} text */
export function shows(text) {
  return pageText().includes(text);
}

let mutations = 0;
let lastMutation = performance.now();
const observer = new MutationObserver((records) => {
  mutations += records.length;
  lastMutation = performance.now();
});

/** The changes since this was last asked, and how long there has been none. */
export function activity() {
  for (const root of roots()) {
    observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
  }
  const seen = { mutations, idleMs: Math.floor(performance.now() - lastMutation) };
  mutations = 0;
  return seen;
}
