// The shapes of the work ledger, which only the app shows.

/** @import { Evidence, TaskStatus } from "./types.js" */

/**
 * @typedef {"waiting" | "ready" | "claimed" | "submitted" | "verified" | "failed" | "blocked" | "cancelled"} State
 * @typedef {Partial<Record<State, number>>} Counts
 *
 * @typedef {object} Goal
 * @property {string} id
 * @property {string} title
 * @property {string} [constraints]
 * @property {string} createdAt
 * @property {string} workspace
 * @property {Counts} counts
 *
 * @typedef {object} Board
 * @property {Goal[]} goals Newest first.
 * @property {number} [next]
 * @property {Counts} loose The items that belong to no goal.
 */

/**
 * @typedef {{agent: string, claimedAt: string, expiresAt: string}} Holder
 *
 * @typedef {object} Item
 * @property {string} id
 * @property {State} state
 * @property {string} [reason] Why it waits, failed or is blocked.
 * @property {string} objective
 * @property {string} [goalId]
 * @property {string} [role]
 * @property {string[]} dependsOn
 * @property {boolean} approved A person approved the contract as it stands.
 * @property {boolean} awaitsApproval The contract grants something, and is not approved.
 * @property {Holder} [holder]
 * @property {string} createdAt
 * @property {string} updatedAt
 *
 * @typedef {{items: Item[], next?: number}} ItemPage Oldest first.
 */

/**
 * @typedef {{id: string, executable: string, args: string[], timeoutMs: number}} Command
 * @typedef {{id: string, description: string, commandIds: string[]}} Criterion
 * @typedef {{scope: string[], exclusions: string[], commands: Command[], criteria: Criterion[]}} Contract
 */

/**
 * @typedef {object} Note
 * @property {"checkpoint" | "decision" | "evidence" | "result" | "output"} kind
 * @property {string} agent
 * @property {string} at
 * @property {string} [label] What sort of evidence it is.
 * @property {string} text
 * @property {string[]} next A checkpoint's next steps.
 * @property {boolean} imported It came from a file, so even its author and time are claims.
 *
 * @typedef {object} Performed An effect that started under a lease.
 * @property {string} taskId
 * @property {string} agent
 * @property {string} at
 * @property {string} capability
 * @property {string} target
 * @property {TaskStatus} status
 * @property {number} [exitCode]
 *
 * @typedef {object} ReceiptLine The receipt of a launch or a verification.
 * @property {string} receiptId
 * @property {string} at
 * @property {string} capability
 * @property {boolean} success
 * @property {Evidence["strength"]} strength
 * @property {string} summary
 */

/**
 * @typedef {"passed" | "failed" | "inconclusive"} Verdict
 *
 * @typedef {object} Check One run of one of the contract's commands.
 * @property {string} commandId
 * @property {string} taskId
 * @property {number} [exitCode] Absent unless it ran to its end.
 * @property {string} detail
 * @property {string} [output]
 *
 * @typedef {object} Verification
 * @property {Verdict} verdict
 * @property {string} reason
 * @property {Evidence["strength"]} strength
 * @property {string} at
 * @property {number} revision The contract's.
 * @property {{revision?: string, files: string}} fingerprint
 * @property {Check[]} checks
 * @property {boolean} awaitsReview
 * @property {string[]} disturbed What changed while the commands ran.
 * @property {string[]} outsideScope
 */

/**
 * @typedef {{type: "created" | "approval_revoked" | "dependency_added" | "dependencies_changed" | "receipted"
 *     | "handed_off" | "retried" | "cancelled"}
 *   | {type: "contract_edited" | "contract_approved", revision: number}
 *   | {type: "claimed" | "released" | "lease_expired", agent: string}
 *   | {type: "reported", agent: string, ending: "done" | "failed" | "blocked"}
 *   | {type: "noted", note: Note}
 *   | {type: "effect_started", agent: string, capability: string, target: string}
 *   | {type: "reviewed", accepted: boolean}
 *   | {type: "checked", verdict: Verdict, reason: string}} Happening
 *
 * @typedef {{sequence: number, at: string, state: State} & Happening} WorkEvent
 */

/**
 * @typedef {object} Particulars Each list holds the newest, oldest first.
 * @property {string} workspace
 * @property {Contract} contract
 * @property {string} contractDigest
 * @property {number} revision
 * @property {string} [runId] The workflow run that delegated it.
 * @property {Note[]} notes
 * @property {Performed[]} effects
 * @property {ReceiptLine[]} receipts
 * @property {Verification} [verification]
 * @property {boolean} stale The workspace or the contract has changed since that verification.
 * @property {string} [handoffId]
 * @property {WorkEvent[]} events
 *
 * @typedef {Item & Particulars} Dossier
 */

export {};
