"""The work ledger."""

from typing import Literal, NotRequired, TypedDict

from ._tasks import Strength, TaskStatus

WorkState = Literal["waiting", "ready", "claimed", "submitted", "verified", "failed", "blocked", "cancelled"]


Ending = Literal["done", "failed", "blocked"]


class ContractCommand(TypedDict):
    id: str
    executable: str
    args: NotRequired[list[str]]
    timeoutMs: NotRequired[int]


class Criterion(TypedDict):
    id: str
    description: str
    commandIds: NotRequired[list[str]]
    """With none, a person reviews it."""


class Contract(TypedDict):
    schemaVersion: NotRequired[Literal["1.0.0"]]
    objective: str
    scope: NotRequired[list[str]]
    """Files and folders that may be changed, relative to the workspace, with no wildcards."""
    exclusions: NotRequired[list[str]]
    commands: NotRequired[list[ContractCommand]]
    """All must exit 0. There is no shell and no network."""
    criteria: NotRequired[list[Criterion]]


class WorkRequest(TypedDict):
    """Give `objective` or `contract`."""

    objective: NotRequired[str]
    """For work with no contract, which only a person can accept."""
    contract: NotRequired[Contract]
    goalId: NotRequired[str]
    role: NotRequired[str]
    dependsOn: NotRequired[list[str]]
    idempotencyKey: NotRequired[str]


class Holder(TypedDict):
    agent: str
    claimedAt: str
    expiresAt: str


class WorkItem(TypedDict):
    id: str
    state: WorkState
    reason: NotRequired[str]
    """Why it waits, failed or is blocked."""
    objective: str
    goalId: NotRequired[str]
    role: NotRequired[str]
    dependsOn: list[str]
    approved: bool
    """A person approved the contract as it stands."""
    awaitsApproval: bool
    """The contract grants something, and is not approved."""
    holder: NotRequired[Holder]
    createdAt: str
    updatedAt: str


class Note(TypedDict):
    """An agent's own words, which nothing has checked."""

    kind: Literal["checkpoint", "decision", "evidence", "result", "output"]
    agent: str
    at: str
    strength: Strength
    label: NotRequired[str]
    text: str
    next: list[str]
    """A checkpoint's next steps."""
    imported: bool


class WorkEffect(TypedDict):
    """A change that the kernel started under a lease."""

    taskId: str
    agent: str
    at: str
    capability: str
    target: str
    status: TaskStatus
    receiptId: NotRequired[str]
    channel: NotRequired[str]
    exitCode: NotRequired[int]


class WorkReceipt(TypedDict):
    """The receipt of a launch or a verification."""

    receiptId: str
    at: str
    capability: str
    success: bool
    strength: Strength
    summary: str


class Fingerprint(TypedDict):
    """The state of a workspace."""

    revision: NotRequired[str]
    files: str


class Check(TypedDict):
    """One run of one of the contract's commands."""

    commandId: str
    taskId: str
    receiptId: NotRequired[str]
    exitCode: NotRequired[int]
    detail: str
    output: NotRequired[str]
    """The end of what it printed, unless it passed."""


class Verification(TypedDict):
    verdict: Literal["passed", "failed", "inconclusive"]
    reason: str
    strength: Strength
    at: str
    receiptId: str
    revision: int
    fingerprint: Fingerprint
    checks: list[Check]
    awaitsReview: bool
    """Nothing but a person's review is missing."""
    disturbed: list[str]
    """What changed while the commands ran."""
    outsideScope: list[str]
    """What has changed outside the scope since the item was first claimed."""


class WorkDetail(WorkItem):
    workspace: str
    contract: Contract
    contractDigest: str
    revision: int
    runId: NotRequired[str]
    """The workflow run that delegated it."""
    notes: list[Note]
    effects: list[WorkEffect]
    receipts: list[WorkReceipt]
    verification: NotRequired[Verification]
    stale: bool
    """The workspace or the contract has changed since that verification."""
    handoffId: NotRequired[str]


class WorkPage(TypedDict):
    items: list[WorkItem]
    next: NotRequired[int]
    """The `after` of the next page, if there may be one."""


class WorkApproval(WorkItem):
    approvalId: NotRequired[str]
    next: NotRequired[str]
    """Present while a person has yet to answer: where they can."""


class Claim(WorkItem):
    token: str
    """The lease's secret."""
    contract: Contract
    attempt: int
    """How many claims it has had. Above 1, there is earlier work to read about."""


class WorkVerification(Verification):
    id: str
    state: WorkState
    approvalId: NotRequired[str]
    next: NotRequired[str]
    """Present while a person has yet to answer: where they can."""


class HandoffOmissions(TypedDict):
    """What was left out to keep within the byte limit."""

    notes: int
    effects: int
    receipts: int
    openSteps: int
    contract: bool


class Handoff(TypedDict):
    """What one agent needs to go on where another stopped."""

    schemaVersion: str
    id: str
    itemId: str
    createdAt: str
    state: WorkState
    title: str
    contractDigest: str
    revision: int
    approved: bool
    contract: NotRequired[Contract]
    """Absent if it did not fit."""
    fingerprint: Fingerprint
    stale: bool
    openSteps: list[str]
    notes: list[Note]
    effects: list[WorkEffect]
    receipts: list[WorkReceipt]
    omitted: HandoffOmissions


class Goal(TypedDict):
    id: str
    title: str
    constraints: NotRequired[str]
    createdAt: str
    workspace: str
    counts: dict[WorkState, int]
    """Its items by state. A state with none is left out."""


class WorkOverview(TypedDict):
    counts: dict[WorkState, int]
    goals: list[Goal]
    claimed: list[WorkItem]
