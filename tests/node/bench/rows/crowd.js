import { ok } from "node:assert/strict";

import { execute, kilobyte, planCommand, readFile, writeFile } from "../effects.js";
import { atMost, interleave, median, quantile, time, waitUntil, within } from "../measure.js";

/** @typedef {import("../client.js").Client} Client */

const CLIENTS = 32;
const READS = 20;

/** @type {import("../main.js").Row} */
export async function crowd(world) {
  // They arrive together, and so race to start the host.
  const clients = await Promise.all(Array.from({ length: CLIENTS }, () => world.connect()));
  let errors = 0;
  const count = (error) => errors++ || console.error(error.message);

  /** Every client writes a file and then reads, all at once. Gives the reads' median, and keeps their tail. */
  async function burst(tails) {
    await Promise.all(
      clients.map((client, index) => writeFile(client, `${index}.txt`, kilobyte()).catch(count)),
    );
    const times = [];
    const reading = clients.map(async (client) => {
      for (let read = 0; read < READS; read++) {
        times.push(await time(() => readFile(client, world.sample).catch(count)));
      }
    });
    await Promise.all(reading);
    tails.push(quantile(times, 0.99));
    return median(times);
  }

  const [busyTails, quietTails] = [[], []];
  const [ours, baseline] = await interleave(30, [
    () => duringCommand(clients[0], () => burst(busyTails)),
    () => burst(quietTails),
  ]);
  return [
    { measure: `Errors with ${CLIENTS} clients at once`, ours: errors, goal: atMost(0) },
    {
      measure: "Their reads, with a slow command against without",
      unit: "ms",
      ours,
      baseline,
      goal: within(1.2),
    },
    {
      measure: "The 99th percentile of those",
      unit: "ms",
      ours: median(busyTails),
      baseline: median(quietTails),
    },
  ];
}

/**
 * Runs `action` while this client waits for a command, which must outlast it.
 * @type {(client: Client, action: () => Promise<number>) => Promise<number>}
 */
async function duringCommand(client, action) {
  const task = await planCommand(client, ["sleep", "600"]);
  const ask = async (tool) => JSON.parse(await client.call(tool, { taskId: task.id }));
  const isRunning = async () => (await ask("melra_task_status")).status === "running";
  const ended = execute(client, task).catch((error) => error);
  await waitUntil("the slow command", isRunning);
  const result = await action();
  const outlasted = await isRunning();
  await ask("melra_task_cancel");
  const ending = await ended;
  ok(outlasted, `The slow command ended before the reads did: ${ending}`);
  return result;
}
