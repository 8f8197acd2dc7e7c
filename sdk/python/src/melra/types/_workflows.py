"""Workflow definitions, and their runs."""

from typing import Any, Literal, NotRequired, TypedDict

from ._requests import Predicate, TaskRequest
from ._tasks import Challenge, Task


class NodeBase(TypedDict):
    id: str
    dependsOn: NotRequired[list[str]]


class OperationNode(NodeBase):
    type: Literal["operation"]
    request: TaskRequest


class ApprovalNode(NodeBase):
    type: Literal["approval"]
    forNodeId: str


class ConditionNode(NodeBase):
    type: Literal["condition"]
    sourceNodeId: str
    predicate: Predicate
    whenTrue: NotRequired[list[TaskRequest]]
    whenFalse: NotRequired[list[TaskRequest]]


class ParallelNode(NodeBase):
    type: Literal["parallel"]
    branches: list[list[TaskRequest]]


class BoundedLoopNode(NodeBase):
    type: Literal["bounded_loop"]
    body: list[TaskRequest]
    maxIterations: int
    until: NotRequired[Predicate]


class CheckpointNode(NodeBase):
    type: Literal["checkpoint"]


class CompensationNode(NodeBase):
    type: Literal["compensation"]
    forNodeId: str
    request: TaskRequest


class HumanInputNode(NodeBase):
    type: Literal["human_input"]
    prompt: str
    choices: NotRequired[list[str]]
    maxLength: NotRequired[int]


class DelegationNode(NodeBase):
    type: Literal["delegation"]
    assignee: str
    goal: str
    requiredEvidence: NotRequired[list[Predicate]]


WorkflowNode = (
    OperationNode
    | ApprovalNode
    | ConditionNode
    | ParallelNode
    | BoundedLoopNode
    | CheckpointNode
    | CompensationNode
    | HumanInputNode
    | DelegationNode
)


class WorkflowDefinition(TypedDict):
    schemaVersion: Literal["1.0.0"]
    id: str
    """A UUID of your choice. Each run gets an id of its own."""
    version: int
    name: str
    description: NotRequired[str]
    nodes: list[WorkflowNode]


class NodeInput(TypedDict):
    nodeId: str
    value: str


RunStatus = Literal[
    "draft",
    "planned",
    "running",
    "awaiting_approval",
    "awaiting_input",
    "paused",
    "suspended",
    "verified_complete",
    "recovery_required",
    "failed",
    "cancelled",
]


NodeStatus = Literal[
    "pending",
    "running",
    "awaiting_approval",
    "awaiting_input",
    "verified_complete",
    "skipped",
    "compensated",
    "recovery_required",
    "failed",
    "cancelled",
]


class NodeState(TypedDict):
    status: NodeStatus
    taskIds: list[str]
    approval: NotRequired[Challenge]
    iterations: NotRequired[int]
    prompt: NotRequired[str]
    input: NotRequired[str]
    error: NotRequired[str]


class Run(TypedDict):
    schemaVersion: str
    id: str
    definitionId: str
    definitionVersion: int
    status: RunStatus
    stateVersion: int
    """The sequence number of its last event."""
    nodes: dict[str, NodeState]
    traceId: str
    error: NotRequired[str]
    createdAt: str
    updatedAt: str


class RunEvent(TypedDict):
    schemaVersion: str
    id: str
    aggregateId: str
    sequence: int
    traceId: str
    type: str
    """Such as `workflow.node_changed`."""
    data: dict[str, Any]
    occurredAt: str


class Wave(TypedDict):
    """What one advance did."""

    run: Run
    tasks: list[Task]
    events: list[RunEvent]
