// The host's system calls. Nothing is timed while it is traced.

import { readFileSync } from "node:fs";
import { join } from "node:path";

/** @typedef {import("./client.js").Client} Client */

/**
 * Runs `action` on a host under strace, `count` times, and returns the lines that each run added to the
 * trace. The host is strace's child, because many systems let nobody attach to another process.
 * @param {import("./world.js").World} world
 * @param {string} calls Their names, with commas between.
 * @param {number} count
 * @param {(client: Client) => Promise<unknown>} action
 * @returns {Promise<string[][]>}
 */
export async function trace(world, calls, count, action) {
  const log = join(world.root, "trace");
  const options = ["--follow-forks", "--decode-fds=path", "--strings-in-hex=all", "--string-limit=4096"];
  const strace = await world.start(
    "strace",
    ...options,
    `--trace=${calls}`,
    `--output=${log}`,
    world.melra,
    "host",
  );
  await world.awaitHost();
  const client = await world.connect();
  const runs = [];
  for (let run = 0; run < count; run++) {
    const before = readFileSync(log).length;
    await action(client);
    const lines = readFileSync(log).toString("utf8", before).split("\n");
    runs.push(lines.filter((line) => /^\d+ +\w+\(/.test(line)));
  }
  await client.close();
  await world.stopHost();
  await strace.exited;
  return runs;
}

/**
 * The strings and paths in a line of the trace.
 * @type {(line: string) => string[]}
 */
export function strings(line) {
  const found = line.match(/(\\x[0-9a-f]{2})+/g) ?? [];
  return found.map((hex) => Buffer.from(hex.replaceAll("\\x", ""), "hex").toString());
}
