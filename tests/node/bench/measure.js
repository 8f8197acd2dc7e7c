// Timing, and the lines of the table.

import { setTimeout as sleep } from "node:timers/promises";

/**
 * A positive number from the environment.
 * @type {(name: string, usual: number) => number}
 */
export function setting(name, usual) {
  const value = Number(process.env[name] ?? usual);
  if (!(value > 0 && Number.isFinite(value))) throw new Error(`${name} must be a positive number.`);
  return value;
}

/** @type {(usual: number) => number} */
export const rounds = (usual) => Math.ceil(usual * setting("MELRA_BENCH_EFFORT", 1));

/** @type {(values: number[], share: number) => number} */
export const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length * share)];

/** @type {(values: number[]) => number} */
export const median = (values) => quantile(values, 0.5);

/** @type {(values: number[]) => number} */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/**
 * The milliseconds that `action` takes.
 * @type {(action: () => unknown) => Promise<number>}
 */
export async function time(action) {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

/**
 * The median of what each trial returns. They take turns, in an order that rotates, so that a change in
 * the machine's load falls on all alike. A further fifth of the rounds comes first, as warm-up.
 * @type {(usual: number, trials: (() => Promise<number>)[]) => Promise<number[]>}
 */
export async function interleave(usual, trials) {
  const samples = trials.map(() => []);
  const [warmUp, counted] = [rounds(usual / 5), rounds(usual)];
  for (let round = 0; round < warmUp + counted; round++) {
    for (let turn = 0; turn < trials.length; turn++) {
      const which = (round + turn) % trials.length;
      samples[which].push(await trials[which]());
    }
  }
  return samples.map((values) => median(values.slice(warmUp)));
}

/** @type {(what: string, holds: () => unknown) => Promise<void>} */
export async function waitUntil(what, holds) {
  const deadline = performance.now() + 40_000;
  while (!(await holds())) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}.`);
    await sleep(15);
  }
}

/**
 * @typedef {{text: string, holds: (ours: number, baseline: number) => boolean}} Goal
 * @typedef {{measure: string, unit?: string, ours: number, baseline?: number, goal?: Goal}} Figure
 */

/** @type {(limit: number, unit?: string) => Goal} */
export const atMost = (limit, unit) => ({ text: `≤ ${amount(limit, unit)}`, holds: (ours) => ours <= limit });

/** @type {(factor: number) => Goal} */
export const within = (factor) => ({
  text: `≤ ${factor}×`,
  holds: (ours, baseline) => ours <= baseline * factor,
});

/** @type {(ms: number) => Goal} */
export const over = (ms) => ({
  text: `≤ baseline + ${ms} ms`,
  holds: (ours, baseline) => ours <= baseline + ms,
});

export const HEADING = "| Measure | Ours | Baseline | Ratio | Goal | Result |\n|---|---|---|---|---|---|";

/** @type {(figure: Figure) => string} */
export function tableLine({ measure, unit, ours, baseline, goal }) {
  const compared =
    baseline === undefined ? ["", ""] : [amount(baseline, unit), `${(ours / baseline).toFixed(2)}×`];
  const judged = goal ? [goal.text, goal.holds(ours, baseline) ? "met" : "**missed**"] : ["", ""];
  return `| ${[measure, amount(ours, unit), ...compared, ...judged].join(" | ")} |`;
}

/** @type {(value: number, unit?: string) => string} */
function amount(value, unit = "") {
  const digits = value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  return `${value.toLocaleString("en", digits)} ${unit}`.trim();
}
