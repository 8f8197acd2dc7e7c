// What stands beside the graph: the selected node, and where the run came from.

import { el } from "../../lib/dom.js";
import { count, fullTime } from "../../lib/format.js";
import { command } from "../../parts/action.js";
import { claim } from "../../parts/claim.js";
import { code, factList } from "../../parts/facts.js";
import { badge, callout } from "../../parts/mark.js";
import { taskLink } from "../activity/link.js";
import { STRENGTH, statusMark } from "../activity/words.js";
import { ASK, STATUS, TYPE } from "./words.js";

/** @import { RunDetail, RunNode } from "../../lib/types.js" */
/** @import { Notice } from "../../parts/notice.js" */

/**
 * @param {RunNode} node
 * @param {{notice: Notice, ask: () => Promise<void>, openTask: (taskId: string) => void}} commands
 */
export function nodeSection(node, { notice, ask, openTask }) {
  const { id, type, status, summary, dependsOn, compensates, iterations, prompt, error, tasks } = node;
  const label = ASK[status];
  return el(
    "section",
    { class: "chosen", "aria-label": "Selected node", "data-key": id },
    el(
      "div",
      "marks",
      badge(STATUS[status]),
      el("div", "actions", label && command(notice, label, ask, { look: "primary", key: "ask" })),
    ),
    el("h3", {}, id),
    summary && el("p", {}, code(summary)),
    error && callout(status === "recovery_required" ? "warn" : "bad", STATUS[status].shape, code(error)),
    factList([
      ["Type", TYPE[type]],
      ["Question", prompt && el("q", "passage", prompt)],
      ["Answer", answer(node)],
      ["Iterations", iterations?.toLocaleString()],
      ["After", dependsOn.length > 0 && el("span", "passage", dependsOn.join(", "))],
      ["Undoes", compensates],
    ]),
    tasks.length > 0 && el("h4", "muted", count(tasks.length, "task")),
    tasks.length > 0 && el("ul", "links", ...tasks.map((task) => taskLink(task, statusMark(task), openTask))),
  );
}

/** @param {RunNode} node */
function answer({ input, inputStrength }) {
  if (typeof input !== "string") return null;
  return el("div", {}, el("q", "passage", input), inputStrength && el("p", "muted", STRENGTH[inputStrength]));
}

/** @param {RunDetail} detail */
export function runSection({ row: { runId, client, workspace, createdAt, updatedAt }, description }) {
  return el(
    "section",
    { class: "origin", "data-key": "run" },
    el("h3", {}, "Run"),
    claim({ goal: description }),
    factList([
      ["Asked by", el("bdi", {}, client)],
      ["Workspace", code(workspace)],
      ["Planned", fullTime(createdAt)],
      ["Updated", fullTime(updatedAt)],
      ["Run id", code(runId)],
    ]),
  );
}
