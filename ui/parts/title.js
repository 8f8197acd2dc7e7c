const HEADLINE_LENGTH = 80;

/**
 * The class for a heading. A long one is set small rather than cut, so the facts stay in view.
 * @param {string} title
 */
export function titleSize(title) {
  return title.length > HEADLINE_LENGTH ? "long" : undefined;
}
