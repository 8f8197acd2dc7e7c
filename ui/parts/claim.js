import { el } from "../lib/dom.js";

/**
 * What the agent says of itself, set apart from what the host established.
 * @param {{goal?: string | null, principal?: string | null}} claims
 */
export function claim({ goal, principal }) {
  if (!goal && !principal) return null;
  return el(
    "figure",
    "claim",
    el("figcaption", {}, "The agent’s own words, not checked"),
    el(
      "blockquote",
      {},
      goal && el("q", {}, goal),
      principal && el("p", "muted", "Says it acts as ", el("code", {}, principal)),
    ),
  );
}
