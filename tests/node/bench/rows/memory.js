import { setTimeout as sleep } from "node:timers/promises";

import { readFile } from "../effects.js";
import { atMost, rounds } from "../measure.js";
import { family, proportional, resident } from "../processes.js";

/** @type {import("../main.js").Row} */
export async function memory(world) {
  const [shim, server] = [await world.connect(), await (await world.baseline()).open()];
  const { pid: host } = await world.status();
  for (let round = 0; round < rounds(100); round++) {
    for (const client of [shim, server]) await readFile(client, world.sample);
  }
  await sleep(2000);
  const measured = (size) => ({
    unit: "MB",
    ours: size([shim.child.pid, ...family(host)]),
    baseline: size([server.child.pid]),
  });
  return [
    { measure: "Idle memory, shim and headless host", ...measured(resident), goal: atMost(24, "MB") },
    { measure: "The same, with shared pages counted once", ...measured(proportional) },
  ];
}
