// Times and numbers in words.

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const SECOND = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const FULL = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/**
 * The time if it is today, otherwise the day.
 * @param {string} iso
 */
export function briefTime(iso) {
  const date = new Date(iso);
  return (date.toDateString() === new Date().toDateString() ? CLOCK : DAY).format(date);
}

/** @param {string} iso */
export function timeOfDay(iso) {
  return SECOND.format(new Date(iso));
}

/** @param {string} iso */
export function fullTime(iso) {
  return FULL.format(new Date(iso));
}

/**
 * @param {string} from
 * @param {string} to
 */
export function elapsed(from, to) {
  const ms = Math.max(0, Date.parse(to) - Date.parse(from));
  if (ms < 1000) return `${ms} ms`;
  return ms < 60_000 ? `${(ms / 1000).toFixed(1)} s` : span(ms);
}

/**
 * Such as "4:05" or "1:04:05".
 * @param {number} ms
 */
export function span(ms) {
  const total = Math.max(0, Math.ceil(ms / 1000));
  const hours = Math.floor(total / 3600);
  const minutes = Math.floor(total / 60) % 60;
  const pad = (/** @type {number} */ n) => String(n).padStart(2, "0");
  return `${hours ? `${hours}:${pad(minutes)}` : minutes}:${pad(total % 60)}`;
}

/**
 * @param {number} n
 * @param {string} one
 * @param {string} many
 */
export function count(n, one, many = `${one}s`) {
  return `${n.toLocaleString()} ${n === 1 ? one : many}`;
}
