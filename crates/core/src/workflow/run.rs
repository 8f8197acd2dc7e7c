//! A run as a whole: which nodes go next, and the events that record what became of them.
//!
//! A run changes only by having an event applied to it, so replaying its events gives the run.

use std::collections::BTreeMap;

use melra_protocol::{
    Code, Fault, Id, Result, Time,
    receipt::SCHEMA_VERSION,
    workflow::{
        Control, Definition, Event, Happening, Node, NodeId, NodeKind, NodeState, NodeStatus, Run, RunStatus,
        Shift,
    },
};

use super::{
    Facts, Schedule,
    graph::{is_compensation, prerequisites},
};

/// The nodes that one advance works on.
#[derive(Default)]
pub struct Wave<'a> {
    pub nodes: Vec<&'a Node>,
    /// They are compensations: each must be over before the next starts.
    pub in_order: bool,
}

/// The first events of a run.
pub fn create(definition: &Definition, id: Id, trace_id: Id, now: Time) -> Vec<Happening> {
    let run = Run {
        schema_version: SCHEMA_VERSION.into(),
        id,
        definition_id: definition.id,
        definition_version: definition.version.get(),
        status: RunStatus::Draft,
        state_version: 0,
        nodes: definition.nodes.iter().map(|node| (node.id.clone(), NodeState::default())).collect(),
        trace_id,
        error: None,
        created_at: now,
        updated_at: now,
    };
    vec![
        Happening::Created { run },
        Happening::StatusChanged(Shift { from: RunStatus::Draft, to: RunStatus::Planned, error: None }),
    ]
}

/// The run after these events, starting from `run` or from nothing; or none, if they do not follow on.
pub fn replay<'e>(run: Option<Run>, events: impl IntoIterator<Item = &'e Event>) -> Option<Run> {
    let apply = |run: Option<Run>, event: &Event| {
        let mut run = match (&event.happening, run) {
            (Happening::Created { run }, None) => run.clone(),
            (_, run) => run?,
        };
        if let Happening::NodeChanged { node_id, state, .. } = &event.happening {
            run.nodes.insert(node_id.clone(), state.clone());
        }
        if let Some(shift) = event.happening.shift() {
            (run.status, run.error) = (shift.to, shift.error.clone());
        }
        (run.state_version, run.updated_at) = (run.state_version + 1, event.occurred_at);
        (event.sequence == run.state_version).then_some(Some(run))
    };
    events.into_iter().try_fold(run, apply)?
}

impl<'a> Schedule<'a> {
    pub fn wave(self) -> Result<Wave<'a>> {
        let nodes = self.definition.nodes.iter();
        match self.run.status {
            RunStatus::VerifiedComplete | RunStatus::Cancelled => Ok(Wave::default()),
            status if status.is_halted() => {
                Err(Fault::new(Code::WorkflowHalted, format!("The run is {status}")).about(status))
            }
            RunStatus::Failed => {
                let outstanding = |node: &&Node| is_compensation(node) && !self.is_over(node);
                Ok(Wave { nodes: nodes.rev().filter(outstanding).collect(), in_order: true })
            }
            _ => {
                let mut open: Vec<_> = nodes.filter(|node| self.is_open(node)).collect();
                if open.iter().any(|node| self.status_of(&node.id).is_waiting()) {
                    open.retain(|node| self.status_of(&node.id).is_waiting());
                }
                open.sort_by_key(|node| &node.id);
                Ok(Wave { nodes: open, in_order: false })
            }
        }
    }

    /// Whether a node is free to start, or has started and has no outcome.
    pub fn is_open(self, node: &Node) -> bool {
        let free = || prerequisites(self.definition, node).iter().all(|id| self.status_of(id).is_done());
        !is_compensation(node) && !self.is_over(node) && free()
    }

    /// The events that end a wave over `nodes`.
    pub fn conclude(self, nodes: &[&'a Node], facts: &mut Facts<'_>) -> Vec<Happening> {
        // A failed run's unknown nodes are in no wave, but a person may have settled them.
        let unknown = |node: &&Node| {
            self.status_of(&node.id) == NodeStatus::RecoveryRequired
                && !nodes.iter().any(|it| it.id == node.id)
        };
        let states = nodes
            .iter()
            .copied()
            .chain(self.definition.nodes.iter().filter(unknown))
            .map(|node| (node, self.node_state(node, facts)));
        let (mut events, shift) = self.restate(states.collect());
        let saved = events.iter().any(|event| {
            let checkpoint = |id| self.definition.node(id).is_some_and(|node| matches!(node.kind, NodeKind::Checkpoint(_)));
            matches!(event, Happening::NodeChanged { node_id, state, .. } if state.status.is_done() && checkpoint(node_id))
        });
        // A pause or a cancel that came during the wave stands.
        let stands = self.run.status.is_halted() || self.run.status == RunStatus::Cancelled;
        events.extend((shift.to != shift.from && !stands).then_some(Happening::StatusChanged(shift)));
        let sequence = self.run.state_version + events.len() as i64 + 1;
        events.extend(saved.then_some(Happening::CheckpointSaved { sequence }));
        events
    }

    /// The events that bring a run up to date with its tasks, when a host starts.
    pub fn recover(self, facts: &mut Facts<'_>) -> Vec<Happening> {
        let states = self
            .definition
            .nodes
            .iter()
            .filter(|node| self.is_open(node))
            .map(|node| (node, self.node_state(node, facts)));
        // Only tasks can have changed behind the run's back. Any other node waits for its wave.
        let changed = states.filter(|(node, state)| {
            !state.task_ids.is_empty() && self.run.nodes.get(&node.id) != Some(state)
        });
        let (mut events, shift) = self.restate(changed.collect());
        events.push(if shift.to == RunStatus::RecoveryRequired {
            Happening::RecoveryRequired(shift)
        } else {
            Happening::Recovered(shift)
        });
        events
    }

    pub fn control(self, action: Control) -> Result<Vec<Happening>> {
        let from = self.run.status;
        let halt = |to, event: fn(Shift) -> Happening| match from {
            _ if from == to => Ok(Vec::new()),
            _ if from.is_finished() => {
                Err(Fault::new(Code::WorkflowNotHaltable, format!("The run is {from}")))
            }
            _ => Ok(vec![event(Shift { from, to, error: None })]),
        };
        match action {
            Control::Pause => halt(RunStatus::Paused, Happening::Paused),
            Control::Suspend => halt(RunStatus::Suspended, Happening::Suspended),
            Control::Resume if from.is_halted() => {
                let (mut events, shift) = self.restate(Vec::new());
                events.push(Happening::Resumed(shift));
                Ok(events)
            }
            Control::Resume => Err(Fault::new(Code::WorkflowNotPaused, format!("The run is {from}"))),
        }
    }

    /// The events of a cancel, given that the run's pending tasks have been cancelled.
    pub fn cancel(self, facts: &mut Facts<'_>) -> Vec<Happening> {
        let from = self.run.status;
        if matches!(from, RunStatus::VerifiedComplete | RunStatus::Cancelled) {
            return Vec::new();
        }
        let changes = self.definition.nodes.iter().filter(|node| !self.is_over(node)).map(|node| {
            let state = if self.is_open(node) {
                self.node_state(node, facts)
            } else {
                self.run.nodes.get(&node.id).cloned().unwrap_or_default()
            };
            // What did happen, or may have, is not written off.
            let kept = !state.task_ids.is_empty()
                && (state.status.is_done() || state.status == NodeStatus::RecoveryRequired);
            self.changed(
                node,
                if kept {
                    state
                } else {
                    NodeState { status: NodeStatus::Cancelled, approval: None, prompt: None, ..state }
                },
            )
        });
        changes.chain([Happening::Cancelled(Shift { from, to: RunStatus::Cancelled, error: None })]).collect()
    }

    /// Events for these new states, and the status that the run then has.
    fn restate(self, states: Vec<(&Node, NodeState)>) -> (Vec<Happening>, Shift) {
        let mut all: BTreeMap<&NodeId, &NodeState> = self.run.nodes.iter().collect();
        all.extend(states.iter().map(|(node, state)| (&node.id, state)));
        let (compensations, forward): (Vec<_>, Vec<_>) =
            self.definition.nodes.iter().partition(|node| is_compensation(node));
        let forward: Vec<&NodeState> = forward.iter().filter_map(|node| all.get(&node.id).copied()).collect();
        let first = |status| forward.iter().find(|state| state.status == status);

        let (to, error) = match first(NodeStatus::Failed).or(first(NodeStatus::Cancelled)) {
            Some(failed) => (RunStatus::Failed, failed.error.clone()),
            _ if first(NodeStatus::RecoveryRequired).is_some() => {
                (RunStatus::RecoveryRequired, Some("workflow_contains_unreconciled_mutation".into()))
            }
            _ if first(NodeStatus::AwaitingApproval).is_some() => (RunStatus::AwaitingApproval, None),
            _ if first(NodeStatus::AwaitingInput).is_some() => (RunStatus::AwaitingInput, None),
            _ if forward.iter().all(|state| state.status.is_done()) => (RunStatus::VerifiedComplete, None),
            _ => (RunStatus::Running, None),
        };
        let needless =
            compensations.into_iter().filter(|node| to == RunStatus::VerifiedComplete && !self.is_over(node));
        let skipped =
            needless.map(|node| (node, NodeState { status: NodeStatus::Skipped, ..NodeState::default() }));
        let events =
            states.iter().cloned().chain(skipped).map(|(node, state)| self.changed(node, state)).collect();
        (events, Shift { from: self.run.status, to, error })
    }

    fn changed(self, node: &Node, state: NodeState) -> Happening {
        Happening::NodeChanged { node_id: node.id.clone(), from: self.status_of(&node.id), state }
    }

    fn is_over(self, node: &Node) -> bool {
        let status = self.status_of(&node.id);
        status.is_done() || status.is_failure()
    }

    fn status_of(self, id: &NodeId) -> NodeStatus {
        self.run.nodes.get(id).map(|state| state.status).unwrap_or_default()
    }
}
