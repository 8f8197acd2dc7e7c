//! The workflow scheduler.
//!
//! It keeps no cursor. Where a node stands is worked out each time by walking its definition against the
//! tasks on record, so a node is complete only if every step that it defines has a verified task, and a
//! restart at any instant finds the same place.

mod drive;
mod graph;
mod lane;
mod run;

use std::collections::BTreeMap;

pub use drive::drive;
pub use graph::validate;
pub use lane::{Fact, Facts, Lane, Need, Step};
use melra_protocol::{
    Code, Fault, Result,
    receipt::Strength,
    workflow::{Definition, Node, NodeId, NodeKind},
};
pub use run::{Wave, create, replay};
use serde::{Deserialize, Serialize};

/// A run, with all that it is scheduled from.
#[derive(Clone, Copy)]
pub struct Schedule<'a> {
    pub definition: &'a Definition,
    pub run: &'a melra_protocol::workflow::Run,
    pub decided: &'a Decided,
}

/// What was settled once, because asking again could give another answer.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Decided {
    /// The results of a node's own predicates: one, or one for each iteration.
    pub verdicts: BTreeMap<NodeId, Vec<bool>>,
    pub answers: BTreeMap<NodeId, (String, Strength)>,
}

/// Refuses an answer that the node does not take.
pub fn check_answer(node: &Node, value: &str) -> Result<()> {
    let refuse = |code, cause: String| Err(Fault::new(code, cause).about(&node.id));
    match &node.kind {
        _ if value.is_empty() => Err(Fault::new(Code::InvalidInput, "The answer is empty")),
        NodeKind::HumanInput(asked) if value.encode_utf16().count() > asked.max_length.count() => refuse(
            Code::WorkflowInputTooLong,
            format!("It takes at most {} characters", asked.max_length.get()),
        ),
        NodeKind::HumanInput(asked)
            if !asked.choices.is_empty() && !asked.choices.iter().any(|it| it.as_str() == value) =>
        {
            let choices: Vec<_> = asked.choices.iter().map(|choice| choice.as_str()).collect();
            refuse(Code::WorkflowInputNotAChoice, format!("Its choices are: {}", choices.join(", ")))
        }
        _ => Ok(()),
    }
}
