//! A file effect as data: what was at each place, and what will be.
//!
//! One description serves four ends. It is what an approval binds, what is on record before the effect
//! starts, what recovery compares the disk with, and, turned round, the undo.

use std::{collections::BTreeMap, path::PathBuf};

use melra_protocol::{Digest, Output};
use serde::{Deserialize, Serialize};

/// File contents by their hash.
pub type Contents = BTreeMap<Digest, Vec<u8>>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// One place that is replaced; or, for a move, its source and then its destination.
    pub sites: Vec<Site>,
    /// Missing parent folders to make first, outermost first.
    pub make: Vec<PathBuf>,
    /// Folders to remove afterwards if they are empty, outermost first.
    pub prune: Vec<PathBuf>,
    /// What the adapter reports once it is done.
    pub report: Output,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// Absolute, and free of links.
    pub path: PathBuf,
    pub before: Snapshot,
    pub after: Snapshot,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    #[default]
    Absent,
    File,
    Folder,
    Link,
    /// A device, socket or FIFO.
    Other,
}

/// What is at a path, with all that lies beneath it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub shape: Shape,
    /// A file's own hash; otherwise a hash of the names and contents in the tree.
    pub digest: Digest,
    /// How to rebuild it, parents first. Empty if it is absent, or too large or odd to keep.
    pub entries: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Relative to the snapshot's own path, which is itself the empty one.
    pub path: PathBuf,
    pub node: Node,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Node {
    /// Without a mode, it gets the umask's.
    File {
        sha256: Digest,
        mode: Option<u32>,
    },
    Folder {
        mode: Option<u32>,
    },
    Link {
        target: PathBuf,
    },
}

impl Snapshot {
    pub fn is_same(&self, other: &Self) -> bool {
        (self.shape, self.digest) == (other.shape, other.digest)
    }

    pub fn is_absent(&self) -> bool {
        self.shape == Shape::Absent
    }

    /// The contents that rebuilding it takes.
    pub fn files(&self) -> impl Iterator<Item = Digest> {
        self.entries.iter().filter_map(|entry| match entry.node {
            Node::File { sha256, .. } => Some(sha256),
            _ => None,
        })
    }
}

impl Change {
    /// What the change destroys. What it moves is not lost.
    pub fn lost(&self) -> Option<&Snapshot> {
        self.sites.last().map(|site| &site.before).filter(|before| !before.is_absent())
    }

    pub fn is_undoable(&self) -> bool {
        self.lost().is_none_or(|lost| !lost.entries.is_empty())
    }
}

/// What the disk shows of a change that was started.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Settlement {
    Happened,
    DidNotHappen,
    Unknown,
}
