import { el } from "../lib/dom.js";
import { patch } from "../lib/patch.js";
import { callout } from "./mark.js";

/** A place where a failure shows, next to what failed. */
export class Notice {
  element = el("div", { class: "notice", role: "alert" });

  /** @param {unknown} fault A Fault, or the bare string that the bridge itself rejects with. */
  show(fault) {
    const message = fault instanceof Object && "message" in fault ? fault.message : fault;
    patch(this.element, callout("bad", "cross", String(message)));
  }

  clear() {
    patch(this.element);
  }
}
