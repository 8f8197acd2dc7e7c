//! A private folder that serves one browser as its home.

use std::{
    env,
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use tempfile::TempDir;

const PREFIX: &str = "melra-browser-";
/// Made once the folder is locked, so that one which is being set up is not taken for abandoned.
const CLAIMED: &str = "claimed";

pub(crate) struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        sweep();
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir()?;
        let lock = File::open(folder.path())?;
        lock.lock()?;
        File::create(folder.path().join(CLAIMED))?;
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }
}

/// Removes the folders of hosts that were killed.
fn sweep() {
    let user = rustix::process::geteuid().as_raw();
    for entry in env::temp_dir().read_dir().into_iter().flatten().flatten() {
        let ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == user)
            && entry.path().join(CLAIMED).exists();
        if ours && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}
