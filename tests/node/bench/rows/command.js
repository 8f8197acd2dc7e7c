import { equal, ok } from "node:assert/strict";

import { interleave, over, time } from "../measure.js";
import { strings, trace } from "../trace.js";

/** @type {import("../main.js").Row} */
export async function command(world) {
  const pwd = async (client) => {
    const printed = await client.call("run_command", { command: "pwd" });
    ok(printed.includes(world.workspace), printed);
  };
  const launches = (await trace(world, "execve", 2, pwd)).flat().map(strings);
  const [[bwrap, , ...args] = [], [program] = []] = ["/bwrap", "/pwd"].map((name) =>
    launches.findLast(([path]) => path.endsWith(name)),
  );
  ok(bwrap && program, "The host did not run `pwd` under bubblewrap.");
  const line = [bwrap, ...args.slice(0, args.indexOf("--")), "--chdir", world.workspace, "--", program];

  // A shell launches it, because the time that Node takes to fork would flatter us.
  // It answers when the sandbox has gone, as the host does.
  const loop = 'while read -r _; do printed=$("$@" </dev/null) || exit; echo "$printed"; done';
  const shell = await world.start("sh", "-c", loop, "sh", ...line);
  const client = await world.connect();
  const [ours, baseline] = await interleave(500, [
    () => time(() => pwd(client)),
    () => time(async () => equal(await shell.ask(), world.workspace)),
  ]);
  return [{ measure: "A sandboxed `pwd`", unit: "ms", ours, baseline, goal: over(1.5) }];
}
