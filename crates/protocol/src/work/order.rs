//! What callers ask of the ledger.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Contract, Ending, Envelope, Name, NoteKind, Prose, Remark, State, Token};
use crate::{
    Id,
    bounded::{Int, List, Text},
};

/// Seconds for which a lease lasts without a heartbeat.
pub type Ttl = Int<1, 86_400>;
pub type HandoffBytes = Int<1024, 1_048_576>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NewGoal {
    pub title: Text<1, 2000>,
    pub constraints: Option<Prose>,
    pub idempotency_key: Option<Name>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NewItem {
    /// For work with no contract, which only a person can accept
    pub objective: Option<Prose>,
    pub contract: Option<Contract>,
    pub goal_id: Option<Id>,
    pub role: Option<Name>,
    #[serde(default)]
    pub depends_on: List<Id, 0, 100>,
    pub idempotency_key: Option<Name>,
}

/// Which items to list. They come oldest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Filter {
    pub goal_id: Option<Id>,
    pub state: Option<State>,
    pub role: Option<Name>,
    /// The `next` of the page before.
    pub after: Option<i64>,
    pub limit: Option<Int<1, 1000>>,
}

/// Whose note it is.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Author {
    Holder(Token),
    /// Only while nobody holds the item.
    Named(Name),
}

/// An agent that is free for one item of a role.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Slot {
    pub agent: Name,
    pub role: Name,
}

impl FromStr for Slot {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (agent, role) = text.rsplit_once(':').ok_or("expected AGENT:ROLE")?;
        Ok(Self { agent: agent.parse()?, role: role.parse()? })
    }
}

/// How the holder says that its work ended, with what it wants noted about that.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Report {
    pub ending: Ending,
    pub remarks: Vec<Remark>,
}

impl From<Envelope> for Report {
    fn from(envelope: Envelope) -> Self {
        let evidence = envelope.evidence.iter().map(|exhibit| exhibit.remark());
        let remarks = evidence.chain([Remark::new(NoteKind::Result, envelope.summary)]).collect();
        Self { ending: envelope.status, remarks }
    }
}
