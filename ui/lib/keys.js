/**
 * The key held with Alt alone, such as "1" or "T". It goes by position, since Alt changes
 * the character on some layouts.
 * @param {KeyboardEvent} event
 * @returns {string | undefined}
 */
export function altKey(event) {
  if (!event.altKey || event.ctrlKey || event.metaKey) return undefined;
  return /^(?:Digit|Key)(.)$/.exec(event.code)?.[1];
}
