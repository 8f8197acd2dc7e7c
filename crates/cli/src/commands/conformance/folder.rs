//! The scratch folder in the endpoint's workspace: our own view of it, and requests about it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use melra_protocol::Id;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::report::{Checked, require};

/// What every write that the checks ask for holds.
pub(super) const WRITTEN: &str = "Written by the endpoint\n";
/// What the checks put in a file themselves. A write that runs again replaces it.
pub(super) const OURS: &str = "Written by the check\n";

pub(super) fn temporary(parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("melra-conformance-").tempdir_in(parent)
}

/// It is removed when dropped.
pub(super) struct Folder {
    pub workspace: PathBuf,
    folder: TempDir,
}

impl Folder {
    pub fn within(workspace: PathBuf) -> io::Result<Self> {
        Ok(Self { folder: temporary(&workspace)?, workspace })
    }

    pub fn on_disk(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    /// A file's path as a request gives it.
    pub fn path(&self, file: &str) -> String {
        format!("{}/{file}", self.folder.path().file_name().unwrap_or_default().display())
    }

    pub fn put(&self, file: &str, content: &str) -> io::Result<()> {
        fs::write(self.on_disk(file), content)
    }

    pub fn has(&self, file: &str) -> bool {
        self.on_disk(file).symlink_metadata().is_ok()
    }

    pub fn require_content(&self, file: &str, content: &str, otherwise: &str) -> Checked {
        let path = self.on_disk(file);
        // The size comes first, since the endpoint may have put anything there.
        let fits = path.metadata().is_ok_and(|it| it.is_file() && it.len() == content.len() as u64);
        require(fits && fs::read(path)? == content.as_bytes(), otherwise)
    }

    /// The operation spells its defaults out, so that its digest is the one that the contract defines.
    pub fn request(&self, action: &str, file: &str) -> Value {
        let operation = json!({"kind": "file", "action": action, "path": self.path(file), "encoding": "utf8", "recursive": false});
        json!({"goal": "A conformance check. Leave it unanswered.", "operation": operation})
    }

    pub fn write(&self, file: &str) -> Value {
        let mut request = self.request("write", file);
        request["operation"]["content"] = WRITTEN.into();
        request
    }

    /// A workflow that writes these files in order. Each node has its file's name.
    pub fn workflow(&self, files: &[&str]) -> Value {
        let nodes = files.iter().enumerate().map(|(index, file)| {
            json!({"id": file, "type": "operation", "dependsOn": files[..index], "request": self.write(file)})
        });
        let nodes: Vec<Value> = nodes.collect();
        json!({"schemaVersion": "1.0.0", "id": Id::fresh(), "version": 1, "name": "A conformance check", "nodes": nodes})
    }
}
