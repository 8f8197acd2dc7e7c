//! What agents say about an item.

use melra_protocol::{
    Id, Time,
    bounded::{List, Text},
    receipt::Strength,
    work::{Happening, Name, Note, NoteKind, Remark},
};

use super::{Applied, Item, Stage};
use crate::redact;

/// Other agents read notes, so a token or a credential that was quoted in one is taken out.
pub(super) fn noted(agent: &Name, remark: &Remark, at: Time) -> Note {
    Note {
        kind: remark.kind,
        agent: scrubbed(agent),
        at,
        strength: Strength::Claimed,
        label: remark.label.as_ref().map(scrubbed),
        text: scrubbed(&remark.text),
        next: List::fitted(remark.next.iter().map(scrubbed)),
        imported: false,
    }
}

fn scrubbed<const MAX: usize>(text: &Text<1, MAX>) -> Text<1, MAX> {
    Text::fitted(redact::credentials(text))
}

impl Item {
    /// A note from the holder. A checkpoint is a heartbeat too.
    pub fn note_under(&mut self, lease: Id, remark: &Remark, now: Time) -> Applied {
        let note = noted(&self.held(lease, now)?.agent, remark, now);
        if remark.kind == NoteKind::Checkpoint {
            self.heartbeat(lease, now)?;
        }
        Ok(vec![Happening::Noted { note }])
    }

    /// A note on an item that nobody holds.
    pub fn note_as(&self, agent: &Name, remark: &Remark, now: Time) -> Applied {
        self.check_unheld()?;
        if self.stage == Stage::Cancelled {
            return Err(self.conflict("given a note"));
        }
        Ok(vec![Happening::Noted { note: noted(agent, remark, now) }])
    }
}
