//! Items' events, the ledger's own receipts, and the journal's word on both.

use melra_core::task::TaskState;
use melra_protocol::{Digest, Id, receipt::Receipt, work::Event};
use serde_json::Value;

use crate::store::{Db, Entry, Stored, Tx, damaged, sealing::event_name};

impl Tx<'_> {
    /// The journal gets the digest of the envelope, against which no guess at the text can be tested.
    pub(super) fn put_work_event(&mut self, item: Id, event: &Event) -> Stored<()> {
        let (sequence, name) = (event.sequence, event.happening.name());
        let sealed = self.keys.seal("work event", &event_name(item, sequence), event)?;
        self.run("INSERT INTO work_events VALUES (?, ?, ?, ?)", (item.bytes(), sequence, &name, &sealed))?;
        let digest = Digest::of_bytes(&sealed);
        self.journal(&Entry::Work { item_id: item, sequence, event: &name, state: event.state, digest })
    }

    /// Stores the receipt of a launch or a verification. Its `taskId` is the item's id, or the goal's.
    pub fn put_work_receipt(&mut self, receipt: &Receipt) -> Stored<()> {
        let named = self.put_proof("receipt", receipt.receipt_id, receipt)?;
        self.journal(&Entry::WorkReceipt {
            task_id: receipt.task_id,
            capability: &receipt.capability,
            receipt: named,
        })
    }
}

impl Db<'_> {
    /// Up to `limit` events after sequence number `after`.
    pub fn work_events(self, item: Id, after: i64, limit: i64) -> Stored<Vec<Event>> {
        let query = "SELECT sequence, sealed FROM work_events WHERE item = ? AND sequence > ? ORDER BY sequence LIMIT ?";
        self.open_work_events(item, self.all(query, (item.bytes(), after, limit))?)
    }

    /// The newest `limit` events of one type, oldest first, and how many older ones there are.
    pub fn newest_work_events(self, item: Id, name: &str, limit: i64) -> Stored<(Vec<Event>, usize)> {
        let query = "SELECT sequence, sealed FROM work_events WHERE item = ? AND type = ? ORDER BY sequence DESC LIMIT ?";
        let mut events = self.open_work_events(item, self.all(query, (item.bytes(), name, limit))?)?;
        events.reverse();
        let count = "SELECT count(*) FROM work_events WHERE item = ? AND type = ?";
        let (total,): (u32,) = self.one(count, (item.bytes(), name))?.unwrap_or_default();
        let older = (total as usize).saturating_sub(events.len());
        Ok((events, older))
    }

    fn open_work_events(self, item: Id, rows: Vec<(i64, Vec<u8>)>) -> Stored<Vec<Event>> {
        let opened = rows
            .into_iter()
            .map(|(sequence, sealed)| self.keys.open("work event", &event_name(item, sequence), &sealed));
        Ok(opened.collect::<Result<Vec<Event>, _>>()?)
    }

    /// A task's state alone, which outlasts its payloads.
    pub fn task_state(self, id: Id) -> Stored<TaskState> {
        let row: Option<(Vec<u8>,)> = self.one("SELECT sealed FROM tasks WHERE id = ?", [id.bytes()])?;
        Ok(self.keys.open("task", &id.bytes(), &row.ok_or_else(|| damaged(format!("Task {id}")))?.0)?)
    }

    /// What is wrong with the goal or the work event that a journal entry names, if it names one.
    pub fn work_problem(self, entry: &Value) -> Stored<Option<String>> {
        let id = |field: &str| entry[field].as_str().and_then(|id| id.parse::<Id>().ok());
        let is_named = |row: Option<(Vec<u8>,)>| {
            row.is_some_and(|(sealed,)| entry["digest"] == Digest::of_bytes(&sealed).to_string())
        };
        Ok(match (entry["type"].as_str(), id("goalId"), id("itemId").zip(entry["sequence"].as_i64())) {
            (Some("goal"), Some(goal), _) => {
                let intact = is_named(self.one("SELECT sealed FROM goals WHERE id = ?", [goal.bytes()])?);
                (!intact).then(|| format!("goal {goal} is missing or was altered"))
            }
            (Some("work"), _, Some((item, sequence))) => {
                let query = "SELECT sealed FROM work_events WHERE item = ? AND sequence = ? AND type = ?";
                let intact = is_named(self.one(query, (item.bytes(), sequence, entry["event"].as_str()))?)
                    && self.work_item(item).is_ok_and(|found| found.events >= sequence);
                (!intact)
                    .then(|| format!("work item {item}, at its event {sequence}, is missing or was altered"))
            }
            _ => None,
        })
    }
}
