//! What a connection brings with it, and who the host takes it to be.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

/// The variables that tell where a user's toolchains are. Commands get the connection's values, since
/// the host may have been started from a menu, with next to none.
pub const TOOLCHAIN_VARIABLES: [&str; 12] = [
    "PATH",
    "HOME",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "PYENV_ROOT",
    "VIRTUAL_ENV",
    "GOPATH",
    "GOROOT",
    "JAVA_HOME",
    "NVM_DIR",
    "LANG",
];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub workspace: PathBuf,
    /// Absent means the home's `policy.json`, or the defaults if there is none.
    pub policy: Option<PathBuf>,
    /// Only a headless host honours this.
    pub unhinged: bool,
    pub environment: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Client {
    /// What it calls itself.
    pub name: String,
    /// The program behind the connection, as the OS reports it.
    pub program: Option<PathBuf>,
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.program.as_deref().and_then(Path::file_name) {
            Some(program) => write!(f, "{} ({})", self.name, program.display()),
            None => f.write_str(&self.name),
        }
    }
}
