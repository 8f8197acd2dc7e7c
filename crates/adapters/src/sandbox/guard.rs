//! Keeps commands from planting files that other programs would run outside the sandbox.
//!
//! Those that exist are made read-only. A sandbox cannot forbid a name that does not exist yet, so the
//! workspace is searched again when the command has ended, and new ones are set aside.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, Metadata},
    os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use melra_kernel::adapter::guarded::{IN_GIT, NAMES, is_among};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{git, layout::Layout};

/// The parts of a git directory that hold no settings, and may hold any name.
const GIT_DATA: [&str; 3] = ["objects", "refs", "logs"];

/// One file, as it is now. Nothing can change a file and keep its stamp.
type Stamp = (u64, i64, i64);

fn stamp(of: &Metadata) -> Stamp {
    (of.ino(), of.ctime(), of.ctime_nsec())
}

/// The guarded files that file effects have written. A person approved each, so a job that was running
/// at the time is not blamed for it.
#[derive(Default)]
pub(crate) struct Vouched(Mutex<BTreeSet<Stamp>>);

impl Vouched {
    pub fn add(&self, path: &Path) {
        self.0.lock().extend(path.symlink_metadata().map(|metadata| stamp(&metadata)));
    }

    fn covers(&self, path: &Path) -> bool {
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => entries(path).all(|entry| self.covers(&entry.path())),
            found => found.is_ok_and(|found| self.0.lock().contains(&stamp(&found))),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct Found {
    stamp: Stamp,
    is_link: bool,
    /// The inode of the folder that holds it.
    folder: Option<u64>,
}

/// The guarded files beneath one writable folder, at one moment.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Guard {
    root: PathBuf,
    found: BTreeMap<PathBuf, Found>,
    #[serde(skip)]
    repositories: Vec<PathBuf>,
    #[serde(skip)]
    sockets: Vec<PathBuf>,
}

/// What happened to guarded files while a command ran, by path from the folder surveyed.
#[derive(Default)]
pub(crate) struct Swept {
    /// The new names of those that appeared.
    pub set_aside: Vec<String>,
    /// Those that changed, or that appeared and could not be set aside.
    pub changed: Vec<String>,
}

impl Guard {
    pub fn survey(root: &Path) -> Self {
        let mut guard = Self { root: root.into(), ..Self::default() };
        let mut ahead = vec![(root.to_owned(), root.ends_with(".git"))];
        while let Some((folder, in_git)) = ahead.pop() {
            for entry in entries(&folder) {
                let (name, path, Ok(kind)) = (entry.file_name(), entry.path(), entry.file_type()) else {
                    continue;
                };
                let is_git = is_among(&name, &[".git"]);
                // Packages ship editor settings, which nothing reads from there.
                let inert = || {
                    folder
                        .strip_prefix(root)
                        .is_ok_and(|inside| inside.iter().any(|part| part == "node_modules"))
                };
                if is_git && !kind.is_dir()
                    || in_git && is_among(&name, &IN_GIT)
                    || is_among(&name, &NAMES) && !inert()
                {
                    guard.note(path);
                } else if kind.is_socket() {
                    guard.sockets.push(path);
                } else if kind.is_dir() && !(in_git && is_among(&name, &GIT_DATA)) {
                    if is_git {
                        git::run_from(&folder)
                            .into_iter()
                            .filter(|it| it.starts_with(root))
                            .for_each(|it| guard.note(it));
                        guard.repositories.push(path.clone());
                    }
                    ahead.push((path, in_git || is_git));
                }
            }
        }
        guard
    }

    fn note(&mut self, path: PathBuf) {
        if let Ok(metadata) = path.symlink_metadata() {
            let folder = path.parent().and_then(|folder| folder.metadata().ok()).map(|folder| folder.ino());
            self.found
                .insert(path, Found { stamp: stamp(&metadata), is_link: metadata.is_symlink(), folder });
        }
    }

    pub fn restrict(&self, layout: &mut Layout) {
        let targets = self.found.keys().flat_map(|path| path.canonicalize());
        let frozen: Vec<_> = targets.filter(|real| layout.writes(real) && *real != self.root).collect();
        // What lies between a repository and its frozen files must not be swapped for a copy.
        let above = frozen.iter().flat_map(|path| path.ancestors().skip(1));
        let inside_git =
            above.filter(|folder| self.repositories.iter().any(|repository| folder.starts_with(repository)));
        layout.pinned.extend(inside_git.map(Path::to_owned).chain(self.repositories.iter().cloned()));
        layout.frozen.extend(frozen);
        layout.sockets.extend(self.sockets.iter().cloned());
    }

    /// Compares the folder with how it was surveyed.
    pub fn sweep(&self, vouched: &Vouched, swept: &mut Swept) {
        let shown =
            |path: &Path| path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().into_owned();
        for (path, now) in &Self::survey(&self.root).found {
            // One that came along unchanged when a folder above it was renamed is not new either.
            if self.found.values().any(|old| old.stamp == now.stamp)
                || self.is_harmless(path)
                || vouched.covers(path)
            {
                continue;
            }
            // One that was there before may have been changed by the person, and is never taken from them.
            let was_there = self.found.get(path).is_some_and(|old| !old.is_link && old.folder == now.folder);
            match (!was_there).then(|| set_aside(path)).flatten() {
                Some(aside) => swept.set_aside.push(shown(&aside)),
                None => swept.changed.push(shown(path)),
            }
        }
    }

    /// What `git init`, `git clone` and `git worktree add` make runs nothing, and can stay.
    fn is_harmless(&self, path: &Path) -> bool {
        let small = path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() < 1 << 20);
        let text = small.then(|| fs::read_to_string(path).ok()).flatten();
        let in_worktree = || path.ancestors().nth(2).is_some_and(|folder| folder.ends_with(".git/worktrees"));
        match (path.file_name().and_then(|name| name.to_str()), text) {
            (Some("hooks"), _) => {
                path.is_dir()
                    && !path.is_symlink()
                    && entries(path).all(|hook| hook.path().extension().is_some_and(|it| it == "sample"))
            }
            (Some("config"), Some(text)) => git::is_harmless(&text),
            (Some("commondir"), Some(text)) => text.trim_end() == "../.." && in_worktree(),
            (Some(".git"), Some(text)) => {
                let target = text
                    .strip_prefix("gitdir: ")
                    .and_then(|to| path.with_file_name(to.trim_end()).canonicalize().ok());
                let inside =
                    target.as_deref().and_then(|target| target.strip_prefix(self.root.join(".git")).ok());
                inside.is_some_and(|inside| {
                    !inside.iter().any(|part| is_among(part, &GIT_DATA) || is_among(part, &IN_GIT))
                })
            }
            _ => false,
        }
    }
}

/// A command could hide a file by making its folder unreadable, so such a folder is opened up first.
fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    let reopened = |_| {
        let mode = folder.metadata()?.mode();
        fs::set_permissions(folder, fs::Permissions::from_mode(mode | 0o500)).and_then(|()| folder.read_dir())
    };
    folder.read_dir().or_else(reopened).into_iter().flatten().flatten()
}

fn set_aside(path: &Path) -> Option<PathBuf> {
    let names = (1..1000).map(|n| {
        path.with_added_extension(if n == 1 { "set-aside".into() } else { format!("set-aside-{n}") })
    });
    let free = names.into_iter().find(|name| name.symlink_metadata().is_err())?;
    let folder = path.parent()?;
    let reopened = |_| {
        let mode = folder.metadata()?.mode();
        fs::set_permissions(folder, fs::Permissions::from_mode(mode | 0o700))
            .and_then(|()| fs::rename(path, &free))
    };
    fs::rename(path, &free).or_else(reopened).ok().map(|()| free)
}
