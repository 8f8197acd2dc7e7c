import { el } from "../../lib/dom.js";
import * as host from "../../lib/host.js";
import { patch } from "../../lib/patch.js";
import { action } from "../../parts/action.js";
import { RISK, badge } from "../../parts/mark.js";
import { Notice } from "../../parts/notice.js";
import { titleSize } from "../../parts/title.js";
import { record } from "./record.js";
import { statusMark } from "./words.js";

/** @import { TaskDetail } from "../../lib/types.js" */

const CANCELLABLE = new Set(["planned", "awaiting_approval", "running"]);

/** The selected task, and what can be done about it. */
export class DetailPane {
  #head = el("header");
  #loading = new Notice();
  #commands = new Notice();
  #body = el("div", "record");
  element = el(
    "article",
    { class: "detail", tabindex: "0", "aria-label": "Selected task" },
    this.#head,
    this.#loading.element,
    this.#commands.element,
    this.#body,
  );

  /** @type {string | undefined} The task on screen. */
  taskId;
  #latest = 0;
  #drawn = "";
  #onPick;

  /** @param {(taskId: string) => void} onPick */
  constructor(onPick) {
    this.#onPick = onPick;
  }

  /** @param {string} taskId */
  async load(taskId) {
    const turn = ++this.#latest;
    try {
      const detail = await host.taskDetail(taskId);
      if (turn !== this.#latest) return;
      this.#turnTo(taskId);
      this.#loading.clear();
      this.#draw(detail);
    } catch (fault) {
      if (turn !== this.#latest) return;
      this.#turnTo(taskId);
      this.#loading.show(fault);
    }
  }

  /** @param {string} taskId */
  #turnTo(taskId) {
    if (taskId === this.taskId) return;
    this.taskId = taskId;
    this.#drawn = "";
    this.#commands.clear();
    patch(this.#head);
    patch(this.#body);
    this.element.scrollTop = 0;
  }

  /** @param {TaskDetail} detail */
  #draw(detail) {
    // Most changes concern other tasks, and a long diff is costly to rebuild.
    const json = JSON.stringify(detail);
    if (json === this.#drawn) return;
    this.#drawn = json;

    const { row, title, decision } = detail;
    const marks = el("div", "marks", badge(statusMark(row)), badge(RISK[decision.risk]), this.#actions(detail));
    patch(this.#head, marks, el("h2", { class: titleSize(title) }, title));
    patch(this.#body, ...record(detail));
  }

  /** @param {TaskDetail} detail */
  #actions({ row: { taskId, status }, undo }) {
    const notice = this.#commands;
    const undoAndPick = async () => this.#onPick(await host.undoTask(taskId));
    return el(
      "div",
      "actions",
      CANCELLABLE.has(status) && action(notice, "Cancel", () => host.cancelTask(taskId)),
      undo.state === "available" && action(notice, "Undo", undoAndPick, { shape: "undo" }),
      status === "recovery_required" && action(notice, "Settle…", () => host.resolveTask(taskId), { look: "primary" }),
    );
  }
}
