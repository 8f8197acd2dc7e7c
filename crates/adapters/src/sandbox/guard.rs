//! Keeps commands from planting files that other programs would run outside the sandbox.
//!
//! Those that exist are made read-only. A sandbox cannot forbid a name that does not exist yet, so the
//! workspace is searched again when the command has ended, and new ones are set aside.

use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use melra_kernel::adapter::guarded::{IN_GIT, NAMES, is_among};

use super::{git, layout::Layout};

/// The parts of a git directory that hold no settings, and may hold any name.
const GIT_DATA: [&str; 3] = ["objects", "refs", "logs"];

/// The guarded files of a workspace at one moment.
#[derive(Default)]
pub(crate) struct Guard {
    root: PathBuf,
    found: BTreeMap<PathBuf, Metadata>,
    /// The inode of each folder that holds one.
    folders: BTreeMap<PathBuf, u64>,
    repositories: Vec<PathBuf>,
    sockets: Vec<PathBuf>,
}

/// What a command did to guarded files, by workspace-relative path.
#[derive(Default, Clone)]
pub(crate) struct Swept {
    /// The new names of those that it created.
    pub set_aside: Vec<String>,
    /// Those that changed while it ran, or that it created and that could not be set aside.
    pub changed: Vec<String>,
}

impl Guard {
    pub fn survey(root: &Path) -> Self {
        let mut guard = Self { root: root.into(), ..Self::default() };
        let mut ahead = vec![(root.to_owned(), false)];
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
                    guard.found.extend(entry.metadata().map(|metadata| (path, metadata)));
                    guard.folders.extend(folder.metadata().map(|metadata| (folder.clone(), metadata.ino())));
                } else if kind.is_socket() {
                    guard.sockets.push(path);
                } else if kind.is_dir() && !(in_git && is_among(&name, &GIT_DATA)) {
                    guard.repositories.extend(is_git.then(|| path.clone()));
                    ahead.push((path, in_git || is_git));
                }
            }
        }
        guard
    }

    pub fn restrict(&self, layout: &mut Layout) {
        let targets = self.found.keys().flat_map(|path| path.canonicalize());
        layout.frozen = targets.filter(|real| layout.writes(real) && *real != self.root).collect();
        // What lies between a repository and its frozen files must not be swapped for a copy.
        let above = layout.frozen.iter().flat_map(|path| path.ancestors().skip(1));
        let inside_git =
            above.filter(|folder| self.repositories.iter().any(|repository| folder.starts_with(repository)));
        layout.pinned.extend(inside_git.map(Path::to_owned).chain(self.repositories.iter().cloned()));
        layout.sockets.clone_from(&self.sockets);
    }

    /// Compares the workspace with how it was surveyed. With `enforced`, existing files were read-only to
    /// the command, so a change to one is somebody else's.
    pub fn sweep(&self, enforced: bool) -> Swept {
        let (now, mut swept) = (Self::survey(&self.root), Swept::default());
        let shown =
            |path: &Path| path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().into_owned();
        for (path, metadata) in &now.found {
            let stamp = |of: &Metadata| (of.ino(), of.ctime(), of.ctime_nsec());
            // One that came along unchanged when a folder above it was renamed is not new either.
            if self.found.values().any(|old| stamp(old) == stamp(metadata)) || self.is_harmless(path) {
                continue;
            }
            match self.found.get(path) {
                Some(old) if !old.is_symlink() && !self.was_replaced(path) => {
                    swept.changed.extend((!enforced).then(|| shown(path)))
                }
                _ => match set_aside(path) {
                    Some(aside) => swept.set_aside.push(shown(&aside)),
                    None => swept.changed.push(shown(path)),
                },
            }
        }
        swept
    }

    /// Whether the folder that held a guarded file has been swapped for another of the same name.
    fn was_replaced(&self, path: &Path) -> bool {
        path.parent().is_some_and(|folder| {
            self.folders.get(folder).copied() != folder.metadata().ok().map(|it| it.ino())
        })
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
