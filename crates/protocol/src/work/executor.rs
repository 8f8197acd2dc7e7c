//! What an executor is told, and what it answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Contract, Goal, Handoff, Name, NoteKind, Prose, Remark, Verification};
use crate::{
    Digest, Id, Output,
    bounded::{List, Text},
};

words! {
    Ending { Done = "done", Failed = "failed", Blocked = "blocked" }
}

/// An executor's account of one work item
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Envelope {
    pub status: Ending,
    pub summary: Prose,
    #[serde(default)]
    pub evidence: List<Exhibit, 0, 50>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an object, or text of 1 to 10000 characters")]
pub enum Exhibit {
    Text(Prose),
    Fields(Output),
}

impl Exhibit {
    pub(super) fn remark(&self) -> Remark {
        match self {
            Self::Text(text) => Remark::new(NoteKind::Evidence, text.clone()),
            Self::Fields(fields) => Remark {
                label: fields.get("kind").and_then(|kind| kind.as_str()).map(Text::fitted),
                ..Remark::new(NoteKind::Evidence, Text::fitted(serde_json::json!(fields).to_string()))
            },
        }
    }
}

/// A goal's work items and the order between them
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub tasks: List<PlannedTask, 1, 500>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PlannedTask {
    /// Unique in the plan
    pub key: Name,
    /// For work with no contract, which only a person can accept
    pub objective: Option<Prose>,
    pub contract: Option<Contract>,
    pub role: Option<Name>,
    /// Keys of the tasks that must be verified first
    #[serde(default)]
    pub depends_on: List<Name, 0, 100>,
}

/// What the ledger knows that an executor needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Brief {
    pub id: Id,
    pub objective: Prose,
    pub role: Option<Name>,
    pub goal: Option<Goal>,
    pub contract: Contract,
    pub dependencies: Vec<Prerequisite>,
    /// Present if anybody has worked on it or left a note.
    pub handoff: Option<Handoff>,
    pub verification: Option<Verification>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Prerequisite {
    pub id: Id,
    pub objective: Prose,
    /// What its agent said when it submitted.
    pub result: Option<Prose>,
}

words! {
    Purpose { Run = "run", Plan = "plan", Context = "context" }
}

/// A program that the person is about to start from their own terminal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launch {
    /// The item or the goal that it is for.
    pub subject: Id,
    pub purpose: Purpose,
    pub program: String,
    /// Of the whole command line, which may hold secrets.
    pub digest: Digest,
}
