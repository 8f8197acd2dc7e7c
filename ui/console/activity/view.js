// Activity: every task, and the record of the selected one.

import { el } from "../../lib/dom.js";
import * as host from "../../lib/host.js";
import { emptyState } from "../../parts/empty.js";
import { browser } from "../browser/browser.js";
import { chainCheck } from "./chain.js";
import { taskPane } from "./detail.js";
import { statusMark } from "./words.js";

/** @import { Row } from "../../lib/types.js" */
/** @import { Entry } from "../browser/list.js" */
/** @import { View } from "../navigation.js" */

/**
 * @param {() => void} refresh
 * @returns {View & {open(taskId: string): void}}
 */
export function activityView(refresh) {
  const pane = taskPane((taskId) => pick(taskId));
  const { elements, load, pick, open } = browser({
    label: "Tasks",
    page: host.activity,
    entry,
    pane,
    nothingYet,
    refresh,
  });
  const chain = chainCheck();
  const bar = el("header", "bar", el("h1", {}, "Activity"), chain.indicator);
  const element = el("section", { class: "view", "aria-label": "Activity" }, bar, chain.report, ...elements);
  return { name: "Activity", shape: "pulse", element, load, open };
}

/**
 * @param {Row} row
 * @returns {Entry}
 */
function entry(row) {
  const { taskId, capability, target, client, createdAt } = row;
  return { id: taskId, title: target || capability, mark: statusMark(row), about: capability, client, createdAt };
}

function nothingYet() {
  return emptyState(
    "gate",
    "No agent has asked for anything yet",
    el("p", {}, "Run ", el("code", {}, "melra demo"), " to watch an effect go from request to receipt."),
    el("p", {}, "Run ", el("code", {}, "melra init"), " to get the config that connects your client."),
  );
}
