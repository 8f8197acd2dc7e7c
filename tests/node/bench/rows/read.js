import { readFile, readInTwoCalls } from "../effects.js";
import { interleave, time, within } from "../measure.js";

/** @type {import("../main.js").Row} */
export async function read(world) {
  return [{ measure: "`read_file`, 1 KB", ...(await compare(world, readFile)), goal: within(1) }];
}

/** @type {import("../main.js").Row} */
export async function plan(world) {
  const measure = "The same read as plan and execute";
  return [{ measure, ...(await compare(world, readInTwoCalls)), goal: within(1.25) }];
}

/**
 * @param {import("../world.js").World} world
 * @param {typeof readFile} ourRead
 */
async function compare(world, ourRead) {
  const [shim, server] = [await world.connect(), await (await world.baseline()).open()];
  const [ours, baseline] = await interleave(10_000, [
    () => time(() => ourRead(shim, world.sample)),
    () => time(() => readFile(server, world.sample)),
  ]);
  return { unit: "ms", ours, baseline };
}
