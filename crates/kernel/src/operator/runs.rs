//! Steering workflow runs.

use melra_protocol::{
    Code, Fault, Id, Result,
    question::Question,
    task::Status,
    workflow::{Control, NodeId, NodeKind, NodeStatus, Run},
};

use super::Operator;
use crate::{
    Caller,
    session::Session,
    workflow::{self, node_of, with_facts},
};

impl Operator {
    pub fn control_run(&self, id: Id, action: Control) -> Result<Run> {
        workflow::control(&self.kernel, &self.reader().run(id)?, action)
    }

    pub fn cancel_run(&self, id: Id) -> Result<Run> {
        workflow::cancel(&self.kernel, &self.reader().run(id)?)
    }

    /// Advances a run under the settings that it was planned with, until it ends or a question goes unanswered.
    pub fn drive(&self, id: Id) -> Result<Run> {
        let (origin, caller) = (self.reader().run(id)?.origin, Caller::default());
        let session = Session::of(&self.kernel, &origin);
        let advance = || workflow::advance(&session, id, &[], &[], &Caller::impatient()).map(|it| it.run);
        melra_core::workflow::drive(advance, |node| {
            if let Ok(question) = self.ask_about_node(id, node) {
                self.await_answer(question.id, &caller);
            }
            Ok(())
        })
    }

    /// Opens the question that a node waits on: an approval, an answer, or an unknown outcome.
    pub fn ask_about_node(&self, id: Id, node: &NodeId) -> Result<Question> {
        let record = self.reader().run(id)?;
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
}
