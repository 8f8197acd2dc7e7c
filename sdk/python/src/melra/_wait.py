import inspect
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from .types import Execution, WorkApproval, WorkVerification

T = TypeVar("T")
Asked = TypeVar("Asked", Execution, WorkApproval, WorkVerification)

OnWaiting = Callable[[T], Awaitable[None] | None]
"""Called with each result that still waits for the person."""

# The host holds a call for the policy's `approvalWaitMs`, which may be 0.
_INTERVAL_SECONDS = 1


async def wait_for_person(
    attempt: Callable[[], Awaitable[Asked]], *, on_waiting: OnWaiting[Asked] | None = None
) -> Asked:
    """Repeats `tasks.execute`, `work.request_approval` or `work.verify` until the person has answered.

    It returns that result, be it a yes or a no, and approves nothing. Bound it with `asyncio.timeout`.
    """
    return await repeat(attempt, lambda result: "next" in result, on_waiting)


async def repeat(
    attempt: Callable[[], Awaitable[T]], waits: Callable[[T], bool], on_waiting: OnWaiting[T] | None
) -> T:
    """Repeats a call while its result `waits`, at most once a second."""
    while True:
        due = anyio.current_time() + _INTERVAL_SECONDS
        result = await attempt()
        if not waits(result):
            return result
        if on_waiting and inspect.isawaitable(told := on_waiting(result)):
            await told
        await anyio.sleep_until(due)
