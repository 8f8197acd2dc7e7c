import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";

import type { Wave, WorkflowDefinition, WorkflowNode } from "melra";

import { read, World, write } from "./world.js";

function definition(...nodes: WorkflowNode[]): WorkflowDefinition {
  return { schemaVersion: "1.0.0", id: randomUUID(), version: 1, name: "Test the SDK", nodes };
}

test("a run stops for input, waits for the person, and compensates its failure", async (context) => {
  const world = new World(context);
  const { workflows } = await world.stdio();
  const { id } = await workflows.plan(
    definition(
      { id: "ask", type: "human_input", prompt: "Ready?" },
      { id: "write", type: "operation", dependsOn: ["ask"], request: write("a.txt") },
      { id: "fail", type: "operation", dependsOn: ["write"], request: read("absent.txt") },
      { id: "mend", type: "compensation", forNodeId: "write", request: write("mended.txt") },
    ),
  );
  assert.equal((await workflows.run(id)).status, "awaiting_input");
  await workflows.advance(id, { inputs: [{ nodeId: "ask", value: "yes" }] });
  const onWaiting = ({ run }: Wave) => {
    const waiting = Object.values(run.nodes).find((node) => node.status === "awaiting_approval");
    return world.answer(waiting?.approval?.approvalId, "yes");
  };
  assert.equal((await workflows.run(id, { onWaiting })).status, "failed");
  assert.deepEqual([world.read("a.txt"), world.read("mended.txt")], ["written", "written"]);
});

test("on the client channel, a run stops until the caller sends the phrase", async (context) => {
  const world = new World(context, { approvalChannel: "client" });
  const { workflows } = await world.stdio();
  const { id } = await workflows.plan(
    definition({ id: "write", type: "operation", request: write("a.txt") }),
  );
  const approval = (await workflows.run(id)).nodes.write?.approval ?? assert.fail("No challenge");
  assert.equal(world.read("a.txt"), undefined);
  await workflows.advance(id, { approvals: [approval] });
  assert.equal((await workflows.run(id)).status, "verified_complete");
  assert.equal(world.read("a.txt"), "written");
});

test("a run can be halted, resumed and cancelled", async (context) => {
  const { workflows } = await new World(context).stdio();
  const { id } = await workflows.plan(definition({ id: "mark", type: "checkpoint" }));
  assert.equal((await workflows.pause(id)).status, "paused");
  await assert.rejects(workflows.run(id), { code: "workflow_halted" });
  await workflows.resume(id);
  assert.equal((await workflows.suspend(id)).status, "suspended");
  await workflows.cancel(id);
  assert.equal((await workflows.get(id)).status, "cancelled");
});
