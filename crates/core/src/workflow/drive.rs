//! Taking a run as far as it will go.

use melra_protocol::{
    Result,
    workflow::{NodeId, NodeState, NodeStatus, Run, RunStatus},
};

/// Advances until the run halts, or until a wave changes nothing because nobody has answered. Between
/// waves, `ask` is given the first node that waits for somebody.
pub fn drive(
    mut advance: impl FnMut() -> Result<Run>,
    mut ask: impl FnMut(&NodeId) -> Result<()>,
) -> Result<Run> {
    let mut last: Option<Run> = None;
    loop {
        let run = advance()?;
        if run.status.is_halted() || last.is_some_and(|last| stands_as(&last, &run)) {
            return Ok(run);
        }
        if let Some(node) = waiting_node(&run) {
            ask(node)?;
        }
        last = Some(run);
    }
}

/// Whether `run` has got no further than `other`. A challenge that was only issued again is no progress.
fn stands_as(run: &Run, other: &Run) -> bool {
    let progress = |state: &NodeState| {
        (state.status, state.task_ids.clone(), state.approval.as_ref().map(|it| it.task_id))
    };
    run.status == other.status && run.nodes.values().map(progress).eq(other.nodes.values().map(progress))
}

fn waiting_node(run: &Run) -> Option<&NodeId> {
    let matters =
        |state: &NodeState| run.status != RunStatus::Failed || state.status != NodeStatus::AwaitingInput;
    let waiting = run.nodes.iter().find(|(_, state)| state.status.is_waiting() && matters(state));
    waiting.filter(|_| run.status != RunStatus::Cancelled).map(|(id, _)| id)
}
