//! Taking in an export. It is untrusted: only its words come in, and all as claims.

use std::collections::BTreeMap;

use melra_protocol::{
    Id, Result, Time,
    bounded::Text,
    work::{Export, ExportedItem, Goal, Happening, Note, NoteKind, Remark, State},
};

use super::{Applied, Draft, Item, contract::validate, notes::noted, plan};

/// An item of an export, under a new id, with no approval, lease or verification.
pub struct Adopted {
    pub draft: Draft,
    notes: Vec<Note>,
    cancelled: bool,
}

impl Adopted {
    /// Gives the item that was created from the draft the rest of what came with it.
    pub fn furnish(self, item: &mut Item) -> Applied {
        let mut happenings: Vec<_> = self.notes.into_iter().map(|note| Happening::Noted { note }).collect();
        if self.cancelled {
            happenings.extend(item.cancel()?);
        }
        Ok(happenings)
    }
}

/// The goals to create, and then the items, each after those that it depends on.
pub fn adopt(export: &Export, mut fresh: impl FnMut() -> Id, now: Time) -> Result<(Vec<Goal>, Vec<Adopted>)> {
    let goal_nodes: Vec<(&Id, &[Id])> = export.goals.iter().map(|goal| (&goal.id, &[][..])).collect();
    plan::order("goals", &goal_nodes)?;
    let nodes: Vec<(&Id, &[Id])> = export.items.iter().map(|item| (&item.id, &*item.depends_on)).collect();
    let ordered = plan::order("items", &nodes)?;
    let goal_ids: BTreeMap<Id, Id> = export.goals.iter().map(|goal| (goal.id, fresh())).collect();
    let ids: BTreeMap<Id, Id> = export.items.iter().map(|item| (item.id, fresh())).collect();

    let goals =
        export.goals.iter().map(|goal| Goal { id: goal_ids[&goal.id], created_at: now, ..goal.clone() });
    let items = ordered.into_iter().map(|index| {
        let item = &export.items[index];
        validate(&item.contract, &format!("items[{index}].contract."))?;
        let unknown =
            |goal| plan::invalid(&format!("items[{index}].goalId"), format!("there is no '{goal}'"));
        let goal = item.goal_id.map(|goal| goal_ids.get(&goal).copied().ok_or_else(|| unknown(goal)));
        let draft = Draft {
            id: ids[&item.id],
            goal: goal.transpose()?,
            role: item.role.clone(),
            run: None,
            contract: item.contract.clone(),
            depends_on: item.depends_on.iter().map(|id| ids[id]).collect(),
        };
        Ok(Adopted { draft, notes: notes_of(item, now), cancelled: item.state == State::Cancelled })
    });
    Ok((goals.collect(), items.collect::<Result<_>>()?))
}

/// Its notes, and one more that tells what else it said of itself.
fn notes_of(item: &ExportedItem, now: Time) -> Vec<Note> {
    let approval = if item.approved { "approved" } else { "not approved" };
    let mut account =
        vec![format!("The file says, unproven, that item {} was {} and {approval}.", item.id, item.state)];
    account.extend(item.effects.iter().map(ToString::to_string));
    account.extend(item.receipts.iter().map(ToString::to_string));
    let account = Remark::new(NoteKind::Evidence, Text::fitted(account.join("\n")));

    let own = item.notes.iter().map(|note| {
        let Note { kind, label, text, next, .. } = note.clone();
        noted(&note.agent, &Remark { kind, label, text, next }, note.at)
    });
    let all = own.chain([noted(&Text::fitted("import"), &account, now)]);
    all.map(|note| Note { imported: true, ..note }).collect()
}
