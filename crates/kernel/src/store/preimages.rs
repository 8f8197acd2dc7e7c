//! The contents that file effects destroyed, kept once each so that the effects can be undone.

use melra_protocol::{Digest, Time, limits};

use super::{Db, Stored, Tx};

fn oldest_kept(now: Time) -> i64 {
    now.millis() - limits::UNDO_DAYS * 86_400_000
}

impl Tx<'_> {
    pub fn keep_preimage(&self, digest: Digest, content: &[u8]) -> Stored<()> {
        let key = self.keys.tag("preimage", &digest.0);
        if self.run("UPDATE preimages SET needed_at = ? WHERE content_key = ?", (self.now.millis(), key))?
            == 0
        {
            let sealed = self.keys.seal_bytes("preimage", &digest.0, content)?;
            self.run("INSERT INTO preimages VALUES (?, ?, ?)", (key, self.now.millis(), sealed))?;
        }
        Ok(())
    }

    /// Drops what is past the age cap, and then the oldest, until at most `total_bytes` are left.
    pub fn prune_preimages(&self, total_bytes: u64) -> Stored<()> {
        self.run("DELETE FROM preimages WHERE needed_at < ?", [oldest_kept(self.now)])?;
        let oldest =
            "DELETE FROM preimages WHERE rowid = (SELECT rowid FROM preimages ORDER BY needed_at LIMIT 1)";
        while self.meta::<i64>("preimage_bytes")?.unwrap_or(0).unsigned_abs() > total_bytes
            && self.run(oldest, [])? > 0
        {}
        Ok(())
    }
}

impl Db<'_> {
    pub fn preimage(self, digest: Digest) -> Stored<Option<Vec<u8>>> {
        let row: Option<(Vec<u8>,)> = self.one(
            "SELECT sealed FROM preimages WHERE content_key = ? AND needed_at >= ?",
            (self.keys.tag("preimage", &digest.0), oldest_kept(Time::now())),
        )?;
        Ok(row.map(|(sealed,)| self.keys.open_bytes("preimage", &digest.0, &sealed)).transpose()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Home, Key,
        store::{Durability, Store},
    };

    #[test]
    fn contents_are_kept_once_and_leave_by_age_and_then_oldest_first() {
        let folder = tempfile::tempdir().unwrap();
        let store =
            Store::open(&Home::at(folder.path()).unwrap(), Key::parse(&[b'A'; 43], "test").ok()).unwrap();
        let contents =
            [(1, 31_i64), (2, 3), (3, 2), (4, 1), (2, 0)].map(|(byte, days)| (vec![byte; 1000], days));
        let kept = store.commit(Durability::Deferred, |tx| {
            for (content, days_ago) in &contents {
                tx.now = Time::now().plus(-days_ago * 86_400_000);
                tx.keep_preimage(Digest::of_bytes(content), content)?;
            }
            let mut kept = Vec::new();
            for cap in [10_000, 2500] {
                tx.prune_preimages(cap)?;
                let found = contents[..4].iter().map(|(content, _)| tx.preimage(Digest::of_bytes(content)));
                kept.push(
                    found.flat_map(|content| content.ok()?).map(|content| content[0]).collect::<Vec<_>>(),
                );
            }
            Ok(kept)
        });
        assert_eq!(kept.ok().unwrap(), [vec![2, 3, 4], vec![2, 4]]);
    }
}
