// What stands beside the graph: the selected node, the events, and where the run came from.

import { el } from "../../lib/dom.js";
import { count, fullTime, timeOfDay } from "../../lib/format.js";
import { command } from "../../parts/action.js";
import { claim } from "../../parts/claim.js";
import { code, factList } from "../../parts/facts.js";
import { glyph } from "../../parts/glyph.js";
import { badge, callout } from "../../parts/mark.js";
import { STRENGTH, statusMark } from "../activity/words.js";
import { ASK, STATUS, TYPE } from "./words.js";

/** @import { Row, RunDetail, RunEvent, RunNode } from "../../lib/types.js" */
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
    tasks.length > 0 && el("ul", "links", ...tasks.map((task) => taskLink(task, openTask))),
  );
}

/** @param {RunNode} node */
function answer({ input, inputStrength }) {
  if (typeof input !== "string") return null;
  return el("div", {}, el("q", "passage", input), inputStrength && el("p", "muted", STRENGTH[inputStrength]));
}

/**
 * @param {Row} row
 * @param {(taskId: string) => void} openTask
 */
function taskLink(row, openTask) {
  const { taskId, capability, target } = row;
  const { word, shape, tone } = statusMark(row);
  const link = el(
    "button",
    { type: "button", role: "link", title: `Open in Activity: ${target || capability}` },
    el("span", tone, glyph(shape)),
    el("span", "target", target || capability),
    el("span", "about muted", el("span", tone, word), ` · ${capability}`),
  );
  link.onclick = () => openTask(taskId);
  return el("li", { "data-key": taskId }, link);
}

/** @param {RunEvent[]} events */
export function eventSection(events) {
  const earlier = (events[0]?.sequence ?? 1) - 1;
  return el(
    "section",
    { "data-key": "events" },
    el("h3", {}, "Events"),
    earlier > 0 && el("p", "muted", `${count(earlier, "earlier event is", "earlier events are")} not shown here.`),
    el("ul", "events", ...events.map(eventItem)),
  );
}

/** @param {RunEvent} event */
function eventItem({ sequence, type, occurredAt, summary }) {
  return el(
    "li",
    { "data-key": String(sequence), title: `${sequence} · ${type} · ${fullTime(occurredAt)}` },
    el("time", { class: "muted", datetime: occurredAt }, timeOfDay(occurredAt)),
    el("bdi", {}, summary || type),
  );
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
