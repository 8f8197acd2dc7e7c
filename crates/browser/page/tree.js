// The document as a person sees it: open shadow roots and slots are part of one tree.

/**
 * A root, and every open shadow root beneath it.
 * @param {Document | ShadowRoot} root
 * @returns {(Document | ShadowRoot)[]}
 */
export function roots(root = document) {
  const shadows = [...root.querySelectorAll("*")].flatMap((element) => element.shadowRoot ?? []);
  return [root, ...shadows.flatMap((shadow) => roots(shadow))];
}

/** @param {string} selector */
export function everywhere(selector) {
  return roots().flatMap((root) => [...root.querySelectorAll(selector)]);
}

/**
 * An element, and all that it is drawn inside of.
 * @param {Element | null} element
 */
export function lineage(element) {
  /** @type {Set<Element>} */
  const found = new Set();
  // A form's field can shadow the form's own properties, and so lead back to where the walk has been.
  for (let at = element; at && !found.has(at); ) {
    found.add(at);
    const parent = at.assignedSlot ?? at.parentNode;
    at = parent instanceof ShadowRoot ? parent.host : parent instanceof Element ? parent : null;
  }
  return [...found];
}

/**
 * @param {Element} element
 * @returns {Node[]}
 */
export function drawnChildren(element) {
  const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  return assigned.length > 0 ? assigned : [...(element.shadowRoot ?? element).childNodes];
}

/** @param {Element} element */
export function isDrawn(element) {
  return element.checkVisibility({ visibilityProperty: true }) || getComputedStyle(element).display === "contents";
}

/** @param {Element} element */
export function isVisible(element) {
  const { width, height } = element.getBoundingClientRect();
  return width > 0 && height > 0 && innerWidth > 0 && isDrawn(element);
}

/**
 * The text that an element shows. `innerText` stops at shadow roots and slots, so the elements that
 * hold one are walked here.
 * @param {Element} top
 */
export function shownText(top) {
  const seams = everywhere("*").filter((element) => element.shadowRoot || element instanceof HTMLSlotElement);
  const walked = new Set(seams.flatMap(lineage));
  /** @type {(node: Node) => string} */
  const textOf = (node) => {
    if (node instanceof Text) return node.data.replace(/\s+/g, " ");
    if (!(node instanceof Element) || !isDrawn(node)) return "";
    const whole = node instanceof HTMLElement && !walked.has(node);
    const text = whole ? node.innerText : drawnChildren(node).map(textOf).join("");
    return /^(inline|contents)/.test(getComputedStyle(node).display) ? text : `\n${text}\n`;
  };
  return textOf(top).replace(/\n\s*\n/g, "\n").trim();
}

/** @param {string | null | undefined} text */
export function squeeze(text) {
  return (text ?? "").replace(/\s+/g, " ").trim();
}
