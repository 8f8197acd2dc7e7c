import { el } from "../../lib/dom.js";
import { glyph } from "../../parts/glyph.js";
import { asList } from "./controls.js";
import { placeOf } from "./draft.js";
import { policyField } from "./field.js";

/** @import { Path } from "./draft.js" */
/** @import { Editing } from "./field.js" */
/** @import { Field, Rows } from "./schema.js" */

/**
 * A list of objects, each a card of fields.
 * @param {Rows} spec
 * @param {Editing} editing
 */
export function policyRows({ key, noun, fields, blank, variant }, editing) {
  const { draft, set } = editing;
  const all = () => asList(draft.get([key]));
  const list = el("div", "stack");
  const add = el("button", { type: "button" }, glyph("plus"), `Add ${noun.toLowerCase()}`);

  /** @param {unknown[]} rows */
  function replace(rows) {
    set([key], rows.length > 0 ? rows : undefined);
    draw();
  }

  function draw() {
    list.replaceChildren(...all().map((_, index) => card(index)));
  }

  function freshId() {
    const taken = new Set(all().map((_, index) => draft.get([key, index, "id"])));
    for (let n = taken.size + 1; ; n += 1) {
      const id = `${noun.toLowerCase()}-${n}`;
      if (!taken.has(id)) return id;
    }
  }

  /** @param {number} index */
  function card(index) {
    const row = { path: [key, index], name: `${noun} ${index + 1}` };
    const label = `Remove ${row.name.toLowerCase()}`;
    const remove = el("button", { type: "button", class: "small plain", "aria-label": label }, "Remove");
    remove.onclick = () => {
      replace(all().filter((_, other) => other !== index));
      add.focus();
    };
    return el(
      "div",
      { class: "card", role: "group", "aria-label": row.name, "data-place": placeOf(row.path) },
      el("header", {}, el("h3", {}, row.name), remove),
      el("div", "grid", ...fields.map((spec) => policyField(spec, editing, row)), ...variantFields(row)),
    );
  }

  /**
   * The choice of a kind, and the fields of the kind chosen.
   * @param {{path: Path, name: string}} row
   */
  function variantFields(row) {
    if (!variant) return [];
    const { label, kinds } = variant;
    const path = [...row.path, variant.key];
    const rest = el("div", "contents");
    function drawRest() {
      const chosen = kinds[String(draft.get([...path, "type"]))]?.fields ?? [];
      rest.replaceChildren(...chosen.map((spec) => policyField(spec, editing, row)));
    }
    /** @type {Editing["set"]} Another kind has other keys, so the whole object goes. */
    function setKind(_, type) {
      set(path, { type, ...kinds[String(type)]?.blank });
      drawRest();
    }
    /** @type {Field["options"]} */
    const options = Object.entries(kinds).map(([type, kind]) => [type, kind.label]);
    /** @type {Field} */
    const spec = { key: `${variant.key}.type`, label, type: "one", options, required: true };
    drawRest();
    return [policyField(spec, { ...editing, set: setKind }, row), rest];
  }

  add.onclick = () => {
    replace([...all(), { id: freshId(), ...blank() }]);
    list.lastElementChild?.querySelector("input")?.focus();
  };
  draw();
  return el("div", { class: "stack", "data-place": key }, list, el("div", {}, add));
}
