//! Finding clients, connecting them and disconnecting them.

use std::path::{Path, PathBuf};

use melra_protocol::{Code, Fault, Result};
use serde::{Serialize, Serializer};

use crate::{
    App, Entry, Scope,
    file::{ConfigFile, invalid},
};

/// Whose clients to set up, and what to tell them. Every path is absolute.
///
/// `PATH`, `XDG_CONFIG_HOME`, `CODEX_HOME` and `CLAUDE_CONFIG_DIR` are read from this process.
#[derive(Debug, Clone)]
pub struct Setup {
    pub user_home: PathBuf,
    pub melra_home: PathBuf,
    /// The `melra` program that clients are to start.
    pub program: PathBuf,
    /// The folder whose files [`Scope::Project`] changes, and the workspace that an entry names.
    pub project: Option<PathBuf>,
    pub policy: Option<PathBuf>,
    /// The value of `MELRA_TOOLS`.
    pub tools: String,
}

/// What is known of one client.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Found {
    pub id: App,
    pub name: &'static str,
    /// Whether it seems to be installed.
    pub found: bool,
    pub needs_workspace: bool,
    pub user: Option<Place>,
    pub project: Option<Place>,
}

/// A file that holds our entry, or could.
#[derive(Debug, Clone, Serialize)]
pub struct Place {
    #[serde(serialize_with = "readable")]
    pub path: PathBuf,
    pub connected: bool,
    /// Why the file cannot be read or changed.
    pub fault: Option<String>,
}

/// What was done to a file; or on a dry run, what would be.
#[derive(Debug, Clone, Serialize)]
pub struct Edit {
    pub client: App,
    #[serde(serialize_with = "readable")]
    pub path: PathBuf,
    pub changed: bool,
    /// The file as it was, if there was one and it has been replaced.
    #[serde(serialize_with = "readable_if_any")]
    pub backup: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<Entry>,
}

impl Setup {
    pub fn survey(&self) -> Vec<Found> {
        let describe = |&app: &App| Found {
            id: app,
            name: app.name(),
            found: app.is_installed(&self.user_home),
            needs_workspace: app.needs_workspace(),
            user: self.place(app, Scope::User),
            project: self.place(app, Scope::Project),
        };
        App::ALL.iter().map(describe).collect()
    }

    /// Writes our entry, in place of any that has our name.
    pub fn connect(&self, app: App, scope: Scope, dry_run: bool) -> Result<Edit> {
        self.edit(app, scope, Some(Entry::new(self, app, scope)?), dry_run)
    }

    pub fn disconnect(&self, app: App, scope: Scope, dry_run: bool) -> Result<Edit> {
        self.edit(app, scope, None, dry_run)
    }

    fn edit(&self, app: App, scope: Scope, entry: Option<Entry>, dry_run: bool) -> Result<Edit> {
        let path = self.path(app, scope)?;
        let file = ConfigFile::read(&path)?;
        let before = file.text()?;
        let after = app.format().with_entry(before, entry.as_ref()).map_err(|cause| invalid(&path, cause))?;
        let changed = after != before;
        let backup = if changed && !dry_run {
            file.replace(&after, scope, &self.melra_home.join("backups"), app)?
        } else {
            None
        };
        Ok(Edit { client: app, path, changed, backup, entry })
    }

    fn place(&self, app: App, scope: Scope) -> Option<Place> {
        let path = self.path(app, scope).ok()?;
        let connected = ConfigFile::read(&path)
            .and_then(|file| app.format().has_entry(file.text()?).map_err(|cause| invalid(&path, cause)));
        Some(Place {
            path,
            connected: connected == Ok(true),
            fault: connected.err().map(|fault| fault.to_string()),
        })
    }

    fn path(&self, app: App, scope: Scope) -> Result<PathBuf> {
        if scope == Scope::User {
            return Ok(app.user_file(&self.user_home));
        }
        let refuse = |cause: &str| Fault::new(Code::InvalidInput, format!("{} {cause}", app.name()));
        let name = app.project_file().ok_or_else(|| refuse("is set up per user, not per project"))?;
        let path = self.workspace(app)?.join(name);
        // An entry there would hand the whole home folder to the agents of every project.
        if self.user_home.canonicalize().is_ok_and(|home| app.user_file(&home) == path) {
            return Err(refuse("keeps its user settings in this folder, so it cannot be a project"));
        }
        Ok(path)
    }

    pub(crate) fn workspace(&self, app: App) -> Result<PathBuf> {
        let named = self.project.as_deref().ok_or_else(|| {
            Fault::new(Code::InvalidInput, format!("{} needs a folder to work in", app.name()))
        })?;
        named.canonicalize().ok().filter(|folder| folder.is_dir()).ok_or_else(|| {
            Fault::new(Code::WorkspaceUnavailable, format!("{} is not a folder", named.display()))
        })
    }
}

/// Serde's own way fails on a path that is not UTF-8, and would take the whole report with it.
fn readable<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

fn readable_if_any<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(serializer)
}
