//! The tools of other MCP servers, as they were first seen or as the person last accepted them.

use std::path::PathBuf;

use melra_protocol::{
    Digest,
    gateway::{Definition, ServerId},
};
use serde::Serialize;

use super::{Db, Entry, Stored, Tx};

/// A server of one policy file. Its pins outlast a change of its entry, and hold in every workspace.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Pinned {
    pub policy: PathBuf,
    pub server: ServerId,
}

impl Db<'_> {
    /// None for a server that has never answered.
    pub fn pins(self, of: &Pinned) -> Stored<Option<Vec<Definition>>> {
        let key = self.keys.tag_json("pins", of)?;
        let row: Option<(Vec<u8>,)> = self.one("SELECT sealed FROM pins WHERE server_key = ?", [key])?;
        Ok(row.map(|(sealed,)| self.keys.open("pins", &key, &sealed)).transpose()?)
    }
}

impl Tx<'_> {
    pub fn pin(&mut self, of: &Pinned, tools: &[Definition], by_person: bool) -> Stored<()> {
        let key = self.keys.tag_json("pins", of)?;
        self.run("INSERT OR REPLACE INTO pins VALUES (?, ?)", (key, self.keys.seal("pins", &key, &tools)?))?;
        self.journal(&Entry::ToolsPinned { server: &of.server, digest: Digest::of(&tools), by_person })
    }
}
