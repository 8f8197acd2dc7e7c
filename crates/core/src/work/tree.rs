//! A workspace's files, as one look found them.

use std::collections::{BTreeMap, BTreeSet};

use melra_protocol::{Digest, work::Fingerprint};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    /// The commit that git has checked out.
    pub revision: Option<String>,
    /// A hash of each file that is tracked or not ignored, by its path in the workspace.
    pub files: BTreeMap<String, Digest>,
}

impl Tree {
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint { revision: self.revision.clone(), files: Digest::of(&self.files) }
    }

    /// The files that were added, changed or removed since `earlier`, in order.
    pub fn changes_since<'t>(&'t self, earlier: &'t Self) -> impl Iterator<Item = &'t str> {
        let paths: BTreeSet<&String> = self.files.keys().chain(earlier.files.keys()).collect();
        paths.into_iter().filter(|path| self.files.get(*path) != earlier.files.get(*path)).map(String::as_str)
    }
}
