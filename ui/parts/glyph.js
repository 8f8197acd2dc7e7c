// Small line drawings, so that no status rests on colour or on a font's symbols.

import { svg } from "../lib/dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z";

const PATHS = {
  ring: RING,
  check: `${RING}M5.3 8.2l1.9 1.9 3.5-4`,
  cross: `${RING}M5.8 5.8l4.4 4.4m0-4.4-4.4 4.4`,
  dash: `${RING}M5.3 8h5.4`,
  barred: `${RING}M3.7 12.3l8.6-8.6`,
  clock: `${RING}M8 4.8V8l2.2 1.4`,
  question: `${RING}M6.2 6.4a1.8 1.8 0 1 1 2.7 1.6c-.6.3-.9.6-.9 1M8 11.3v.1`,
  speech: "M2 3h12v8H7.5l-3 2.8V11H2z",
  play: "M4.5 2.8v10.4L13 8z",
  pause: "M5.5 3v10m5-10v10",
  stop: "M3.5 3.5h9v9h-9z",
  skip: "M3.5 4l4 4-4 4m5-8 4 4-4 4",
  diamond: "M8 1.8 14.2 8 8 14.2 1.8 8z",
  triangle: "M8 2l6.5 11.5h-13zM8 6.5v3m0 1.9v.1",
  octagon: "M5.4 1.8h5.2l3.6 3.6v5.2l-3.6 3.6H5.4l-3.6-3.6V5.4zM8 4.8v3.8m0 2.4v.1",
  undo: "M5.5 3 2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H6.5",
  link: "M6.5 9.5l3-3M7 4.5l1.3-1.3a3.2 3.2 0 0 1 4.5 4.5L11.5 9M9 11.5l-1.3 1.3a3.2 3.2 0 0 1-4.5-4.5L4.5 7",
  pulse: "M1.5 8h3l2-5 3 10 2-5h3",
  graph: "M6 1.8h4v4H6zM1.8 10.2h4v4h-4zM10.2 10.2h4v4h-4zM8 5.8V8m-4.2 2.2V8h8.4v2.2",
  board: "M2 2.5h12v11H2zM5 5.2v5.6m3-5.6V8m3-2.8v4.2",
  back: "M10 3 5 8l5 5",
  note: "M3.5 1.8h9v12.4h-9zM6 5h4M6 8h4m-4 3h2",
  power: "M8 2v6M4.7 4.2a5.3 5.3 0 1 0 6.6 0",
  key: "M7.6 8.4 14 2m-2.2 2.2 2 2M5.2 7.4a3.4 3.4 0 1 0 0 6.8 3.4 3.4 0 0 0 0-6.8z",
  plug: "M6 1.8V5m4-3.2V5M3.8 5h8.4v2.5a4.2 4.2 0 0 1-8.4 0zM8 11.7v2.6",
  shield: "M8 1.8l5.2 1.9v4c0 3.1-2.1 5.4-5.2 6.5-3.1-1.1-5.2-3.4-5.2-6.5v-4z",
  sliders: "M2 4.5h7m3 0h2M2 11.5h2m3 0h7M9 2.8h3v3.4H9zM4 9.8h3v3.4H4z",
  search: "M7 2.2a4.8 4.8 0 1 0 0 9.6 4.8 4.8 0 0 0 0-9.6zM10.5 10.5 14 14",
  export: "M8 2v8M5 7l3 3 3-3M2.5 11v2.5h11V11",
  lock: "M3.5 7h9v7h-9zM5.5 7V4.5a2.5 2.5 0 0 1 5 0V7",
  plus: "M8 3v10M3 8h10",
  gate: "M3 14V7a5 5 0 0 1 10 0v7M8 7.5l2 2-2 2-2-2z",
};

/** @typedef {keyof typeof PATHS} Glyph */

/** @param {Glyph} name */
export function glyph(name) {
  return svg("svg", { class: "glyph", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
