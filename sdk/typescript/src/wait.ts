import { setTimeout as sleep } from "node:timers/promises";

import type { CallOptions } from "./call.js";

export interface WaitOptions<T> extends CallOptions {
  /** Called with each result that still waits for the person. */
  onWaiting?: (result: T) => void | Promise<void>;
}

// The host holds a call for the policy's `approvalWaitMs`, which may be 0.
const INTERVAL_MS = 1000;

/**
 * Repeats `tasks.execute`, `work.requestApproval` or `work.verify` until the person has answered, and
 * returns that result, be it a yes or a no. It approves nothing.
 *
 * @example
 * await waitForPerson((options) => melra.work.requestApproval(item.id, options), { signal });
 */
export function waitForPerson<T extends { next?: string }>(
  attempt: (options: CallOptions) => Promise<T>,
  options: WaitOptions<T> = {},
): Promise<T> {
  return repeat(attempt, (result) => result.next !== undefined, options);
}

/** Repeats a call while its result `waits`, at most once a second. */
export async function repeat<T>(
  attempt: (options: CallOptions) => Promise<T>,
  waits: (result: T) => boolean,
  { signal, onWaiting }: WaitOptions<T>,
): Promise<T> {
  for (;;) {
    signal?.throwIfAborted();
    const due = performance.now() + INTERVAL_MS;
    const result = await attempt({ signal });
    if (!waits(result)) return result;
    await onWaiting?.(result);
    // An abort ends the sleep, and the next pass throws its reason.
    await sleep(Math.max(0, due - performance.now()), undefined, { signal }).catch(() => undefined);
  }
}
