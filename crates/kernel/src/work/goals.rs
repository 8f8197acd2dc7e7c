//! Goals, and the plans that fill them.

use melra_core::work as rules;
use melra_protocol::{
    Id, Result,
    work::{Filter, Goal, GoalPage, GoalSummary, Name, NewGoal, Overview, Plan, PlannedItem, State},
};

use super::Ledger;
use crate::store::Within;

/// Goals in one page.
const PAGE: i64 = 50;

impl Ledger<'_> {
    pub fn create_goal(&self, new: &NewGoal) -> Result<GoalSummary> {
        let id = self.once(new.idempotency_key.as_ref(), new, |tx| {
            let (title, constraints) = (new.title.clone(), new.constraints.clone());
            let goal = Goal { id: Id::fresh(), title, constraints, created_at: tx.now };
            tx.insert_goal(self.workspace(), &goal).map(|()| goal.id)
        })?;
        self.goal(id)
    }

    pub fn goal(&self, id: Id) -> Result<GoalSummary> {
        self.read(|db| db.goal_in(self.workspace(), id).and_then(|_| db.goal_summary(id)))
    }

    /// `before` is the `next` of the page before.
    pub fn goals(&self, before: Option<i64>) -> Result<GoalPage> {
        self.read(|db| db.goals(Some(self.workspace()), before, PAGE))
    }

    pub fn overview(&self) -> Result<Overview> {
        Ok(Overview {
            counts: self.read(|db| db.work_counts(Within::Workspace(self.workspace())))?,
            goals: self.goals(None)?.goals,
            claimed: self.list(&Filter { state: Some(State::Claimed), ..Filter::default() })?.items,
        })
    }

    /// Refuses a plan that [`Ledger::adopt_plan`] would, and creates nothing.
    pub fn check_plan(&self, goal: Id, plan: &Plan, roles: &[Name]) -> Result<()> {
        self.read(|db| db.goal_in(self.workspace(), goal))?;
        rules::drafts(plan, goal, roles, Id::fresh).map(drop)
    }

    /// Creates all of a plan's items, or none. With no `roles`, any is allowed.
    pub fn adopt_plan(&self, goal: Id, plan: &Plan, roles: &[Name]) -> Result<Vec<PlannedItem>> {
        let drafts = rules::drafts(plan, goal, roles, Id::fresh)?;
        self.commit(|tx| {
            tx.goal_in(self.workspace(), goal)?;
            let (now, mut planned) = (tx.now, Vec::new());
            for (key, draft) in drafts {
                planned.push(PlannedItem {
                    key,
                    summary: rules::create(tx, self.workspace(), draft, now)?.summary(),
                });
            }
            Ok(planned)
        })
    }
}
