use melra_protocol::{
    Id, Output, Result,
    memory::{Key, Limit, QueryText, Tags, ValueText},
    operation::{MemoryAction, MemoryOperation, Operation},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Reason, Scope, request, submit};

/// Characters that the values of one answer share, unless it holds only one.
const VALUES: usize = 40_000;
const REMEMBERED: [&str; 4] = ["stored", "id", "key", "redactions"];
const RECALLED: [&str; 6] = ["id", "key", "value", "tags", "updatedAt", "score"];

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Remember {
    /// A short title
    key: Key,
    value: ValueText,
    #[serde(default)]
    tags: Tags,
    /// A memory that this one corrects
    supersedes_id: Option<Id>,
    reason: Reason,
}

pub(super) fn remember(scope: Scope<'_>, call: Remember) -> Result<Output> {
    let Remember { key, value, tags, supersedes_id, reason } = call;
    let put = MemoryOperation {
        key: Some(key),
        value: Some(value),
        tags,
        supersedes_id,
        ..MemoryOperation::new(MemoryAction::Put)
    };
    let mut summary = submit(scope, request(reason, Operation::Memory(put)))?;
    if let Some(Value::Object(result)) = summary.get_mut("result") {
        result.retain(|field, _| REMEMBERED.contains(&field.as_str()));
    }
    Ok(summary)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Recall {
    query: QueryText,
    /// 20 by default
    limit: Option<Limit>,
}

pub(super) fn recall(scope: Scope<'_>, call: Recall) -> Result<Output> {
    let plain = MemoryOperation::new(MemoryAction::Search);
    let search =
        MemoryOperation { query: Some(call.query), limit: call.limit.unwrap_or(plain.limit), ..plain };
    let mut summary = submit(scope, request(None, Operation::Memory(search)))?;
    let Some(Value::Array(found)) = summary.get_mut("result").and_then(|result| result.get_mut("memories"))
    else {
        return Ok(summary);
    };
    let (share, mut cut) = (if found.len() > 1 { VALUES / found.len() } else { usize::MAX }, false);
    for memory in found.iter_mut().filter_map(Value::as_object_mut) {
        memory.retain(|field, _| RECALLED.contains(&field.as_str()));
        if let Some(Value::String(value)) = memory.get_mut("value")
            && let Some((end, _)) = value.char_indices().nth(share)
        {
            value.truncate(end);
            memory.insert("truncated".into(), true.into());
            cut = true;
        }
    }
    if cut {
        summary.insert("next".into(), "Long values were cut. For one whole, recall it with limit 1.".into());
    }
    Ok(summary)
}
