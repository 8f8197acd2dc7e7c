// A list beside its selected entry: which pages are loaded, and which entry is selected.

import { el, onReach } from "../../lib/dom.js";
import { patch } from "../../lib/patch.js";
import { EntryList } from "./list.js";

/** @import { Entry } from "./list.js" */
/** @import { DetailPane } from "./pane.js" */

const PAGE = 100;

/**
 * @template {{seq: number}} Row
 * @template Detail
 * @param {object} source
 * @param {string} source.label
 * @param {(limit: number, before?: number) => Promise<Row[]>} source.page
 * @param {(row: Row) => Entry} source.entry
 * @param {DetailPane<Detail>} source.pane
 * @param {() => HTMLElement} source.nothingYet
 * @param {() => void} source.refresh
 */
export function browser({ label, page, entry, pane, nothingYet, refresh }) {
  let pages = 1;
  /** @type {Entry[]} */
  let entries = [];
  /** @type {string | undefined} Until the person picks an entry, the newest is selected. */
  let picked;
  /** An entry opened from elsewhere may be newer than the list, so the next load scrolls to it. */
  let seeking = false;

  const list = new EntryList(label, pick, () => {
    pages += 1;
    refresh();
  });
  const split = el("div", { class: "split", hidden: true }, list.element, pane.element);
  const blank = el("div", { class: "scroll", hidden: true });

  // Reaching into an entry picks it, so that a newer one does not take its place mid-read.
  onReach(pane.element, () => (picked ??= pane.id));

  /** @param {string} id */
  function pick(id) {
    picked = id;
    list.select(id);
    loadPane(id);
  }

  /** @param {string} id An entry that need not be on a loaded page. */
  function open(id) {
    seeking = true;
    split.hidden = false;
    blank.hidden = true;
    pick(id);
    pane.element.focus();
  }

  /** @param {string} id */
  function loadPane(id) {
    return pane.load(id, entries.find((entry) => entry.id === id)?.alarm);
  }

  async function load() {
    entries = (await newest()).map(entry);
    const selected = picked ?? entries[0]?.id;
    split.hidden = !selected;
    blank.hidden = Boolean(selected);
    patch(blank, !selected && nothingYet());
    list.show(entries, selected, entries.length === pages * PAGE);
    if (!selected) return;
    if (seeking) list.select(selected);
    seeking = false;
    await loadPane(selected);
  }

  /** Every page is read afresh, since an old entry can still change. */
  async function newest() {
    /** @type {Row[]} */
    const rows = [];
    for (let loaded = 0; loaded < pages && rows.length === loaded * PAGE; loaded += 1) {
      rows.push(...(await page(PAGE, rows.at(-1)?.seq)));
    }
    return rows;
  }

  return { elements: [split, blank], load, pick, open };
}
