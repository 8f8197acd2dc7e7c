import { el } from "../lib/dom.js";

/**
 * A screenshot, fitted to the page until the person asks for its full size.
 * @param {string} url
 */
export function screenshot(url) {
  if (!url.startsWith("data:image/")) return null;
  const zoom = el("button", { type: "button", class: "small", "aria-pressed": "false" }, "Full size");
  zoom.onclick = (event) => {
    const button = /** @type {HTMLElement} */ (event.currentTarget);
    button.setAttribute("aria-pressed", String(button.getAttribute("aria-pressed") === "false"));
  };
  return el(
    "figure",
    { class: "screenshot", "data-key": "screenshot" },
    el("figcaption", "muted", "Screenshot", zoom),
    el("div", { tabindex: "0" }, el("img", { src: url, alt: "Screenshot of what the effect acts on" })),
  );
}
