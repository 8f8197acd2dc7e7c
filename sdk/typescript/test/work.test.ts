import assert from "node:assert/strict";
import { test } from "node:test";

import { waitForPerson } from "melra";

import { World, write } from "./world.js";

test("one approval covers an item that is handed over and verified", async (context) => {
  const world = new World(context);
  const { work, tasks } = await world.stdio();
  const { id } = await work.create({
    role: "writer",
    contract: {
      objective: "Write a.txt",
      scope: ["a.txt"],
      commands: [{ id: "show", executable: "cat", args: ["a.txt"] }],
      criteria: [{ id: "there", description: "It is there", commandIds: ["show"] }],
    },
  });
  const { approved } = await waitForPerson((options) => work.requestApproval(id, options), {
    onWaiting: ({ approvalId }) => world.answer(approvalId, "yes"),
  });
  assert.ok(approved);
  assert.equal((await work.listReady({ role: "writer" })).items[0]?.id, id);
  assert.deepEqual((await work.listReady({ role: "reader" })).items, []);

  const first = await work.claim(id, { agent: "alpha", ttlSeconds: 600 });
  await work.recordDecision(first, "Plain text will do");
  await work.checkpoint(first, { summary: "Thought about it", next: ["Write it"] });
  await work.createHandoff(id, { maxBytes: 8192 });
  await work.release(first);
  await assert.rejects(work.checkpoint(first), { code: "lease_stale" });

  const second = await work.claim(id, { agent: "beta" });
  assert.deepEqual((await work.getHandoff(id)).openSteps, ["Write it"]);
  assert.equal((await work.verify(second)).verdict, "failed");
  const { receipt } = await tasks.run({ ...write("a.txt"), leaseToken: second.token });
  assert.deepEqual([receipt?.channel, world.read("a.txt")], [`contract:${id}`, "written"]);
  await work.submit(second, { summary: "Wrote it", evidence: ["It is there"] });
  assert.equal((await work.verify(id)).verdict, "passed");

  const kinds = (await work.get(id)).notes.map((note) => note.kind);
  assert.deepEqual(kinds, ["decision", "checkpoint", "evidence", "result"]);
  assert.deepEqual((await work.overview()).counts, { verified: 1 });
});
