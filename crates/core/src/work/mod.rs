//! The rules of the work ledger.
//!
//! Each command is a method of [`Item`] that takes the time and any new id as input, changes the item, and
//! returns what happened. [`apply`] runs one against a [`Book`], and carries its consequences to the item's
//! dependents. The kernel's book is a transaction, so a refusal or a crash leaves nothing half done.

mod authority;
mod contract;
mod graph;
mod handoff;
mod import;
mod lease;
mod notes;
mod outcome;
mod plan;
#[cfg(test)]
mod properties;
mod tree;
mod verdict;

use std::path::PathBuf;

pub use authority::{Basis, Start, Warrant};
pub use contract::{choose, in_scope};
pub use graph::{Book, Draft, apply, create, depend};
pub use handoff::fit;
pub use import::{Adopted, adopt};
pub use lease::{Bid, Lease, stale_lease};
use melra_protocol::{
    Code, Digest, Fault, Id, Result, Time,
    work::{Contract, Fingerprint, Happening, Holder, Name, State, Steps, Summary, Verification},
};
pub use plan::drafts;
use serde::{Deserialize, Serialize};
pub use tree::Tree;
pub use verdict::Findings;

/// What a command did to an item, or why it was refused.
pub type Applied = Result<Vec<Happening>>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: Id,
    pub workspace: PathBuf,
    pub goal: Option<Id>,
    pub role: Option<Name>,
    /// The workflow run that delegated it.
    pub run: Option<Id>,
    pub contract: Contract,
    /// Rises with each edit of the contract.
    pub revision: u32,
    approved: bool,
    /// The last contract that a person approved, once it has been edited.
    pub superseded: Option<Contract>,
    pub depends_on: Vec<Id>,
    /// The worst standing among its dependencies.
    upstream: Standing,
    stage: Stage,
    lease: Option<Lease>,
    pub claims: u32,
    /// The idempotency key of the last claim.
    claim_key: Option<Digest>,
    /// The workspace as it was when a person accepted the work.
    accepted: Option<Fingerprint>,
    pub verification: Option<Verification>,
    /// What its latest checkpoint says is left.
    pub open_steps: Steps,
    pub handoff: Option<Id>,
    /// How many events it has.
    pub events: i64,
    pub created_at: Time,
    pub updated_at: Time,
}

/// Where the item's own work stands. With its dependencies and its approval, that gives its [`State`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Stage {
    Open,
    Claimed,
    Submitted,
    Verified,
    Failed(String),
    Blocked(String),
    Cancelled,
}

/// What an item's state means for those that depend on it, best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Standing {
    Met,
    Pending,
    Broken,
}

impl Item {
    pub fn state(&self) -> State {
        match (&self.stage, self.upstream) {
            (Stage::Open, Standing::Broken) | (Stage::Blocked(_), _) => State::Blocked,
            (Stage::Open, Standing::Met) if !self.awaits_approval() => State::Ready,
            (Stage::Open, _) => State::Waiting,
            (Stage::Claimed, _) => State::Claimed,
            (Stage::Submitted, _) => State::Submitted,
            (Stage::Verified, _) => State::Verified,
            (Stage::Failed(_), _) => State::Failed,
            (Stage::Cancelled, _) => State::Cancelled,
        }
    }

    pub const fn is_finished(&self) -> bool {
        matches!(self.stage, Stage::Verified | Stage::Cancelled)
    }

    pub fn summary(&self) -> Summary {
        Summary {
            id: self.id,
            state: self.state(),
            reason: self.reason().map(String::from),
            objective: self.contract.objective.clone(),
            goal_id: self.goal,
            role: self.role.clone(),
            depends_on: self.depends_on.clone(),
            approved: self.approved,
            awaits_approval: self.awaits_approval(),
            holder: self.lease.as_ref().map(|lease| Holder {
                agent: lease.agent.clone(),
                claimed_at: lease.claimed_at,
                expires_at: lease.expires_at,
            }),
            created_at: self.created_at,
            updated_at: self.updated_at,
        }
    }

    fn reason(&self) -> Option<&str> {
        match (&self.stage, self.upstream) {
            (Stage::Failed(reason) | Stage::Blocked(reason), _) => Some(reason.as_str()),
            (Stage::Open, Standing::Broken) => Some("a dependency failed, is blocked or was cancelled"),
            (Stage::Open, _) if self.awaits_approval() => Some("its contract awaits a person's approval"),
            (Stage::Open, Standing::Pending) => Some("a dependency is not verified yet"),
            _ => None,
        }
    }

    fn standing(&self) -> Standing {
        match self.state() {
            State::Verified => Standing::Met,
            State::Waiting | State::Ready | State::Claimed | State::Submitted => Standing::Pending,
            State::Failed | State::Blocked | State::Cancelled => Standing::Broken,
        }
    }

    /// The refusal of a command that its state does not allow. `verb` completes "it cannot be".
    fn conflict(&self, verb: &str) -> Fault {
        let (state, why) = (self.state(), self.reason().map(|reason| format!(" ({reason})")));
        let cause = format!("Item {} is {state}{}, so it cannot be {verb}", self.id, why.unwrap_or_default());
        Fault::new(Code::WorkStateConflict, cause).about(state)
    }
}

pub fn not_found(id: Id) -> Fault {
    Fault::new(Code::WorkNotFound, format!("There is no work item {id}"))
}
