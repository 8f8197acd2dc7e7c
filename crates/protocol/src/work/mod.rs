//! The work ledger: goals, the items that agents owe, and what is handed from one agent to the next.

mod console;
mod contract;
mod event;
mod executor;
mod handoff;
mod order;
mod verification;
mod view;

use std::{fmt, str::FromStr};

pub use console::{Board, Dossier, Visible};
pub use contract::{Command, Contract, Criterion};
pub use event::{Event, Happening, Note, NoteKind, Remark, Steps};
pub use executor::{Brief, Ending, Envelope, Exhibit, Launch, Plan, PlannedTask, Prerequisite, Purpose};
pub use handoff::{Export, ExportedItem, Handoff, Omitted};
pub use order::{Author, Filter, HandoffBytes, NewGoal, NewItem, Report, Slot, Ttl};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use verification::{Check, Fingerprint, Judged, Rehearsal, Rehearsed, Verdict, Verification};
pub use view::{
    Asked, Claim, Counts, Detail, Goal, GoalPage, GoalSummary, Holder, Imported, Overview, Page, Performed,
    PlannedItem, ReceiptLine, Summary,
};

use crate::bounded::Text;

/// An agent's name, a role, or a key.
pub type Name = Text<1, 200>;
/// An objective or a note. It is stored, and never interpreted.
pub type Prose = Text<1, 10_000>;

words! {
    State {
        Waiting = "waiting", Ready = "ready", Claimed = "claimed", Submitted = "submitted",
        Verified = "verified", Failed = "failed", Blocked = "blocked", Cancelled = "cancelled",
    }
}

// The secret of a lease. It has no `Display`, and `Debug` hides it. A doc comment here would be repeated
// in every tool's schema.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Token(Text<1, 100>);

impl Token {
    /// The prefix lets redaction know a token that an agent has quoted.
    pub fn from_secret(secret: [u8; 16]) -> Self {
        Self(Text::fitted(format!("lease_{}", hex::encode(secret))))
    }
}

impl FromStr for Token {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(…)")
    }
}
