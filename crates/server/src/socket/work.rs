//! The command line's calls on a workspace's ledger.

use melra_kernel::Ledger;
use melra_protocol::{
    Id, Result,
    work::{
        Author, Contract, Export, Filter, HandoffBytes, Launch, Name, NewGoal, NewItem, Plan, Remark, Report,
        Slot, Token, Ttl,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json;

/// Each is the method of [`Ledger`] that has its name.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum WorkCall {
    Goals { before: Option<i64> },
    Goal(Id),
    List(Filter),
    Show(Id),
    Events { id: Id, after: i64 },
    Rehearse(Id),
    GetHandoff(Id),
    Export,
    CheckPlan { goal: Id, plan: Plan, roles: Vec<Name> },

    CreateGoal(NewGoal),
    AdoptPlan { goal: Id, plan: Plan, roles: Vec<Name> },
    Dispatch { goal: Id, slots: Vec<Slot>, ttl: Option<Ttl> },
    Add(Box<NewItem>),
    Update { id: Id, contract: Contract },
    Depend { id: Id, on: Id },
    RequestApproval(Id),
    RequestReview(Id),
    Retry(Id),
    Cancel(Id),
    Swept,
    Claim { id: Id, agent: Name, ttl: Option<Ttl>, key: Option<Name> },
    Heartbeat { id: Id, token: Token },
    Release { id: Id, token: Token },
    Report { id: Id, token: Token, report: Report },
    Note { id: Id, author: Author, remark: Remark },
    Verify { id: Id, token: Option<Token> },
    HandOff { id: Id, most: Option<HandoffBytes> },
    Brief(Id),
    Import(Export),
    Launch(Launch),
}

impl WorkCall {
    pub const fn only_reads(&self) -> bool {
        matches!(
            self,
            Self::Goals { .. }
                | Self::Goal(_)
                | Self::List(_)
                | Self::Show(_)
                | Self::Events { .. }
                | Self::Rehearse(_)
                | Self::GetHandoff(_)
                | Self::Export
                | Self::CheckPlan { .. }
        )
    }

    pub(crate) fn answer(self, ledger: &Ledger<'_>) -> Result<Value> {
        match self {
            Self::Goals { before } => json(ledger.goals(before)?),
            Self::Goal(id) => json(ledger.goal(id)?),
            Self::List(filter) => json(ledger.list(&filter)?),
            Self::Show(id) => json(ledger.show(id)?),
            Self::Events { id, after } => json(ledger.events(id, after)?),
            Self::Rehearse(id) => json(ledger.rehearse(id)?),
            Self::GetHandoff(id) => json(ledger.get_handoff(id)?),
            Self::Export => json(ledger.export()?),
            Self::CheckPlan { goal, plan, roles } => ledger.check_plan(goal, &plan, &roles).and_then(json),
            Self::CreateGoal(new) => json(ledger.create_goal(&new)?),
            Self::AdoptPlan { goal, plan, roles } => json(ledger.adopt_plan(goal, &plan, &roles)?),
            Self::Dispatch { goal, slots, ttl } => json(ledger.dispatch(goal, &slots, ttl)?),
            Self::Add(new) => json(ledger.add(&new)?),
            Self::Update { id, contract } => json(ledger.update(id, contract)?),
            Self::Depend { id, on } => json(ledger.depend(id, on)?),
            Self::RequestApproval(id) => json(ledger.request_approval(id)?),
            Self::RequestReview(id) => json(ledger.request_review(id)?),
            Self::Retry(id) => json(ledger.retry(id)?),
            Self::Cancel(id) => json(ledger.cancel(id)?),
            Self::Swept => json(ledger.swept()),
            Self::Claim { id, agent, ttl, key } => json(ledger.claim(id, agent, ttl, key)?),
            Self::Heartbeat { id, token } => json(ledger.heartbeat(id, &token)?),
            Self::Release { id, token } => json(ledger.release(id, &token)?),
            Self::Report { id, token, report } => json(ledger.report(id, &token, &report)?),
            Self::Note { id, author, remark } => json(ledger.note(id, &author, &remark)?),
            Self::Verify { id, token } => json(ledger.verify(id, token.as_ref())?),
            Self::HandOff { id, most } => json(ledger.hand_off(id, most)?),
            Self::Brief(id) => json(ledger.brief(id)?),
            Self::Import(export) => json(ledger.import(&export)?),
            Self::Launch(launch) => json(ledger.launch(&launch)?),
        }
    }
}
