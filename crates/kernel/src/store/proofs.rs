//! Receipts and certificates.

use melra_protocol::{
    Digest, Id, Result,
    receipt::{Certificate, Receipt},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    Db, Stored, Tx, damaged,
    packing::{Unpacked, pack},
    sealing::json,
};

/// A receipt or certificate as it is in the store now.
pub(crate) struct Found<T> {
    pub id: Id,
    /// Absent if it was deleted, or no longer parses.
    pub value: Option<T>,
    /// Whether it is what was written.
    pub intact: bool,
}

impl<T> Found<T> {
    pub fn trusted(self) -> Result<T> {
        self.value.filter(|_| self.intact).ok_or_else(|| damaged(format!("The record {}", self.id)))
    }
}

impl Tx<'_> {
    /// Stores a `"receipt"` or `"certificate"`, and returns what the journal says of it.
    pub(super) fn put_proof(&self, kind: &str, id: Id, proof: &impl Serialize) -> Stored<(Id, Digest)> {
        let body = json(proof)?.into_bytes();
        self.run(
            &format!("INSERT INTO {kind}s VALUES (?, ?, ?)"),
            (id.bytes(), pack(&body)?, self.mac(kind, id, &body)),
        )?;
        Ok((id, Digest::of(proof)))
    }
}

impl Db<'_> {
    pub fn receipt(self, id: Id) -> Stored<Found<Receipt>> {
        self.proof("receipt", id)
    }

    pub fn certificate(self, id: Id) -> Stored<Found<Certificate>> {
        self.proof("certificate", id)
    }

    pub(super) fn proof_as_stored(self, kind: &str, id: Id) -> Stored<Option<Value>> {
        Ok(self.proof(kind, id)?.value)
    }

    fn proof<T: DeserializeOwned>(self, kind: &str, id: Id) -> Stored<Found<T>> {
        let row: Option<(Unpacked, Vec<u8>)> =
            self.one(&format!("SELECT body, mac FROM {kind}s WHERE id = ?"), [id.bytes()])?;
        Ok(Found {
            id,
            intact: row.as_ref().is_some_and(|(body, mac)| *mac == self.mac(kind, id, &body.0)),
            value: row.and_then(|(body, _)| serde_json::from_slice(&body.0).ok()),
        })
    }

    fn mac(self, kind: &str, id: Id, body: &[u8]) -> [u8; 16] {
        self.keys.tag(kind, &[&id.bytes(), body].concat())
    }
}
