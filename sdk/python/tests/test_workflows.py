from uuid import uuid4

from world import World, read, write

from melra import MelraError
from melra.types import Wave, WorkflowDefinition, WorkflowNode


def definition(*nodes: WorkflowNode) -> WorkflowDefinition:
    return {"schemaVersion": "1.0.0", "id": str(uuid4()), "version": 1, "name": "Test", "nodes": list(nodes)}


class Workflows(World):
    async def test_a_run_stops_for_input_waits_for_the_person_and_compensates_its_failure(self) -> None:
        async def on_waiting(wave: Wave) -> None:
            [waiting] = [it for it in wave["run"]["nodes"].values() if it["status"] == "awaiting_approval"]
            await self.answer(waiting["approval"]["approvalId"], "yes")

        graph = definition(
            {"id": "ask", "type": "human_input", "prompt": "Ready?"},
            {"id": "write", "type": "operation", "dependsOn": ["ask"], "request": write("a.txt")},
            {"id": "fail", "type": "operation", "dependsOn": ["write"], "request": read("absent.txt")},
            {"id": "mend", "type": "compensation", "forNodeId": "write", "request": write("mended.txt")},
        )
        async with self.stdio() as melra:
            run_id = (await melra.workflows.plan(graph))["id"]
            self.assertEqual((await melra.workflows.run(run_id))["status"], "awaiting_input")
            await melra.workflows.advance(run_id, inputs=[{"nodeId": "ask", "value": "yes"}])
            self.assertEqual((await melra.workflows.run(run_id, on_waiting=on_waiting))["status"], "failed")
        self.assertEqual((self.contents("a.txt"), self.contents("mended.txt")), ("written", "written"))

    async def test_on_the_client_channel_a_run_stops_until_the_caller_sends_the_phrase(self) -> None:
        self.set_policy(approvalChannel="client")
        graph = definition({"id": "write", "type": "operation", "request": write("a.txt")})
        async with self.stdio() as melra:
            run = await melra.workflows.run((await melra.workflows.plan(graph))["id"])
            self.assertIsNone(self.contents("a.txt"))
            await melra.workflows.advance(run["id"], approvals=[run["nodes"]["write"]["approval"]])
            self.assertEqual((await melra.workflows.run(run["id"]))["status"], "verified_complete")
        self.assertEqual(self.contents("a.txt"), "written")

    async def test_a_run_can_be_halted_resumed_and_cancelled(self) -> None:
        async with self.stdio() as melra:
            workflows = melra.workflows
            run_id = (await workflows.plan(definition({"id": "mark", "type": "checkpoint"})))["id"]
            self.assertEqual((await workflows.pause(run_id))["status"], "paused")
            with self.assertRaisesRegex(MelraError, "^workflow_halted"):
                await workflows.run(run_id)
            await workflows.resume(run_id)
            self.assertEqual((await workflows.suspend(run_id))["status"], "suspended")
            await workflows.cancel(run_id)
            self.assertEqual((await workflows.get(run_id))["status"], "cancelled")
