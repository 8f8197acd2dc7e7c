import { byId, el } from "../lib/dom.js";
import * as host from "../lib/host.js";
import { patch } from "../lib/patch.js";
import { action } from "../parts/action.js";
import { notice } from "./reply.js";

const bar = byId("queue", HTMLElement);

/**
 * @param {number} index
 * @param {number} total
 * @param {(by: number) => void} step
 */
export function showQueue(index, total, step) {
  if (total < 2) return patch(bar);
  /** @type {(label: string, by: number) => HTMLElement} */
  const stepper = (label, by) => action(notice, label, async () => step(by), { look: "small" });
  patch(
    bar,
    el("strong", { role: "status" }, `${index + 1} of ${total}`),
    stepper("Previous", -1),
    stepper("Next", 1),
    action(notice, "Deny all", host.denyAll, { look: "small last" }),
  );
}
