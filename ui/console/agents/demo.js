import { el } from "../../lib/dom.js";
import * as host from "../../lib/host.js";
import { patch } from "../../lib/patch.js";
import { action } from "../../parts/action.js";
import { code } from "../../parts/facts.js";
import { callout } from "../../parts/mark.js";
import { Notice } from "../../parts/notice.js";
import { section } from "../page.js";

export function demoSection() {
  const notice = new Notice();
  const result = el("div", { role: "status" });

  async function run() {
    patch(result, callout("accent", "clock", "The demo is running. Answer it in the approval window."));
    try {
      const transcript = await host.demo();
      patch(result, el("pre", { class: "transcript", tabindex: "0", "aria-label": "Demo transcript" }, transcript));
      notice.tell("The demo is over. Its receipts are in Activity.");
    } catch (fault) {
      patch(result);
      throw fault;
    }
  }

  const about = el(
    "span",
    {},
    "Watch a scripted agent go from request to receipt. On a terminal it is ",
    code("melra demo"),
    ".",
  );
  return section(
    "Demo",
    about,
    el("div", {}, action(notice, "Run the demo", run, { shape: "play" })),
    notice.element,
    result,
  );
}
