//! Workflow runs, as the person sees and steers them.

use melra_core::workflow::Schedule;
use melra_protocol::{
    Code, Fault, Id, Result, Time,
    console::{EventRow, NodeDetail, RunDetail, RunRow},
    question::Question,
    task::Status,
    text::visible,
    workflow::{Control, Event, Happening, Node, NodeId, NodeKind, NodeStatus, Run, RunStatus},
};

use super::{Operator, history};
use crate::{
    Caller,
    session::Session,
    store::{Db, RunRecord, Stored},
    workflow::{self, node_of, with_facts},
};

/// The events that the console shows of a run, and the tasks that it shows of a node: the newest of each.
const SHOWN: usize = 200;

impl Operator {
    /// Runs planned before the one at `before`, newest first.
    pub fn runs(&self, before: Option<i64>, limit: u32) -> Result<Vec<RunRow>> {
        let found =
            self.kernel.store.read(|db| db.recent_runs(before.unwrap_or(i64::MAX), limit.min(500)))?;
        let rows = found.into_iter().map(|(seq, run_id, at)| {
            let (at, nothing) = (Time::from_millis(at), String::new);
            self.run(run_id).map(|record| row(&record)).unwrap_or_else(|_| RunRow {
                seq,
                run_id,
                name: nothing(),
                status: RunStatus::Failed,
                client: nothing(),
                workspace: nothing(),
                created_at: at,
                updated_at: at,
                done: 0,
                total: 0,
                damaged: true,
            })
        });
        Ok(rows.collect())
    }

    /// A run with its nodes as they stand this instant, which during a wave is ahead of its events.
    pub fn run_detail(&self, id: Id) -> Result<RunDetail> {
        let (record, advancing) = (self.run(id)?, self.kernel.flights.contains(id));
        self.kernel.store.read(|db| {
            Ok(RunDetail {
                row: row(&record),
                description: record.definition.description.as_deref().map(visible),
                error: record.run.error.as_deref().map(visible),
                advancing,
                nodes: record
                    .definition
                    .nodes
                    .iter()
                    .map(|node| node_detail(db, &record, node))
                    .collect::<Stored<_>>()?,
                events: db
                    .events(&record, record.run.state_version - SHOWN as i64)?
                    .iter()
                    .map(event_row)
                    .collect(),
            })
        })
    }

    /// A run's events after sequence number `after`.
    pub fn run_events(&self, id: Id, after: i64) -> Result<Vec<Event>> {
        let record = self.run(id)?;
        self.kernel.store.read(|db| db.events(&record, after))
    }

    pub fn control_run(&self, id: Id, action: Control) -> Result<Run> {
        workflow::control(&self.kernel, &self.run(id)?, action)
    }

    pub fn cancel_run(&self, id: Id) -> Result<Run> {
        workflow::cancel(&self.kernel, &self.run(id)?)
    }

    /// Advances a run under the settings that it was planned with, until it ends or a question goes unanswered.
    pub fn drive(&self, id: Id) -> Result<Run> {
        let (origin, caller) = (self.run(id)?.origin, Caller::default());
        let session = Session::open(&self.kernel, origin.settings.clone(), origin.client.clone());
        let mut last: Option<Run> = None;
        loop {
            let run = workflow::advance(&session, id, &[], &[], &Caller::impatient())?.run;
            if run.status.is_halted() || last.is_some_and(|last| last.stands_as(&run)) {
                return Ok(run);
            }
            if let Some(Ok(question)) = run.waiting_node().map(|node| self.ask_about_node(id, node)) {
                self.await_answer(question.id, &caller);
            }
            last = Some(run);
        }
    }

    /// Opens the question that a node waits on: an approval, an answer, or an unknown outcome.
    pub fn ask_about_node(&self, id: Id, node: &NodeId) -> Result<Question> {
        let record = self.run(id)?;
        let node = node_of(&record, node)?;
        // A compensation waits on its target's outcome.
        let subject = match &node.kind {
            NodeKind::Compensation(it)
                if record.run.nodes.get(&node.id).is_some_and(|state| state.task_ids.is_empty()) =>
            {
                node_of(&record, &it.for_node_id)?
            }
            _ => node,
        };
        let state = self
            .kernel
            .store
            .read(|db| with_facts(db, &record, |facts| record.schedule().node_state(subject, facts)))?;
        let is_unknown = |task: &&Id| {
            self.kernel
                .store
                .read(|db| db.task(**task))
                .is_ok_and(|task| task.state.status == Status::RecoveryRequired)
        };
        match (state.task_ids.iter().find(is_unknown), state.approval) {
            (Some(task), _) => self.request_outcome(*task),
            (None, Some(challenge)) => self.question(Some(challenge.approval_id)),
            _ if state.status == NodeStatus::AwaitingInput && record.schedule().is_open(node) => {
                workflow::ask(&self.kernel, &record, node)
            }
            _ => Err(Fault::new(
                Code::ApprovalNotFound,
                format!("'{}' waits for nobody; advance the run", node.id),
            )),
        }
    }

    pub(super) fn run(&self, id: Id) -> Result<RunRecord> {
        let record = self.kernel.store.read(|db| db.workflow(id))?;
        self.kernel.check_history_once(&record).map(|()| record)
    }
}

fn row(record: &RunRecord) -> RunRow {
    let run = &record.run;
    RunRow {
        seq: record.seq,
        run_id: run.id,
        name: visible(&record.definition.name),
        status: run.status,
        client: visible(&record.origin.client.to_string()),
        workspace: visible(&record.workspace().to_string_lossy()),
        created_at: run.created_at,
        updated_at: run.updated_at,
        done: run.nodes.values().filter(|state| state.status.is_done()).count(),
        total: run.nodes.len(),
        damaged: false,
    }
}

fn node_detail(db: Db<'_>, record: &RunRecord, node: &Node) -> Stored<NodeDetail> {
    let (schedule, recorded): (Schedule<'_>, _) =
        (record.schedule(), record.run.nodes.get(&node.id).cloned().unwrap_or_default());
    let live = schedule
        .is_open(node)
        .then(|| with_facts(db, record, |facts| schedule.node_state(node, facts)))
        .transpose()?;
    let state = live.filter(|live| !live.task_ids.is_empty() || live.input.is_some()).unwrap_or(recorded);
    let tasks = state
        .task_ids
        .iter()
        .skip(state.task_ids.len().saturating_sub(SHOWN))
        .map(|id| Ok(history::row(&db.task(*id)?)));
    Ok(NodeDetail {
        id: node.id.clone(),
        kind: node.kind.name().into(),
        depends_on: node.depends_on.to_vec(),
        compensates: if let NodeKind::Compensation(it) = &node.kind {
            Some(it.for_node_id.clone())
        } else {
            None
        },
        status: state.status,
        summary: visible(&summary(node)),
        tasks: tasks.collect::<Stored<_>>()?,
        iterations: state.iterations,
        prompt: node.kind.prompt().as_deref().map(visible),
        input: state.input.as_deref().map(visible),
        input_strength: record.decided.answers.get(&node.id).map(|(_, strength)| *strength),
        error: state.error.as_deref().map(visible),
    })
}

fn summary(node: &Node) -> String {
    match &node.kind {
        NodeKind::Operation(_) | NodeKind::Compensation(_) => {
            node.kind.requests().iter().map(|it| history::headline(&it.operation)).collect()
        }
        NodeKind::Approval(it) => format!("Approves and runs {}", it.for_node_id),
        NodeKind::Condition(it) => format!("Tests {} on {}", it.predicate.name(), it.source_node_id),
        NodeKind::Parallel(it) => format!("{} branches", it.branches.len()),
        NodeKind::BoundedLoop(it) => format!("Up to {} times", it.max_iterations.get()),
        NodeKind::Checkpoint(_) => "Marks this point".into(),
        NodeKind::HumanInput(_) | NodeKind::Delegation(_) => node.kind.prompt().unwrap_or_default(),
    }
}

fn event_row(event: &Event) -> EventRow {
    let words = |status: &str| status.replace('_', " ");
    let summary = match &event.happening {
        Happening::Created { .. } => "The run was created".into(),
        Happening::NodeChanged { node_id, state, .. } => {
            format!("{node_id}: {}", words(state.status.as_str()))
        }
        Happening::CheckpointSaved { .. } => "A checkpoint was saved".into(),
        Happening::Recovered(shift) | Happening::RecoveryRequired(shift) => {
            format!("After a restart: {}", words(shift.to.as_str()))
        }
        other => {
            other.shift().map(|shift| format!("The run: {}", words(shift.to.as_str()))).unwrap_or_default()
        }
    };
    let kind = serde_json::json!(event.happening)["type"].as_str().unwrap_or_default().into();
    EventRow { sequence: event.sequence, kind, occurred_at: event.occurred_at, summary }
}
