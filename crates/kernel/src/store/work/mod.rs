//! The work ledger's tables.

mod events;
mod goals;
mod items;
mod papers;

use std::path::Path;

pub(crate) use items::{Listing, Within};
pub(crate) use papers::Paper;

use super::{Db, Stored};

impl Db<'_> {
    fn workspace_key(self, workspace: &Path) -> Stored<[u8; 16]> {
        Ok(self.keys.tag_json("work workspace", &workspace)?)
    }
}
