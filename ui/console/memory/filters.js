import { debounce } from "../../lib/debounce.js";
import { el } from "../../lib/dom.js";
import { checkbox, select, setOptions, textInput } from "../../parts/field.js";
import { glyph } from "../../parts/glyph.js";

/** @import { MemoryFilter, Shelf } from "../../lib/memory-types.js" */

/** Which scope of which workspace is shown, and what is looked for in it. */
export class Filters {
  #text = textInput({
    "aria-label": "Search memory",
    placeholder: "Search",
    maxlength: "1000",
    "aria-keyshortcuts": "/",
  });
  #workspace = select([], { "aria-label": "Workspace", class: "workspace" });
  #scope = select([], { "aria-label": "Scope" });
  #hidden = checkbox("Show superseded and expired");
  /** @type {Shelf[]} */
  #shelves = [];

  search = el("div", { class: "search", role: "search", hidden: true }, glyph("search"), this.#text);
  element = el(
    "div",
    { class: "overview filters", role: "group", "aria-label": "Filters", hidden: true },
    this.#workspace,
    this.#scope,
    this.#hidden.element,
  );

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.element.onchange = () => {
      this.#offerScopes();
      onChange();
    };
    this.#text.oninput = debounce(onChange);
    this.#text.onkeydown = ({ key }) => {
      if (key !== "Escape") return;
      this.#text.value = "";
      onChange();
    };
  }

  get shelf() {
    return this.#shelves.find(({ shelf }) => String(shelf) === this.#scope.value);
  }

  /** @returns {MemoryFilter | undefined} Nothing, if nothing is remembered. */
  get value() {
    const text = this.#text.value.trim() || undefined;
    return this.shelf && { shelf: this.shelf.shelf, text, hidden: this.#hidden.input.checked };
  }

  /** @param {Shelf[]} shelves */
  offer(shelves) {
    this.#shelves = shelves;
    this.search.hidden = this.element.hidden = shelves.length === 0;
    const workspaces = [...new Set(shelves.map(({ workspace }) => workspace))];
    setOptions(
      this.#workspace,
      workspaces.map((path) => [path, path]),
    );
    this.#offerScopes();
  }

  focusSearch() {
    this.#text.focus();
    this.#text.select();
  }

  #offerScopes() {
    const here = this.#shelves.filter(({ workspace }) => workspace === this.#workspace.value);
    const chosen = this.shelf;
    setOptions(
      this.#scope,
      here.map(({ shelf, scope, records }) => [String(shelf), `Scope: ${scope} (${records.toLocaleString()})`]),
    );
    if (chosen && here.includes(chosen)) return;
    // Agents write to the `workspace` scope unless they say otherwise.
    const usual = here.find(({ scope }) => scope === "workspace");
    if (usual) this.#scope.value = String(usual.shelf);
  }
}
