//! Storing and removing secrets. Neither needs a prompt, since it is using one that does.

use melra_core::credential;
use melra_protocol::{
    Result,
    secret::{ListedSecret, NewSecret},
};

use super::Operator;
use crate::store::Durability;

impl Operator {
    /// Stores a secret, in place of any that has its name.
    pub fn set_secret(&self, secret: NewSecret) -> Result<()> {
        let secret = credential::admit(secret)?;
        self.kernel.commit(Durability::Synced, |tx| tx.put_secret(&secret))?;
        self.kernel.vault.put(secret);
        Ok(self.kernel.store.flush()?)
    }

    pub fn remove_secret(&self, name: &str) -> Result<()> {
        self.kernel.commit(Durability::Synced, |tx| tx.remove_secret(name))?;
        self.kernel.vault.remove(name);
        Ok(self.kernel.store.flush()?)
    }

    pub(super) fn secrets(&self) -> Result<Vec<ListedSecret>> {
        let stored = self.kernel.store.read(|db| db.secrets())?;
        let listed = stored.into_iter().map(|(NewSecret { name, origin, header, .. }, saved_at)| {
            ListedSecret { name, origin, header, saved_at }
        });
        Ok(listed.collect())
    }
}
