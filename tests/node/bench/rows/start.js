import { atMost, interleave, time } from "../measure.js";

/** @type {import("../main.js").Row} */
export async function start(world) {
  const hostless = world.another();
  // This client keeps the host from going idle.
  await world.connect();
  const [warm, cold, firstRead, baseline] = await interleave(40, [
    async () => opening(await world.shim()),
    async () => (await hostless.coldStart()).listed,
    async () => (await hostless.coldStart()).read,
    async () => opening(await world.baseline()),
  ]);
  return [
    {
      measure: "Start to `tools/list`, host running",
      unit: "ms",
      ours: warm,
      baseline,
      goal: atMost(10, "ms"),
    },
    { measure: "Start to `tools/list`, no host", unit: "ms", ours: cold, baseline, goal: atMost(40, "ms") },
    { measure: "Start to the first read, no host", unit: "ms", ours: firstRead },
  ];
}

/** @param {import("../client.js").Client} client */
async function opening(client) {
  const taken = await time(() => client.open());
  await client.close();
  return taken;
}
