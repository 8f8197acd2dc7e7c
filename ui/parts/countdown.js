import { el } from "../lib/dom.js";
import { span } from "../lib/format.js";

const SOON_MS = 30_000;

/** @type {number | undefined} */
let timer;

/**
 * The time left until `iso`, which keeps itself current while it is on the page.
 * @param {string} iso
 */
export function countdown(iso) {
  const element = el("time", { class: "countdown", role: "timer", datetime: iso });
  draw(element);
  timer ??= setInterval(tick, 1000);
  return element;
}

function tick() {
  const shown = document.querySelectorAll("time.countdown");
  shown.forEach(draw);
  if (shown.length > 0) return;
  clearInterval(timer);
  timer = undefined;
}

/** @param {Element} element */
function draw(element) {
  const left = Date.parse(element.getAttribute("datetime") ?? "") - Date.now();
  element.textContent = left > 0 ? `${span(left)} left` : "Expired";
  element.classList.toggle("soon", left < SOON_MS);
}
