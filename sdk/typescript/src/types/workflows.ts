// Workflow definitions, and their runs.

import type { Predicate, TaskRequest } from "./requests.js";
import type { Challenge, Task } from "./tasks.js";

export interface WorkflowDefinition {
  schemaVersion: "1.0.0";
  /** A UUID of your choice. Each run gets an id of its own. */
  id: string;
  version: number;
  name: string;
  description?: string;
  nodes: WorkflowNode[];
}

export interface NodeBase {
  id: string;
  dependsOn?: string[];
}

export interface OperationNode extends NodeBase {
  type: "operation";
  request: TaskRequest;
}

export interface ApprovalNode extends NodeBase {
  type: "approval";
  forNodeId: string;
}

export interface ConditionNode extends NodeBase {
  type: "condition";
  sourceNodeId: string;
  predicate: Predicate;
  whenTrue?: TaskRequest[];
  whenFalse?: TaskRequest[];
}

export interface ParallelNode extends NodeBase {
  type: "parallel";
  branches: TaskRequest[][];
}

export interface BoundedLoopNode extends NodeBase {
  type: "bounded_loop";
  body: TaskRequest[];
  maxIterations: number;
  until?: Predicate;
}

export interface CheckpointNode extends NodeBase {
  type: "checkpoint";
}

export interface CompensationNode extends NodeBase {
  type: "compensation";
  forNodeId: string;
  request: TaskRequest;
}

export interface HumanInputNode extends NodeBase {
  type: "human_input";
  prompt: string;
  choices?: string[];
  maxLength?: number;
}

export interface DelegationNode extends NodeBase {
  type: "delegation";
  assignee: string;
  goal: string;
  requiredEvidence?: Predicate[];
}

export type WorkflowNode =
  | OperationNode
  | ApprovalNode
  | ConditionNode
  | ParallelNode
  | BoundedLoopNode
  | CheckpointNode
  | CompensationNode
  | HumanInputNode
  | DelegationNode;

export interface NodeInput {
  nodeId: string;
  value: string;
}

export type RunStatus =
  | "draft"
  | "planned"
  | "running"
  | "awaiting_approval"
  | "awaiting_input"
  | "paused"
  | "suspended"
  | "verified_complete"
  | "recovery_required"
  | "failed"
  | "cancelled";

export type NodeStatus =
  | "pending"
  | "running"
  | "awaiting_approval"
  | "awaiting_input"
  | "verified_complete"
  | "skipped"
  | "compensated"
  | "recovery_required"
  | "failed"
  | "cancelled";

export interface Run {
  schemaVersion: string;
  id: string;
  definitionId: string;
  definitionVersion: number;
  status: RunStatus;
  /** The sequence number of its last event. */
  stateVersion: number;
  nodes: Record<string, NodeState>;
  traceId: string;
  error?: string;
  createdAt: string;
  updatedAt: string;
}

export interface NodeState {
  status: NodeStatus;
  taskIds: string[];
  approval?: Challenge;
  iterations?: number;
  prompt?: string;
  input?: string;
  error?: string;
}

export interface RunEvent {
  schemaVersion: string;
  id: string;
  aggregateId: string;
  sequence: number;
  traceId: string;
  /** Such as `workflow.node_changed`. */
  type: string;
  data: Record<string, unknown>;
  occurredAt: string;
}

/** What one advance did. */
export interface Wave {
  run: Run;
  tasks: Task[];
  events: RunEvent[];
}
