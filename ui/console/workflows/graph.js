import { el, svg } from "../../lib/dom.js";
import { patch } from "../../lib/patch.js";
import { glyph } from "../../parts/glyph.js";
import { NODE, corner, layout } from "./layout.js";
import { ASK, STATUS, TYPE } from "./words.js";

/** @import { RunNode } from "../../lib/types.js" */
/** @import { Cell, Edge } from "./layout.js" */

/** More edges than this cannot be told apart, and make scrolling stutter. */
const MAX_EDGES = 3000;

/** One run's nodes and edges. Its definition never changes, so it is laid out once. */
export class Graph {
  element = el("div", { class: "graph", role: "group", "aria-label": "Nodes. Arrow keys move between them." });

  #onPick;
  #layout = layout([]);
  /** The selected node's edges, drawn again over the rest. */
  #traced = svg("g", { class: "traced" });
  /** @type {Map<string, HTMLButtonElement>} */
  #buttons = new Map();
  #selected = "";

  /** @param {(nodeId: string) => void} onPick */
  constructor(onPick) {
    this.#onPick = onPick;
    this.element.onkeydown = (event) => this.#onKey(event);
  }

  /** @param {RunNode[]} nodes */
  show(nodes) {
    if (this.#buttons.size === 0) this.#build(nodes);
    for (const node of nodes) {
      const button = this.#buttons.get(node.id);
      if (button && button.dataset.status !== node.status) fill(button, node);
    }
  }

  /** @param {string} nodeId */
  select(nodeId) {
    const before = this.#buttons.get(this.#selected);
    before?.removeAttribute("aria-current");
    before?.setAttribute("tabindex", "-1");
    this.#selected = nodeId;

    // Only the selected node is a tab stop, so that Tab does not have hundreds to get past.
    const button = this.#buttons.get(nodeId);
    button?.setAttribute("aria-current", "true");
    button?.setAttribute("tabindex", "0");
    button?.scrollIntoView({ block: "nearest", inline: "nearest" });
    const touching = this.#layout.edges.filter(({ from, to }) => from.id === nodeId || to.id === nodeId);
    this.#traced.replaceChildren(...paths(touching));
  }

  /** @param {RunNode[]} nodes */
  #build(nodes) {
    this.#layout = layout(nodes);
    const { rows, edges, width, height } = this.#layout;
    for (const cell of rows.flat()) this.#buttons.set(cell.id, this.#button(cell));
    const dense = edges.length > MAX_EDGES;
    const frame = { class: "edges", width, height, "aria-hidden": "true" };
    const lines = svg("svg", frame, ...paths(dense ? [] : edges), this.#traced);
    this.element.replaceChildren(el("div", "canvas", lines, ...this.#buttons.values()));
    if (dense) this.element.prepend(el("p", "dense muted", "Only the selected node’s edges are drawn."));
  }

  /** @param {Cell} cell */
  #button(cell) {
    const button = el("button", { type: "button", tabindex: "-1", title: cell.id });
    const { x, y } = corner(cell);
    // The content security policy refuses a style attribute, but not the style object.
    Object.assign(button.style, {
      left: `${x}px`,
      top: `${y}px`,
      width: `${NODE.width}px`,
      height: `${NODE.height}px`,
    });
    button.onclick = () => this.#pick(cell.id);
    return button;
  }

  /** @param {string} nodeId */
  #pick(nodeId) {
    this.#onPick(nodeId);
    this.#buttons.get(nodeId)?.focus();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const cell = this.#layout.cells.get(this.#selected);
    const next = cell && neighbour(this.#layout.rows, cell, event.key);
    if (!next) return;
    event.preventDefault();
    this.#pick(next.id);
  }
}

/**
 * @param {HTMLButtonElement} button
 * @param {RunNode} node
 */
function fill(button, { id, type, status }) {
  const { word, shape, tone } = STATUS[status];
  button.dataset.status = status;
  button.className = `node ${tone}${ASK[status] ? " asking" : ""}`;
  button.setAttribute("aria-label", `${id}, ${TYPE[type]}, ${word}`);
  patch(button, el("span", "id", id), el("span", "muted", TYPE[type]), el("span", "state", glyph(shape), word));
}

/**
 * A path for each node's incoming edges of one kind: a dense graph has too many edges for
 * an element each, and a single path would be repainted whole at every scroll.
 * @param {Edge[]} edges
 */
function paths(edges) {
  /** @type {Map<string, {class: string, d: string}>} */
  const joined = new Map();
  for (const { to, dashed, path } of edges) {
    const kind = dashed ? "dashed" : "solid";
    const key = `${kind} ${to.id}`;
    joined.set(key, { class: kind, d: (joined.get(key)?.d ?? "") + path });
  }
  return [...joined.values()].map((attributes) => svg("path", attributes));
}

/**
 * Where `key` leads from `cell`, if it is a key that moves.
 * @param {Cell[][]} rows
 * @param {Cell} cell
 * @param {string} key
 */
function neighbour(rows, cell, key) {
  const distance = (/** @type {Cell} */ { column }) => Math.abs(column - cell.column);
  const nearest = (/** @type {Cell[] | undefined} */ row) =>
    row?.reduce((best, other) => (distance(other) < distance(best) ? other : best)) ?? cell;
  const row = rows[cell.row] ?? [];
  switch (key) {
    case "ArrowUp":
      return nearest(rows[cell.row - 1]);
    case "ArrowDown":
      return nearest(rows[cell.row + 1]);
    case "ArrowLeft":
      return row[row.indexOf(cell) - 1] ?? cell;
    case "ArrowRight":
      return row[row.indexOf(cell) + 1] ?? cell;
    case "Home":
      return rows[0]?.[0];
    case "End":
      return rows.at(-1)?.at(-1);
    default:
      return undefined;
  }
}
