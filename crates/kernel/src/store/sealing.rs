//! Encryption, keyed hashes and signatures, each under its own key derived from the payload key.

use aes_gcm::{
    Aes256Gcm, KeyInit,
    aead::{Aead, Payload},
};
use ed25519_dalek::SigningKey;
use hmac::{Hmac, Mac};
use melra_protocol::{Code, Fault, Id, Result};
use serde::{Serialize, de::DeserializeOwned};
use sha2::Sha256;
use zeroize::Zeroizing;

use super::{
    damaged,
    packing::{pack, unpack},
};
use crate::{Key, key::random};

/// An envelope is this byte, a nonce, and the ciphertext with its tag.
const ENVELOPE: u8 = 1;

pub(super) struct Keys {
    cipher: Aes256Gcm,
    tagging: Zeroizing<[u8; 32]>,
    pub signing: SigningKey,
}

impl Keys {
    pub fn derive(key: &Key, salt: &[u8]) -> Self {
        let part = |purpose| Zeroizing::new(mac(&key.0, purpose, salt));
        Self {
            cipher: Aes256Gcm::new((&*part("sealing")).into()),
            tagging: part("tagging"),
            signing: SigningKey::from_bytes(&part("signing")),
        }
    }

    /// A hash that only this store's key can compute or test a guess against.
    pub fn tag(&self, purpose: &str, data: &[u8]) -> [u8; 16] {
        let full = mac(&self.tagging, purpose, data);
        std::array::from_fn(|index| full[index])
    }

    pub fn tag_json(&self, purpose: &str, value: &impl Serialize) -> Result<[u8; 16]> {
        Ok(self.tag(purpose, json(value)?.as_bytes()))
    }

    /// Encrypts `plain` so that it opens only as this `purpose` of this `record`.
    pub fn seal_bytes(&self, purpose: &str, record: &[u8], plain: &[u8]) -> Result<Vec<u8>> {
        let nonce: [u8; 12] = random()?;
        let sealed = self
            .cipher
            .encrypt(&nonce.into(), Payload { msg: plain, aad: &binding(purpose, record) })
            .map_err(|_| Fault::new(Code::StoreFailed, "A payload is too large to seal"))?;
        Ok([&[ENVELOPE], &nonce[..], &sealed].concat())
    }

    pub fn open_bytes(&self, purpose: &str, record: &[u8], envelope: &[u8]) -> Result<Vec<u8>> {
        let parts = envelope.strip_prefix(&[ENVELOPE]).and_then(<[u8]>::split_first_chunk::<12>);
        parts
            .and_then(|(nonce, msg)| {
                self.cipher.decrypt(nonce.into(), Payload { msg, aad: &binding(purpose, record) }).ok()
            })
            .ok_or_else(|| damaged(format!("A sealed {purpose}")))
    }

    pub fn seal(&self, purpose: &str, record: &[u8], value: &impl Serialize) -> Result<Vec<u8>> {
        self.seal_bytes(purpose, record, &pack(json(value)?.as_bytes())?)
    }

    pub fn open<T: DeserializeOwned>(&self, purpose: &str, record: &[u8], envelope: &[u8]) -> Result<T> {
        serde_json::from_slice(&unpack(self.open_bytes(purpose, record, envelope)?))
            .map_err(|_| damaged(format!("A {purpose}")))
    }
}

pub(super) fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value)
        .map_err(|error| Fault::new(Code::StoreFailed, format!("Cannot record this: {error}")))
}

fn binding(purpose: &str, record: &[u8]) -> Vec<u8> {
    [purpose.as_bytes(), &[0], record].concat()
}

/// The record that an event of a run, or of a work item, is sealed as.
pub(super) fn event_name(owner: Id, sequence: i64) -> Vec<u8> {
    [&owner.bytes()[..], &sequence.to_be_bytes()].concat()
}

fn mac(key: &[u8; 32], purpose: &str, data: &[u8]) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(purpose).chain_update([0]).chain_update(data).finalize().into_bytes().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_envelope_opens_only_for_its_own_key_record_and_purpose() {
        let keys = |byte| Keys::derive(&Key(Zeroizing::new([byte; 32])), b"salt");
        let envelope = keys(1).seal_bytes("request", b"a", b"secret").unwrap();
        assert_eq!(keys(1).open_bytes("request", b"a", &envelope).unwrap(), b"secret");
        assert!(keys(2).open_bytes("request", b"a", &envelope).is_err());
        assert!(keys(1).open_bytes("request", b"b", &envelope).is_err());
        assert!(keys(1).open_bytes("output", b"a", &envelope).is_err());
        assert!(keys(1).open_bytes("request", b"a", &envelope[..5]).is_err());
    }
}
