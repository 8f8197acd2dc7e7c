/** @import { Question } from "../lib/types.js" */

/**
 * How each kind of question is put.
 * @typedef {object} Kind
 * @property {string} asks Follows the client's name.
 * @property {string} legend Names the choices.
 * @property {"first" | "sole" | "none"} preselect Which choice is the default.
 * @property {string} yes
 * @property {string} no
 */

/** @type {Kind} */
const APPROVAL = { asks: "asks to", legend: "Allow", preselect: "first", yes: "Approve", no: "Deny" };

/** @type {Record<Question["kind"], Kind>} */
export const KINDS = {
  effect: APPROVAL,
  contract: APPROVAL,
  review: { asks: "asks you to", legend: "Verdict", preselect: "none", yes: "Decide", no: "Not now" },
  workspace: APPROVAL,
  policy: APPROVAL,
  tools: { ...APPROVAL, yes: "Accept" },
  client: { ...APPROVAL, legend: "Workspace", preselect: "sole" },
  unhinged: { ...APPROVAL, legend: "Duration" },
  outcome: { asks: "asks you to settle", legend: "Outcome", preselect: "none", yes: "Settle", no: "Not now" },
  input: { asks: "asks", legend: "Answer", preselect: "none", yes: "Answer", no: "Not now" },
};
