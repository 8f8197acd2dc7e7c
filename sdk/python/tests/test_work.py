from world import World, write

from melra import MelraError, wait_for_person
from melra.types import Contract

CONTRACT: Contract = {
    "objective": "Write a.txt",
    "scope": ["a.txt"],
    "commands": [{"id": "show", "executable": "cat", "args": ["a.txt"]}],
    "criteria": [{"id": "there", "description": "It is there", "commandIds": ["show"]}],
}


class Work(World):
    async def test_one_approval_covers_an_item_that_is_handed_over_and_verified(self) -> None:
        async with self.stdio() as melra:
            work = melra.work
            work_id = (await work.create({"role": "writer", "contract": CONTRACT}))["id"]
            asked = await wait_for_person(
                lambda: work.request_approval(work_id),
                on_waiting=lambda it: self.answer(it["approvalId"], "yes"),
            )
            self.assertTrue(asked["approved"])
            self.assertEqual((await work.list_ready(role="writer"))["items"][0]["id"], work_id)
            self.assertEqual((await work.list_ready(role="reader"))["items"], [])

            first = await work.claim(work_id, agent="alpha", ttl_seconds=600, idempotency_key="first")
            await work.record_decision(first, "Plain text will do")
            await work.checkpoint(first, summary="Thought about it", next=["Write it"])
            await work.create_handoff(work_id, max_bytes=8192)
            await work.release(first)
            with self.assertRaisesRegex(MelraError, "^lease_stale"):
                await work.checkpoint(first)

            second = await work.claim(work_id, agent="beta")
            self.assertEqual((await work.get_handoff(work_id))["openSteps"], ["Write it"])
            self.assertEqual((await work.verify(second))["verdict"], "failed")
            done = await melra.tasks.run({**write("a.txt"), "leaseToken": second["token"]})
            self.assertEqual(done["receipt"]["channel"], f"contract:{work_id}")
            self.assertEqual(self.contents("a.txt"), "written")
            await work.submit(second, summary="Wrote it", evidence=["It is there"])
            self.assertEqual((await work.verify(work_id))["verdict"], "passed")

            kinds = [note["kind"] for note in (await work.get(work_id))["notes"]]
            self.assertEqual(kinds, ["decision", "checkpoint", "evidence", "result"])
            self.assertEqual((await work.overview())["counts"], {"verified": 1})
