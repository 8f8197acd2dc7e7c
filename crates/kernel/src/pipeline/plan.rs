//! Judges a request, and records it as a task. Nothing runs.

use melra_core::{evidence, task::TaskState};
use melra_protocol::{
    Code, Fault, Id, Result, Time,
    bounded::List,
    operation::{FileAction, FileOperation, Operation},
    request::{NO_GOAL, Request},
    task::{Classified, Forecast, Outcome},
};

use super::{ask, authorise, classify, deduplicate};
use crate::{
    session::Context,
    store::{Durability, Plan, TaskRecord},
};

/// A new task, or the one that this request repeats. With `join`, an identical task that is pending or
/// running counts as that, even without an idempotency key.
pub(crate) fn plan(context: &Context<'_>, request: Request, join: bool) -> Result<TaskRecord> {
    let (state, plan) = draft(context, request);
    let join = join && state.decision.outcome != Outcome::Deny;
    context.kernel.commit(Durability::Deferred, |tx| {
        match deduplicate::find(**tx, context, &state, &plan.request, join)? {
            Some(first) => Ok(first),
            None => tx.insert_task(context.origin, state, plan),
        }
    })
}

pub(crate) fn forecast(context: &Context<'_>, request: Request) -> Forecast {
    let (state, plan) = draft(context, request);
    let classified = Classified { capability: plan.request.operation.capability(), target: plan.target };
    Forecast { decision: state.decision, challenge: state.challenge, classified }
}

pub(crate) fn draft(context: &Context<'_>, mut request: Request) -> (TaskState, Plan) {
    if request.required_evidence.is_empty() {
        request.required_evidence = List::fitted(evidence::derive(&request.operation));
    }
    let (id, now) = (Id::fresh(), Time::now());
    let (state, target) = match authorise::check(context, &request, classify::resolve(context, &request)) {
        Err(denied) => (TaskState::planned(id, denied.decision, None, now), denied.target),
        Ok(authorized) => {
            let confirm = authorized.decision.outcome == Outcome::Confirm;
            let challenge = confirm.then(|| ask::challenge(context, id, &request));
            // A client shows its user the plan, so its approval is for the world as it is now.
            let for_client = challenge.as_ref().is_some_and(|challenge| challenge.is_for_client());
            let prepared =
                for_client.then(|| authorized.resolved.prepare(context, &request.operation).ok()).flatten();
            let binding = prepared.map(|prepared| ask::binding(context, &request, &prepared));
            let state = TaskState { binding, ..TaskState::planned(id, authorized.decision, challenge, now) };
            (state, authorized.resolved.class.target)
        }
    };
    (state, Plan { request, target })
}

/// The request that takes a task back. It is an ordinary effect, judged and approved like any other.
pub(crate) fn undo_request(task: &TaskRecord) -> Result<Request> {
    let Operation::File(file) = task.operation() else {
        return Err(Fault::new(Code::UndoUnavailable, "Only a file effect can be undone"));
    };
    let undo =
        FileOperation { task_id: Some(task.id()), ..FileOperation::new(FileAction::Undo, file.path.clone()) };
    Ok(Request {
        identity: task.plan.request.identity.clone(),
        ..Request::new(NO_GOAL, Operation::File(undo))
    })
}
