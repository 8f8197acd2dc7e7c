import { closeSync, fdatasyncSync, fsyncSync, mkdirSync, openSync, renameSync, writeSync } from "node:fs";
import { join } from "node:path";

import { kilobyte, writeFile } from "../effects.js";
import { atMost, interleave, median, over, rounds, sum, time } from "../measure.js";
import { strings, trace } from "../trace.js";

const SYNCS = "fsync,fdatasync,sync,syncfs,sync_file_range,msync";
const PAGE = Buffer.alloc(4096, 1);

/** @type {import("../main.js").Row} */
export async function write(world) {
  const runs = await trace(world, SYNCS, rounds(300), (client) =>
    writeFile(client, "written.txt", kilobyte()),
  );
  const counts = runs.map((syncs) => syncs.length);
  const usual = runs[counts.indexOf(median(counts))];

  const [client, bare] = [await world.connect(), bareWriter(world, usual)];
  const timed = (action) => () => {
    const content = kilobyte();
    return time(() => action(content));
  };
  const [ours, baseline] = await interleave(1000, [
    timed((content) => writeFile(client, "written.txt", content)),
    timed(bare.write),
  ]);
  bare.close();
  return [
    { measure: "Syncs in a 1 KB write", ours: usual.length, goal: atMost(4) },
    { measure: "The mean, with the store's checkpoints", ours: sum(counts) / counts.length },
    { measure: "Plan and execute that write", unit: "ms", ours, baseline, goal: over(1) },
  ];
}

/**
 * Repeats the traced syncs in their order, each after the least change that gives it something to do.
 * @param {import("../world.js").World} world
 * @param {string[]} traced
 */
function bareWriter(world, traced) {
  const place = join(world.root, "bare");
  mkdirSync(place);
  const [folder, log] = [openSync(place, "r"), openSync(join(place, "log"), "w")];
  const steps = traced.map((line) => {
    const [sync, [path]] = [line.includes("fdatasync(") ? fdatasyncSync : fsyncSync, strings(line)];
    if (path === world.workspace) return () => sync(folder);
    if (!path?.startsWith(`${world.workspace}/`))
      return () => (writeSync(log, PAGE, 0, PAGE.length, 0), sync(log));
    return (content) => {
      const staged = openSync(join(place, "staged"), "wx");
      writeSync(staged, content);
      sync(staged);
      closeSync(staged);
      renameSync(join(place, "staged"), join(place, "written.txt"));
    };
  });
  return {
    write: (content) => steps.forEach((step) => step(content)),
    close: () => [folder, log].forEach((descriptor) => closeSync(descriptor)),
  };
}
