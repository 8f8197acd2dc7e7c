// The work ledger.

import type { Strength, TaskStatus } from "./tasks.js";

export type WorkState =
  "waiting" | "ready" | "claimed" | "submitted" | "verified" | "failed" | "blocked" | "cancelled";

export type Ending = "done" | "failed" | "blocked";

/** Give `objective` or `contract`. */
export interface WorkRequest {
  /** For work with no contract, which only a person can accept. */
  objective?: string;
  contract?: Contract;
  goalId?: string;
  role?: string;
  dependsOn?: string[];
  idempotencyKey?: string;
}

export interface Contract {
  schemaVersion?: "1.0.0";
  objective: string;
  /** Files and folders that may be changed, relative to the workspace, with no wildcards. */
  scope?: string[];
  exclusions?: string[];
  /** All must exit 0. There is no shell and no network. */
  commands?: ContractCommand[];
  criteria?: Criterion[];
}

export interface ContractCommand {
  id: string;
  executable: string;
  args?: string[];
  timeoutMs?: number;
}

export interface Criterion {
  id: string;
  description: string;
  /** With none, a person reviews it. */
  commandIds?: string[];
}

export interface WorkItem {
  id: string;
  state: WorkState;
  /** Why it waits, failed or is blocked. */
  reason?: string;
  objective: string;
  goalId?: string;
  role?: string;
  dependsOn: string[];
  /** A person approved the contract as it stands. */
  approved: boolean;
  /** The contract grants something, and is not approved. */
  awaitsApproval: boolean;
  holder?: Holder;
  createdAt: string;
  updatedAt: string;
}

export interface Holder {
  agent: string;
  claimedAt: string;
  expiresAt: string;
}

export interface WorkDetail extends WorkItem {
  workspace: string;
  contract: Contract;
  contractDigest: string;
  revision: number;
  /** The workflow run that delegated it. */
  runId?: string;
  notes: Note[];
  effects: WorkEffect[];
  receipts: WorkReceipt[];
  verification?: Verification;
  /** The workspace or the contract has changed since that verification. */
  stale: boolean;
  handoffId?: string;
}

export interface WorkPage {
  items: WorkItem[];
  /** The `after` of the next page, if there may be one. */
  next?: number;
}

export interface WorkApproval extends WorkItem {
  approvalId?: string;
  /** Present while a person has yet to answer: where they can. */
  next?: string;
}

export interface Claim extends WorkItem {
  /** The lease's secret. */
  token: string;
  contract: Contract;
  /** How many claims it has had. Above 1, there is earlier work to read about. */
  attempt: number;
}

/** An agent's own words, which nothing has checked. */
export interface Note {
  kind: "checkpoint" | "decision" | "evidence" | "result" | "output";
  agent: string;
  at: string;
  strength: Strength;
  label?: string;
  text: string;
  /** A checkpoint's next steps. */
  next: string[];
  imported: boolean;
}

/** A change that the kernel started under a lease. */
export interface WorkEffect {
  taskId: string;
  agent: string;
  at: string;
  capability: string;
  target: string;
  status: TaskStatus;
  receiptId?: string;
  channel?: string;
  exitCode?: number;
}

/** The receipt of a launch or a verification. */
export interface WorkReceipt {
  receiptId: string;
  at: string;
  capability: string;
  success: boolean;
  strength: Strength;
  summary: string;
}

/** The state of a workspace. */
export interface Fingerprint {
  revision?: string;
  files: string;
}

export interface Verification {
  verdict: "passed" | "failed" | "inconclusive";
  reason: string;
  strength: Strength;
  at: string;
  receiptId: string;
  revision: number;
  fingerprint: Fingerprint;
  checks: Check[];
  /** Nothing but a person's review is missing. */
  awaitsReview: boolean;
  /** What changed while the commands ran. */
  disturbed: string[];
  /** What has changed outside the scope since the item was first claimed. */
  outsideScope: string[];
}

/** One run of one of the contract's commands. */
export interface Check {
  commandId: string;
  taskId: string;
  receiptId?: string;
  exitCode?: number;
  detail: string;
  /** The end of what it printed, unless it passed. */
  output?: string;
}

export interface WorkVerification extends Verification {
  id: string;
  state: WorkState;
  approvalId?: string;
  /** Present while a person has yet to answer: where they can. */
  next?: string;
}

/** What one agent needs to go on where another stopped. */
export interface Handoff {
  schemaVersion: string;
  id: string;
  itemId: string;
  createdAt: string;
  state: WorkState;
  title: string;
  contractDigest: string;
  revision: number;
  approved: boolean;
  /** Absent if it did not fit. */
  contract?: Contract;
  fingerprint: Fingerprint;
  stale: boolean;
  openSteps: string[];
  notes: Note[];
  effects: WorkEffect[];
  receipts: WorkReceipt[];
  omitted: HandoffOmissions;
}

/** What was left out to keep within the byte limit. */
export interface HandoffOmissions {
  notes: number;
  effects: number;
  receipts: number;
  openSteps: number;
  contract: boolean;
}

export interface Goal {
  id: string;
  title: string;
  constraints?: string;
  createdAt: string;
  workspace: string;
  /** Its items by state. A state with none is left out. */
  counts: Partial<Record<WorkState, number>>;
}

export interface WorkOverview {
  counts: Partial<Record<WorkState, number>>;
  goals: Goal[];
  claimed: WorkItem[];
}
