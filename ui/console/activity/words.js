// The record's codes in a person's words.

/** @import { Decision, Effect, Evidence, Outcome, Row, TaskStatus } from "../../lib/types.js" */
/** @import { Mark } from "../../parts/mark.js" */

/** @type {Record<TaskStatus, Mark>} */
export const STATUS = {
  planned: { word: "Planned", shape: "ring", tone: "quiet" },
  awaiting_approval: { word: "Awaiting approval", shape: "clock", tone: "accent" },
  policy_blocked: { word: "Blocked", shape: "barred", tone: "bad" },
  running: { word: "Running", shape: "play", tone: "accent" },
  verifying: { word: "Verifying", shape: "pulse", tone: "accent" },
  verified_success: { word: "Verified", shape: "check", tone: "good" },
  partial: { word: "Partial", shape: "triangle", tone: "warn" },
  failed: { word: "Failed", shape: "cross", tone: "bad" },
  cancelled: { word: "Cancelled", shape: "dash", tone: "quiet" },
  budget_exhausted: { word: "Out of budget", shape: "octagon", tone: "bad" },
  recovery_required: { word: "Outcome unknown", shape: "question", tone: "warn" },
};

/**
 * @param {Row} row
 * @returns {Mark}
 */
export function statusMark({ status, expired }) {
  return expired ? { word: "Expired", shape: "dash", tone: "quiet" } : STATUS[status];
}

/** @type {[Outcome, Mark][]} In the chart's order, from the bottom. */
export const OUTCOMES = [
  ["verified", STATUS.verified_success],
  ["waiting", { word: "Waiting", shape: "clock", tone: "accent" }],
  ["cancelled", STATUS.cancelled],
  ["blocked", STATUS.policy_blocked],
  ["failed", STATUS.failed],
  ["unknown", { ...STATUS.recovery_required, word: "Unknown" }],
];

/** @type {Record<Effect, string>} */
export const EFFECT = { read: "Reads", mutate: "Changes", destructive: "Destroys" };

/** @type {Record<Decision["outcome"], string>} */
export const DECISION = { allow: "Allow", deny: "Deny", confirm: "Needs approval" };

/** @type {Record<Evidence["strength"], string>} */
export const STRENGTH = {
  observed: "Observed: re-read independently",
  reported: "Reported: the adapter’s word",
  claimed: "Claimed: an agent’s word",
  attested: "Attested: a person’s word",
};

/** The record keeps nothing readable of a memory, only its scope and id. */
const MEMORY = new Map([
  ["memory.put", "Save a memory"],
  ["memory.search", "Search memory"],
  ["memory.list", "List memories"],
  ["memory.delete", "Delete a memory"],
  ["memory.clear", "Clear memory"],
]);

/** @param {Row} row */
export function subject({ capability, target }) {
  return MEMORY.get(capability) ?? (target || capability);
}

const CHANNEL = new Map([
  ["desktop", "You, in the approval window"],
  ["terminal", "You, on a terminal"],
  ["client", "The client itself, as its policy lets it"],
  ["allowance", "A standing allowance"],
  ["contract", "A work contract"],
  ["unhinged", "Nobody: unhinged mode was on"],
]);

/** @param {string} channel Such as "desktop" or "allowance:<id>". */
export function approver(channel) {
  const [kind = "", ...id] = channel.split(":");
  const words = CHANNEL.get(kind);
  if (!words) return channel;
  return id.length > 0 ? `${words} (${id.join(":")})` : words;
}
