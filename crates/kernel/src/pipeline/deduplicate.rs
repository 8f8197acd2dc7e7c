//! Recognises a request that has been made before.

use melra_core::task::TaskState;
use melra_protocol::{
    Code, Fault,
    request::{Effect, Request},
    task::{Outcome, Status},
};

use crate::{
    session::Context,
    store::{Db, Stored, TaskRecord},
};

/// The task that `request` repeats, where `draft` is the task that it would otherwise become.
pub(super) fn find(
    db: Db<'_>,
    context: &Context<'_>,
    draft: &TaskState,
    request: &Request,
    join: bool,
) -> Stored<Option<TaskRecord>> {
    let workspace = &context.confinement.workspace;
    if let Some(key) = &request.idempotency_key {
        return match db.task_by_key(workspace, key)? {
            Some(first) if first.plan.request != *request => Err(Fault::new(
                Code::IdempotencyKeyConflict,
                format!("Task {} used this key for another request", first.id()),
            )
            .into()),
            first => Ok(first),
        };
    }
    // Two reads are harmless, and the second may want newer data.
    if !join || (draft.decision.effect, draft.decision.outcome) == (Effect::Read, Outcome::Allow) {
        return Ok(None);
    }
    for status in [Status::Running, Status::AwaitingApproval, Status::Planned] {
        for id in db.twins(workspace, &request.operation, status)? {
            let twin = db.task(id)?;
            // An agent may word its goal differently when it retries.
            let same = Request { goal: request.goal.clone(), ..twin.plan.request.clone() } == *request
                && twin.origin.client == *context.client;
            if same && !twin.state.has_expired(draft.created_at) {
                return Ok(Some(twin));
            }
        }
    }
    Ok(None)
}

/// Whether the same operation was started before and nobody knows how it ended.
pub(super) fn repeats_unknown(db: Db<'_>, task: &TaskRecord) -> Stored<bool> {
    Ok(!db.twins(task.workspace(), task.operation(), Status::RecoveryRequired)?.is_empty())
}
