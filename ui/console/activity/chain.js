// Checks the journal's hash chain on request. It reads the whole store, so it never runs unasked.

import { el } from "../../lib/dom.js";
import { briefTime, count } from "../../lib/format.js";
import * as host from "../../lib/host.js";
import { patch } from "../../lib/patch.js";
import { action } from "../../parts/action.js";
import { badge, callout } from "../../parts/mark.js";
import { Notice } from "../../parts/notice.js";

/** @import { Chain, Row } from "../../lib/types.js" */

/** @param {() => void} onChecked */
export function chainCheck(onChecked) {
  /** @type {{chain: Chain, at: string} | undefined} */
  let last;
  const notice = new Notice();
  const problems = el("div", { class: "notice", role: "alert" });
  const result = el("p", { role: "status" }, unchecked());

  async function verify() {
    patch(result, badge({ word: "Checking…", shape: "clock", tone: "quiet" }));
    patch(problems);
    try {
      const at = new Date().toISOString();
      const chain = await host.verifyChain();
      last = { chain, at };
      patch(result, ...verdict(chain, at));
      patch(problems, !chain.valid && problemList(chain));
    } catch (fault) {
      last = undefined;
      patch(result, unchecked());
      throw fault;
    } finally {
      onChecked();
    }
  }

  /**
   * What the last check says of a task.
   * @param {Row} row
   */
  function stateOf({ updatedAt }) {
    if (last && !last.chain.valid) return el("strong", "bad", `Broken when checked at ${briefTime(last.at)}`);
    if (!last || Date.parse(updatedAt) > Date.parse(last.at))
      return last ? "Recorded after the last check" : "Not checked yet";
    return el("span", "good", `Intact when checked at ${briefTime(last.at)}`);
  }

  return {
    stateOf,
    indicator: el("div", "chain", result, action(notice, "Verify", verify, { look: "small" })),
    report: el("div", {}, notice.element, problems),
  };
}

function unchecked() {
  return badge({ word: "Chain not checked", shape: "link", tone: "quiet" });
}

/**
 * @param {Chain} chain
 * @param {string} at
 */
function verdict({ valid, entries, receipts }, at) {
  return [
    el(
      "span",
      "tally muted",
      `${count(entries, "entry", "entries")}, ${count(receipts, "receipt")} at ${briefTime(at)}`,
    ),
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
