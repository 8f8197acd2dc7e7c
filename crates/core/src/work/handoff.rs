//! Keeping a handoff within its byte limit.

use melra_protocol::{Code, Fault, Result, work::Handoff};
use serde::Serialize;

/// Drops the oldest notes, effects and receipts until both its JSON and its Markdown fit; after those the
/// contract, and last of all the open steps, from the end. It counts what it drops.
pub fn fit(mut handoff: Handoff, most: usize) -> Result<Handoff> {
    loop {
        let size = bytes(&handoff).max(handoff.to_string().len());
        let mut excess = size.saturating_sub(most);
        if excess == 0 {
            return Ok(handoff);
        }
        while excess > 0 {
            let cause =
                || Fault::new(Code::InvalidInput, format!("This handoff does not fit in {most} bytes"));
            excess = excess.saturating_sub(drop_one(&mut handoff).ok_or_else(cause)?);
        }
    }
}

/// The bytes of JSON that it freed.
fn drop_one(handoff: &mut Handoff) -> Option<usize> {
    let Handoff { notes, effects, receipts, contract, open_steps, omitted, .. } = handoff;
    let times =
        [notes.first().map(|it| it.at), effects.first().map(|it| it.at), receipts.first().map(|it| it.at)];
    let oldest = times.iter().flatten().min().copied();
    let (freed, count) = match oldest {
        Some(_) if oldest == times[0] => (bytes(&notes.remove(0)), &mut omitted.notes),
        Some(_) if oldest == times[1] => (bytes(&effects.remove(0)), &mut omitted.effects),
        Some(_) => (bytes(&receipts.remove(0)), &mut omitted.receipts),
        None if contract.is_some() => {
            omitted.contract = true;
            return Some(bytes(&contract.take()));
        }
        None => (bytes(&open_steps.pop()?), &mut omitted.open_steps),
    };
    *count += 1;
    Some(freed)
}

fn bytes(value: &impl Serialize) -> usize {
    serde_json::json!(value).to_string().len()
}
