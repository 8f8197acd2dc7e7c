//! What is kept of a memory request: never its secrets, and its words only while its task is open.

use melra_protocol::{
    Digest,
    bounded::{List, Text},
    memory::Record,
    operation::{MemoryOperation, Operation},
    request::{NO_GOAL, Predicate, Request, Scalar},
};

use super::secrets::redacted;

type Rewrite = fn(&str) -> String;

/// A memory request as it is planned, approved and run. There is none for another kind.
pub fn without_secrets(request: &Request) -> Option<Request> {
    rewritten(request, redacted)
}

/// A memory request as it stays on record, so that the record itself is the only copy to delete. Each text
/// gives way to a hash, by which a repeat of the request is still recognised.
pub fn without_words(request: &Request) -> Option<Request> {
    rewritten(request, |text| match text {
        NO_GOAL => text.into(),
        _ => format!("[not kept: {:.16}]", Digest::of_bytes(text.as_bytes()).to_string()),
    })
}

/// For a record that did not come from a request.
pub fn record_without_secrets(record: Record) -> Record {
    Record {
        key: text(&record.key, redacted),
        value: text(&record.value, redacted),
        source: text(&record.source, redacted),
        tags: texts(&record.tags, redacted),
        speaker: record.speaker.as_ref().map(|it| text(it, redacted)),
        episode_id: record.episode_id.as_ref().map(|it| text(it, redacted)),
        ..record
    }
}

/// The goal and the evidence are rewritten too, since they often quote the value.
fn rewritten(request: &Request, with: Rewrite) -> Option<Request> {
    let Operation::Memory(memory) = &request.operation else { return None };
    let operation = Operation::Memory(MemoryOperation {
        key: memory.key.as_ref().map(|it| text(it, with)),
        value: memory.value.as_ref().map(|it| text(it, with)),
        query: memory.query.as_ref().map(|it| text(it, with)),
        source: memory.source.as_ref().map(|it| text(it, with)),
        tags: texts(&memory.tags, with),
        speaker: memory.speaker.as_ref().map(|it| text(it, with)),
        episode_id: memory.episode_id.as_ref().map(|it| text(it, with)),
        ..*memory
    });
    let evidence = request.required_evidence.iter().map(|predicate| match predicate {
        Predicate::ResultEquals { path, value: Scalar::Text(value) } => {
            Predicate::ResultEquals { path: path.clone(), value: Scalar::Text(with(value)) }
        }
        Predicate::ResultContains { path, value } => {
            Predicate::ResultContains { path: path.clone(), value: text(value, with) }
        }
        Predicate::PageContains { text: wanted } => Predicate::PageContains { text: text(wanted, with) },
        other => other.clone(),
    });
    Some(Request {
        goal: text(&request.goal, with),
        operation,
        constraints: texts(&request.constraints, with),
        required_evidence: List::fitted(evidence),
        ..request.clone()
    })
}

fn text<const MIN: usize, const MAX: usize>(given: &Text<MIN, MAX>, with: Rewrite) -> Text<MIN, MAX> {
    Text::fitted(with(given))
}

fn texts<const MIN: usize, const MAX: usize, const MOST: usize>(
    given: &List<Text<MIN, MAX>, 0, MOST>,
    with: Rewrite,
) -> List<Text<MIN, MAX>, 0, MOST> {
    List::fitted(given.iter().map(|it| text(it, with)))
}
