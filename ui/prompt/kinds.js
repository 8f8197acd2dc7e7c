/** @import { Question } from "../lib/types.js" */

/**
 * How each kind of question is put.
 * @typedef {object} Kind
 * @property {string} asks Follows the client's name.
 * @property {string} legend Names the choices.
 * @property {boolean} preselect Whether the first choice is the default.
 * @property {string} yes
 * @property {string} no
 */

const APPROVAL = { asks: "asks to", legend: "Allow", preselect: true, yes: "Approve", no: "Deny" };

/** @type {Record<Question["kind"], Kind>} */
export const KINDS = {
  effect: APPROVAL,
  workspace: APPROVAL,
  unhinged: { ...APPROVAL, legend: "Duration" },
  outcome: { asks: "asks you to settle", legend: "Outcome", preselect: false, yes: "Settle", no: "Not now" },
  input: { asks: "asks", legend: "Answer", preselect: false, yes: "Answer", no: "Not now" },
};
