// Activity: which tasks are loaded, and which one is selected.

import { el } from "../../lib/dom.js";
import * as host from "../../lib/host.js";
import { patch } from "../../lib/patch.js";
import { emptyState } from "../../parts/empty.js";
import { chainCheck } from "./chain.js";
import { DetailPane } from "./detail.js";
import { TaskList } from "./list.js";

/** @import { Row } from "../../lib/types.js" */
/** @import { View } from "../navigation.js" */

const PAGE = 100;

/**
 * @param {() => void} refresh
 * @returns {View}
 */
export function activityView(refresh) {
  let pages = 1;
  /** @type {string | undefined} Until the person picks a task, the newest is selected. */
  let picked;

  const list = new TaskList(pick, () => {
    pages += 1;
    refresh();
  });
  const detail = new DetailPane(pick);
  const chain = chainCheck();
  const split = el("div", { class: "split", hidden: true }, list.element, detail.element);
  const blank = el("div", { class: "scroll", hidden: true });
  const bar = el("header", "bar", el("h1", {}, "Activity"), chain.indicator);

  // Reaching into a task picks it, so that a newer one does not take its place mid-read.
  for (const type of ["pointerdown", "focusin", "wheel"]) {
    detail.element.addEventListener(type, () => (picked ??= detail.taskId), { passive: true });
  }

  /** @param {string} taskId */
  function pick(taskId) {
    picked = taskId;
    list.select(taskId);
    detail.load(taskId);
  }

  async function load() {
    const rows = await newest(pages);
    const selected = picked ?? rows[0]?.taskId;
    split.hidden = !selected;
    blank.hidden = Boolean(selected);
    patch(blank, !selected && nothingYet());
    list.show(rows, selected, rows.length === pages * PAGE);
    if (selected) await detail.load(selected);
  }

  const element = el("section", { class: "view", "aria-label": "Activity" }, bar, chain.report, split, blank);
  return { name: "Activity", shape: "pulse", element, load };
}

/**
 * Every page is read afresh, since an old task can still change.
 * @param {number} pages
 */
async function newest(pages) {
  /** @type {Row[]} */
  const rows = [];
  for (let page = 0; page < pages && rows.length === page * PAGE; page += 1) {
    rows.push(...(await host.activity(PAGE, rows.at(-1)?.seq)));
  }
  return rows;
}

function nothingYet() {
  return emptyState(
    "gate",
    "No agent has asked for anything yet",
    el("p", {}, "Run ", el("code", {}, "melra demo"), " to watch an effect go from request to receipt."),
    el("p", {}, "Run ", el("code", {}, "melra init"), " to get the config that connects your client."),
  );
}
