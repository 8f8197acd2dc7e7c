//! What a client is told about starting MELRA.

use std::{collections::BTreeMap, path::Path};

use melra_protocol::{Code, Fault, Result};
use serde::Serialize;

use crate::{App, Scope, Setup};

/// The longest wait for an approval and then the longest command. Codex would give up after a minute.
const LONGEST_CALL_SECONDS: i64 = 600 + 3600;

/// Our entry, in the clients' own words. It holds paths and tool sets and never a secret, since a
/// project's file is often committed.
#[derive(Debug, Clone, Serialize)]
pub struct Entry {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    transport: Option<&'static str>,
    pub(crate) command: String,
    pub(crate) args: [&'static str; 1],
    pub(crate) env: BTreeMap<&'static str, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tool_timeout_sec: Option<i64>,
}

impl Entry {
    pub(crate) fn new(setup: &Setup, app: App, scope: Scope) -> Result<Self> {
        let workspace = match (scope, app) {
            (Scope::Project, _) | (_, App::ClaudeDesktop) => Some(spell(&setup.workspace(app)?)?),
            // An editor may start its servers anywhere, but fills in the folder that it has open.
            (Scope::User, App::Cursor | App::VsCode) => Some("${workspaceFolder}".into()),
            // These start their servers in the folder where the person started them.
            (Scope::User, App::ClaudeCode | App::Codex | App::Gemini) => None,
        };
        let usual_home = setup.user_home.join(".melra");
        let at_usual_home = setup.melra_home == usual_home
            || usual_home.canonicalize().is_ok_and(|real| real == setup.melra_home);
        let variables = [
            ("MELRA_HOME", (!at_usual_home).then(|| spell(&setup.melra_home)).transpose()?),
            ("MELRA_POLICY", setup.policy.as_deref().map(spell).transpose()?),
            ("MELRA_TOOLS", Some(setup.tools.clone())),
            ("MELRA_WORKSPACE", workspace),
        ];
        Ok(Self {
            transport: matches!(app, App::ClaudeCode | App::VsCode).then_some("stdio"),
            command: spell(&setup.program)?,
            args: ["serve"],
            env: variables.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
            tool_timeout_sec: (app == App::Codex).then_some(LONGEST_CALL_SECONDS),
        })
    }
}

/// A path as text that a client will read back as the same path.
fn spell(path: &Path) -> Result<String> {
    let cause = match path.to_str() {
        None => "is not UTF-8",
        Some(text) if text.contains("${") => "contains `${`, which clients take for a variable",
        Some(text) => return Ok(text.into()),
    };
    Err(Fault::new(Code::InvalidInput, format!("The path {} {cause}", path.display())))
}
