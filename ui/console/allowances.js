import { el } from "../lib/dom.js";
import { count, fullTime } from "../lib/format.js";
import * as host from "../lib/host.js";
import { patch } from "../lib/patch.js";
import { action } from "../parts/action.js";
import { emptyState } from "../parts/empty.js";
import { Notice } from "../parts/notice.js";

/** @import { Allowance } from "../lib/types.js" */
/** @import { View } from "./navigation.js" */

/** @returns {View} */
export function allowancesView() {
  const notice = new Notice();
  const body = el("div", "scroll");
  const bar = el("header", "bar", el("h1", {}, "Allowances"), el("p", "muted", "What agents may do without asking"));
  return {
    name: "Allowances",
    shape: "check",
    element: el("section", { class: "view", "aria-label": "Allowances" }, bar, notice.element, body),
    async load() {
      const items = (await host.allowances()).map((allowance) => item(allowance, notice));
      patch(body, items.length > 0 ? el("ul", "allowances", ...items) : nothingYet());
    },
  };
}

/**
 * @param {Allowance} allowance
 * @param {Notice} notice
 */
function item(allowance, notice) {
  const { id, label, client, workspace, createdAt, source } = allowance;
  return el(
    "li",
    { "data-key": id },
    el(
      "div",
      {},
      el("h2", {}, label),
      el("p", "muted", el("bdi", {}, client), " in ", el("code", {}, workspace)),
      el("p", "muted", term(allowance), createdAt && ` · granted ${fullTime(createdAt)}`),
    ),
    source === "prompt"
      ? action(notice, "Revoke", () => host.revokeAllowance(id), { name: `Revoke: ${label}` })
      : el("span", "muted", "Change it in its policy file"),
  );
}

/** @param {Allowance} allowance */
function term({ usesLeft, expiresAt, source }) {
  const limits = [
    typeof usesLeft === "number" && `${count(usesLeft, "use")} left`,
    expiresAt && `Until ${fullTime(expiresAt)}`,
  ];
  return limits.filter(Boolean).join(" · ") || (source === "prompt" ? "Until revoked" : "Set by policy");
}

function nothingYet() {
  const advice = "When an agent asks, pick a rule instead of “once” and it will not have to ask for that again.";
  return emptyState("check", "No allowances", el("p", {}, advice), el("p", {}, "You can revoke it here at any time."));
}
