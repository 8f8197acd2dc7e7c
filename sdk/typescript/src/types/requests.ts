// What is sent to ask for one effect.

import type { Operation } from "./operations.js";

export type Effect = "read" | "mutate" | "destructive";

export interface TaskRequest {
  /** Why, in a sentence. The person sees it. */
  goal: string;
  operation: Operation;
  /** Leave it empty: prose cannot be enforced. */
  constraints?: string[];
  forbiddenEffects?: Effect[];
  budget?: Budget;
  /** Derived for file changes. A command that is not a read needs some, such as `exit_code`. */
  requiredEvidence?: Predicate[];
  identity?: Identity;
  /** The same key and request give the first task again. */
  idempotencyKey?: string;
  /** To act under a work item's contract. */
  leaseToken?: string;
}

export interface Budget {
  maxSteps?: number;
  maxDurationMs?: number;
  maxRetries?: number;
}

/** A claim, which can only narrow what the connection may do. */
export interface Identity {
  principal: Principal;
  /** Outermost first. */
  onBehalfOf?: Principal[];
}

export interface Principal {
  kind: "organization" | "human" | "harness" | "agent" | "session" | "subagent" | "service";
  id: string;
}

export type Scalar = string | number | boolean | null;

export interface ResultEqualsPredicate {
  type: "result_equals";
  path: string;
  value: Scalar;
}

export interface ResultContainsPredicate {
  type: "result_contains";
  path: string;
  value: string;
}

export interface ExitCodePredicate {
  type: "exit_code";
  value: number;
}

export interface UrlMatchesPredicate {
  type: "url_matches";
  pattern: string;
}

export interface PageContainsPredicate {
  type: "page_contains";
  text: string;
}

export interface FileExistsPredicate {
  type: "file_exists";
  path: string;
}

export interface FileAbsentPredicate {
  type: "file_absent";
  path: string;
}

export interface FileHashPredicate {
  type: "file_hash";
  path: string;
  sha256: string;
}

/** A GET that shows whether it happened. */
export interface HttpGetPredicate {
  type: "http_get";
  url: string;
  /** Any 2xx by default. */
  status?: number;
  /** The body contains it. */
  text?: string;
  /** By dotted path in the JSON body. */
  values?: Record<string, Scalar>;
}

export type Predicate =
  | ResultEqualsPredicate
  | ResultContainsPredicate
  | ExitCodePredicate
  | UrlMatchesPredicate
  | PageContainsPredicate
  | FileExistsPredicate
  | FileAbsentPredicate
  | FileHashPredicate
  | HttpGetPredicate;

/** An answer to a challenge. It counts only where the policy's `approvalChannel` is `client`. */
export interface Approval {
  approvalId: string;
  phrase: string;
}
