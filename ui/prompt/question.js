// Shows what is asked: who, how risky, and what exactly changes.

import { byId, el, nodes } from "../lib/dom.js";
import { claim } from "../parts/claim.js";
import { countdown } from "../parts/countdown.js";
import { diffView } from "../parts/diff.js";
import { emptyState } from "../parts/empty.js";
import { code, factEntry, factList } from "../parts/facts.js";
import { RISK, badge, callout } from "../parts/mark.js";
import { screenshot } from "../parts/screenshot.js";
import { titleSize } from "../parts/title.js";
import { KINDS } from "./kinds.js";

/** @import { Question } from "../lib/types.js" */

const asker = byId("asker", HTMLElement);
const body = byId("question", HTMLElement);

/** @param {Question | undefined} question */
export function showQuestion(question) {
  asker.replaceChildren(...nodes(question ? summary(question) : []));
  body.replaceChildren(...nodes(question ? particulars(question) : [emptyState("check", "Nothing is waiting")]));
  body.scrollTop = 0;
}

/** @param {number} pages */
export function scrollQuestion(pages) {
  body.scrollTop += pages * body.clientHeight * 0.85;
}

/**
 * Stays in view, so that no length of text pushes the risk off the screen.
 * @param {Question} question
 */
function summary({ kind, client, risk, undoable, expiresAt }) {
  return [
    el("p", "who", el("bdi", {}, client), " ", KINDS[kind].asks),
    el(
      "p",
      "marks",
      kind !== "input" && badge(RISK[risk]),
      undoable === true && badge({ word: "Can be undone", shape: "undo", tone: "good" }),
      undoable === false && badge({ word: "Cannot be undone", shape: "barred", tone: "bad" }),
      countdown(expiresAt),
    ),
  ];
}

/** @param {Question} question */
function particulars(question) {
  const { kind, title, warnings, facts, workspace, diff, image, risk } = question;
  const tone = risk === "high" || risk === "critical" ? "bad" : "warn";
  return [
    el("h1", { id: "title", class: titleSize(title) }, title),
    ...warnings.map((warning) => callout(tone, "triangle", warning)),
    factList([...facts.map(factEntry), ["Workspace", kind !== "workspace" && code(workspace)]]),
    image && screenshot(image),
    claim(question),
    diff && diffView(diff),
  ];
}
