use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Id, Time,
    bounded::{Int, Text},
    memory::{Confidence, Key, Limit, Name, QueryText, Sequence, Source, Tags, ValueText},
};

words! {
    MemoryAction { Put = "put", Search = "search", List = "list", Delete = "delete", Clear = "clear" }
}

words! {
    /// One of a workspace's six separate sets of records.
    #[derive(Default)]
    MemoryScope {
        Session = "session", Task = "task", Project = "project",
        #[default] Workspace = "workspace", User = "user", Procedural = "procedural",
    }
}

// Every default is written out and every absent field omitted, as the contract's digests need.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct MemoryOperation {
    pub action: MemoryAction,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Id>,
    #[serde(default)]
    pub scope: MemoryScope,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Key>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<ValueText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<QueryText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    #[serde(default)]
    pub confidence: Confidence,
    #[serde(default)]
    pub tags: Tags,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speaker: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub episode_id: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequence: Option<Sequence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supersedes_id: Option<Id>,
    #[serde(default)]
    pub include_superseded: bool,
    #[serde(default = "default_limit")]
    pub limit: Limit,
}

fn default_limit() -> Limit {
    Int::fitted(20)
}

impl MemoryOperation {
    /// An operation with every other field at its default.
    pub fn new(action: MemoryAction) -> Self {
        Self {
            action,
            id: None,
            scope: MemoryScope::default(),
            key: None,
            value: None,
            query: None,
            source: None,
            confidence: Confidence::default(),
            tags: Tags::default(),
            speaker: None,
            episode_id: None,
            sequence: None,
            expires_at: None,
            supersedes_id: None,
            include_superseded: false,
            limit: default_limit(),
        }
    }

    /// Where a put says that its record came from.
    pub fn source(&self) -> Source {
        self.source.clone().unwrap_or_else(|| Text::fitted("mcp-client"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use crate::{Digest, operation::Operation};

    #[test]
    fn the_digest_covers_the_contracts_defaults_and_nothing_else() {
        let sent = json!({"kind": "memory", "action": "put", "key": "k", "value": "v"});
        let canonical = r#"{"action":"put","confidence":1,"includeSuperseded":false,"key":"k","kind":"memory","limit":20,"scope":"workspace","tags":[],"value":"v"}"#;
        assert_eq!(
            Digest::of(&from_value::<Operation>(sent).unwrap()),
            Digest::of_bytes(canonical.as_bytes())
        );
    }

    #[test]
    fn confidence_is_a_number_from_zero_to_one() {
        for (confidence, accepted) in [
            (json!(0), true),
            (json!(0.25), true),
            (json!(1.01), false),
            (json!(-1), false),
            (json!("1"), false),
        ] {
            let sent = json!({"kind": "memory", "action": "list", "confidence": confidence});
            let echoed = from_value::<Operation>(sent).ok().map(|parsed| json!(parsed)["confidence"].clone());
            assert_eq!(echoed, accepted.then_some(confidence));
        }
    }
}
