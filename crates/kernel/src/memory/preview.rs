//! What the person is shown of a change to memory, and what their approval is bound to.
//!
//! A record's words go in the diff and nowhere else, since that is the part which is not stored.

use std::path::Path;

use melra_protocol::{
    Digest, Id,
    memory::Record,
    operation::{MemoryOperation, MemoryScope},
    policy::MemoryRetention,
    question::Preview,
    text::visible,
};

use super::Writing;
use crate::{
    adapter::Prepared,
    diff,
    store::{Db, Extent, Stored, View},
};

/// Keys that the prompt for a clear lists.
const KEYS: i64 = 50;

pub(super) fn put(
    db: Db<'_>,
    workspace: &Path,
    operation: &MemoryOperation,
    retention: MemoryRetention,
) -> Stored<Prepared> {
    let Writing { record, replaced, superseded } = Writing::of(db, workspace, operation, Id::fresh())?;
    let mut preview =
        titled(if replaced.is_some() { "Overwrite a memory" } else { "Add a memory" }, record.scope);
    if let Some(old) = &replaced {
        preview.fact("Overwrites", &old.record.id.to_string());
        preview.undoable = Some(false);
    }
    if let Some(old) = &superseded {
        preview.fact("Supersedes", &old.record.id.to_string());
    }
    let after = extent(db, workspace, record.scope)?.records + i64::from(replaced.is_none());
    if let excess @ 1.. = retention.excess(after) {
        preview
            .warn(&format!("This scope is full, so the policy's maxPerScope deletes its oldest {excess}."));
    }
    let old: Vec<&Record> = replaced.iter().chain(&superseded).map(|old| &old.record).collect();
    let before: String = old.iter().map(ToString::to_string).collect();
    preview.diff = Some(diff::between(&before, &record.to_string()));
    Ok(Prepared { binding: Digest::of(&old), preview, ..Prepared::default() })
}

pub(super) fn delete(db: Db<'_>, workspace: &Path, scope: MemoryScope, id: Id) -> Stored<Prepared> {
    let old = db.memory(workspace, id)?.map(|found| found.record).filter(|record| record.scope == scope);
    let mut preview = Preview { undoable: Some(false), ..titled("Delete a memory", scope) };
    preview.fact("Record", &format!("{id}{}", if old.is_some() { "" } else { ", which is not there" }));
    preview.diff = old.as_ref().map(|record| diff::between(&record.to_string(), ""));
    Ok(Prepared { binding: Digest::of(&old), preview, ..Prepared::default() })
}

pub(super) fn clear(db: Db<'_>, workspace: &Path, scope: MemoryScope) -> Stored<Prepared> {
    let Extent { next_slot, records } = extent(db, workspace, scope)?;
    let mut preview =
        Preview { undoable: Some(false), ..titled("Delete all the memories of a scope", scope) };
    preview.fact("Records", &records.to_string());
    if let Some(shelf) = db.shelf(workspace, scope)? {
        let slots = db.newest_memories(&shelf, View::EVERYTHING, i64::MAX, KEYS)?;
        // A damaged record is left out here, and cleared with the rest.
        let newest = slots.into_iter().flat_map(|slot| db.memory_at(&shelf, slot));
        let mut keys =
            diff::between(&newest.map(|record| visible(&record.key) + "\n").collect::<String>(), "");
        keys.removed = usize::try_from(records).unwrap_or_default();
        keys.omitted = keys.removed.saturating_sub(keys.lines.len());
        preview.diff = Some(keys);
    }
    Ok(Prepared { binding: Digest::of(&(next_slot, records)), preview, ..Prepared::default() })
}

fn titled(title: &str, scope: MemoryScope) -> Preview {
    let mut preview = Preview::titled(title);
    preview.fact("Scope", scope.as_str());
    preview
}

fn extent(db: Db<'_>, workspace: &Path, scope: MemoryScope) -> Stored<Extent> {
    db.shelf(workspace, scope)?.map_or(Ok(Extent::default()), |shelf| db.extent(&shelf))
}
