use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Name, Prose};
use crate::{
    Digest,
    bounded::{Int, List, PathText, Text},
    operation::{Arguments, Timeout},
    text::command_line,
    workflow::SchemaVersion,
};

/// What is to be done, where, and how it is checked
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Contract {
    #[serde(default = "first_version")]
    pub schema_version: SchemaVersion,
    pub objective: Prose,
    /// Files and folders that may be changed, relative to the workspace; no wildcards
    #[serde(default)]
    pub scope: List<PathText, 0, 100>,
    /// Files and folders taken out of the scope
    #[serde(default)]
    pub exclusions: List<PathText, 0, 100>,
    /// All must exit 0. There is no shell and no network
    #[serde(default)]
    pub commands: List<Command, 0, 20>,
    #[serde(default)]
    pub criteria: List<Criterion, 0, 50>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Command {
    pub id: Name,
    pub executable: Text<1, 512>,
    #[serde(default)]
    pub args: Arguments,
    #[serde(default = "default_timeout")]
    pub timeout_ms: Timeout,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Criterion {
    pub id: Name,
    pub description: Text<1, 2000>,
    /// With none, a person reviews it
    #[serde(default)]
    pub command_ids: List<Name, 0, 20>,
}

const fn first_version() -> SchemaVersion {
    SchemaVersion::First
}

fn default_timeout() -> Timeout {
    Int::fitted(120_000)
}

impl Contract {
    /// A contract that grants nothing, and that only a person can call fulfilled.
    pub fn bare(objective: Prose) -> Self {
        Self {
            schema_version: first_version(),
            objective,
            scope: List::default(),
            exclusions: List::default(),
            commands: List::default(),
            criteria: List::default(),
        }
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self)
    }

    /// Whether it would let anything run without a prompt, and so needs a person's approval.
    pub fn grants_authority(&self) -> bool {
        !self.scope.is_empty() || !self.commands.is_empty()
    }

    /// Whether its commands alone cannot show it to be fulfilled.
    pub fn needs_review(&self) -> bool {
        self.criteria.is_empty() || self.criteria.iter().any(|criterion| criterion.command_ids.is_empty())
    }

    /// All that it says, one term a line.
    pub fn terms(&self) -> Vec<String> {
        let mut terms = vec![format!("Objective: {}", self.objective)];
        terms.extend(self.scope.iter().map(|path| format!("Scope: {path}")));
        terms.extend(self.exclusions.iter().map(|path| format!("Except: {path}")));
        terms.extend(self.commands.iter().map(|command| format!("Command {command}")));
        terms.extend(self.criteria.iter().map(|criterion| format!("Criterion {criterion}")));
        terms
    }
}

impl Command {
    /// The command as one would type it.
    pub fn line(&self) -> String {
        command_line([self.executable.as_str()].into_iter().chain(self.args.iter().map(Text::as_str)))
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} (within {:?})", self.id, self.line(), self.timeout_ms.millis())
    }
}

impl fmt::Display for Criterion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commands: Vec<&str> = self.command_ids.iter().map(Text::as_str).collect();
        let by = if commands.is_empty() { "a person's review".into() } else { commands.join(", ") };
        write!(f, "{}: {} (by {by})", self.id, self.description)
    }
}
