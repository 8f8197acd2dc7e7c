"""A typed client for MELRA's tasks, workflows and work ledger."""

from ._client import Melra
from ._error import MelraError
from ._tasks import Tasks
from ._wait import OnWaiting, wait_for_person
from ._work import Lease, Work
from ._workflows import Workflows

__all__ = ["Lease", "Melra", "MelraError", "OnWaiting", "Tasks", "Work", "Workflows", "wait_for_person"]
