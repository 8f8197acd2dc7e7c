// Checks the journal's hash chain on request. It reads the whole store, so it never runs unasked.

import { el } from "../../lib/dom.js";
import { briefTime, count } from "../../lib/format.js";
import * as host from "../../lib/host.js";
import { patch } from "../../lib/patch.js";
import { action } from "../../parts/action.js";
import { badge, callout } from "../../parts/mark.js";
import { Notice } from "../../parts/notice.js";

/** @import { Chain } from "../../lib/types.js" */

export function chainCheck() {
  const notice = new Notice();
  const problems = el("div", { class: "notice", role: "alert" });
  const result = el("p", { role: "status" }, unchecked());

  async function verify() {
    patch(result, badge({ word: "Checking…", shape: "clock", tone: "quiet" }));
    patch(problems);
    try {
      const chain = await host.verifyChain();
      patch(result, ...verdict(chain));
      patch(problems, !chain.valid && problemList(chain));
    } catch (fault) {
      patch(result, unchecked());
      throw fault;
    }
  }

  return {
    indicator: el("div", "chain", result, action(notice, "Verify", verify, { look: "small" })),
    report: el("div", {}, notice.element, problems),
  };
}

function unchecked() {
  return badge({ word: "Chain not checked", shape: "link", tone: "quiet" });
}

/** @param {Chain} chain */
function verdict({ valid, entries, receipts }) {
  const now = briefTime(new Date().toISOString());
  return [
    el("span", "muted", `${count(entries, "entry", "entries")}, ${count(receipts, "receipt")} at ${now}`),
    valid
      ? badge({ word: "Chain intact", shape: "check", tone: "good" })
      : badge({ word: "Chain broken", shape: "octagon", tone: "alarm" }),
  ];
}

/** @param {Chain} chain */
function problemList({ problems }) {
  return callout(
    "bad",
    "octagon",
    el("strong", {}, "The record does not match its signed chain."),
    el("ul", {}, ...problems.map((problem) => el("li", {}, problem))),
  );
}
