import { el } from "../../lib/dom.js";
import * as host from "../../lib/host.js";
import { patch } from "../../lib/patch.js";
import { action } from "../../parts/action.js";
import { RISK, badge } from "../../parts/mark.js";
import { titleSize } from "../../parts/title.js";
import { DetailPane } from "../browser/pane.js";
import { record } from "./record.js";
import { statusMark } from "./words.js";

/** @import { TaskDetail } from "../../lib/types.js" */

const CANCELLABLE = new Set(["planned", "awaiting_approval", "running"]);

/**
 * The selected task, and what can be done about it.
 * @param {(taskId: string) => void} onPick
 */
export function taskPane(onPick) {
  /** @type {DetailPane<TaskDetail>} */
  const pane = new DetailPane("Selected task", host.taskDetail, () => draw);

  /** @param {TaskDetail} detail */
  function draw(detail) {
    const { row, title, decision } = detail;
    const marks = el("div", "marks", badge(statusMark(row)), badge(RISK[decision.risk]), actions(detail));
    patch(pane.head, marks, el("h2", { class: titleSize(title) }, title));
    patch(pane.body, el("div", "record", ...record(detail)));
  }

  /** @param {TaskDetail} detail */
  function actions({ row: { taskId, status }, undo }) {
    const { notice } = pane;
    const undoAndPick = async () => onPick(await host.undoTask(taskId));
    return el(
      "div",
      "actions",
      CANCELLABLE.has(status) && action(notice, "Cancel", () => host.cancelTask(taskId)),
      undo.state === "available" && action(notice, "Undo", undoAndPick, { shape: "undo" }),
      status === "recovery_required" && action(notice, "Settle…", () => host.resolveTask(taskId), { look: "primary" }),
    );
  }

  return pane;
}
