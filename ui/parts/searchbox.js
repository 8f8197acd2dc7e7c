import { debounce } from "../lib/debounce.js";
import { el } from "../lib/dom.js";
import { textInput } from "./field.js";
import { glyph } from "./glyph.js";

/**
 * A view's search box. Escape empties it, and "/" goes to it while it is showing.
 * @param {string} label
 * @param {number} longest
 * @param {() => void} onChange
 */
export function searchBox(label, longest, onChange) {
  const input = textInput({
    "aria-label": label,
    placeholder: "Search",
    maxlength: String(longest),
    "aria-keyshortcuts": "/",
  });
  input.oninput = debounce(onChange);
  input.onkeydown = ({ key }) => {
    if (key !== "Escape") return;
    input.value = "";
    onChange();
  };
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement || input.closest("[hidden]")) return;
    event.preventDefault();
    input.focus();
    input.select();
  });
  return { input, element: el("div", { class: "search", role: "search" }, glyph("search"), input) };
}
