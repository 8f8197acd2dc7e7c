//! Reaching a resolved path through directory handles, never through a link.

use std::{
    ffi::{OsStr, OsString},
    fmt,
    fs::File,
    io::{self, Read},
    os::{
        fd::{AsFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use melra_kernel::adapter::Confinement;
use melra_protocol::{Code, Digest, Fault, Result, text};
use rustix::{
    fs::{self, AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat},
    io::Errno,
};
use sha2::{Digest as _, Sha256};

use crate::os::{OrFault, fault};

/// Room for a small file, so that one system call reads it.
const FIRST_READ: usize = 16 << 10;

#[derive(Clone)]
pub(super) struct Place {
    pub path: PathBuf,
    /// Where the walk starts: the workspace, or the root for a path outside it.
    anchor: PathBuf,
    pub shown: String,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl Place {
    pub fn new(path: PathBuf, confinement: &Confinement) -> Self {
        let path: PathBuf = path.components().collect();
        let inside = path.starts_with(&confinement.workspace) && confinement.workspace.is_absolute();
        let anchor = if inside { confinement.workspace.clone() } else { "/".into() };
        Self { shown: confinement.shown(&path), anchor, path }
    }

    /// Another path, reached from the same anchor where that lies above it.
    pub fn beside(&self, path: &Path) -> Self {
        Self::new(path.into(), &Confinement { workspace: self.anchor.clone(), ..Confinement::default() })
    }

    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or(OsStr::new("."))
    }

    /// The folder that holds it.
    pub fn parent(&self) -> rustix::io::Result<OwnedFd> {
        self.descend(self.path.parent().unwrap_or(&self.path))
    }

    /// The place itself, as a folder.
    pub fn folder(&self) -> rustix::io::Result<OwnedFd> {
        self.descend(&self.path)
    }

    fn descend(&self, to: &Path) -> rustix::io::Result<OwnedFd> {
        let Ok(steps) = to.strip_prefix(&self.anchor) else { return open_folder(CWD, to.as_os_str()) };
        steps.iter().try_fold(open_folder(CWD, self.anchor.as_os_str())?, open_folder)
    }

    /// What is there, if anything is. A link is not followed.
    pub fn stat(&self) -> Result<Option<Stat>> {
        match self.parent().and_then(|parent| stat_in(parent, self.name())) {
            Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
            found => found.map(Some).or_fault(self),
        }
    }

    pub fn read(&self, most: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(FIRST_READ);
        self.open(most)?.take(most.saturating_add(1)).read_to_end(&mut bytes).or_fault(self)?;
        self.check_size(bytes.len() as u64, most).map(|()| bytes)
    }

    /// The file's hash and size.
    pub fn hash(&self, most: u64) -> Result<(Digest, u64)> {
        let (digest, size) = hash(self.open(most)?.take(most.saturating_add(1))).or_fault(self)?;
        self.check_size(size, most).map(|()| (digest, size))
    }

    pub fn check_size(&self, size: u64, most: u64) -> Result<()> {
        let cause = || format!("'{self}' is {}, and the limit is {}", text::size(size), text::size(most));
        if size > most { Err(Fault::new(Code::FileSizeLimitExceeded, cause())) } else { Ok(()) }
    }

    fn open(&self, most: u64) -> Result<File> {
        match open_file(self.parent().or_fault(self)?, self.name()) {
            Ok(Some((file, size))) => self.check_size(size, most).map(|()| file),
            Ok(None) => {
                Err(Fault::new(Code::FileReadRequiresRegularFile, format!("'{self}' is not a regular file")))
            }
            Err(error) => Err(fault(error, self)),
        }
    }
}

pub(super) fn open_folder(parent: impl AsFd, name: &OsStr) -> rustix::io::Result<OwnedFd> {
    fs::openat(
        parent,
        name,
        OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
        Mode::empty(),
    )
}

/// Opens a regular file and gives its size. Anything else is left unopened, since opening a FIFO or a
/// device can block or have effects.
pub(super) fn open_file(parent: impl AsFd, name: &OsStr) -> rustix::io::Result<Option<(File, u64)>> {
    if !kind(&stat_in(&parent, name)?).is_file() {
        return Ok(None);
    }
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = fs::openat(parent, name, flags, Mode::empty())?;
    let stat = fs::fstat(&file)?;
    Ok(kind(&stat).is_file().then(|| (file.into(), stat.st_size.unsigned_abs())))
}

pub(super) fn stat_in(parent: impl AsFd, name: &OsStr) -> rustix::io::Result<Stat> {
    fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)
}

pub(super) fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// A folder's entries, sorted by name.
pub(super) fn entries(folder: impl AsFd) -> rustix::io::Result<Vec<(OsString, FileType)>> {
    let mut found = Vec::new();
    for entry in Dir::read_from(&folder)? {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        match entry.file_type() {
            _ if name == "." || name == ".." => {}
            FileType::Unknown => {
                found.extend(stat_in(&folder, name).map(|stat| (name.to_owned(), kind(&stat))))
            }
            known => found.push((name.to_owned(), known)),
        }
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}

/// Hashes a stream in flat memory, and counts it.
pub(crate) fn hash(mut source: impl Read) -> io::Result<(Digest, u64)> {
    let (mut hasher, mut buffer, mut size) = (Sha256::new(), vec![0; 64 << 10], 0);
    loop {
        let read = source.read(&mut buffer)?;
        if read == 0 {
            return Ok((Digest(hasher.finalize().into()), size));
        }
        hasher.update(&buffer[..read]);
        size += read as u64;
    }
}

/// Walks recurse, holding a handle at each level, so a tree deeper than any real one is refused.
pub(super) fn check_depth(path: &Path) -> rustix::io::Result<()> {
    if path.iter().count() > 200 { Err(Errno::NAMETOOLONG) } else { Ok(()) }
}
