//! The payload key, and where it is kept.

use std::{fs, io::Write};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use melra_protocol::{Code, Fault, Result, console::KeySource};
use zeroize::Zeroizing;

use crate::home::{self, Home};

const SERVICE: &str = "melra";
const VARIABLE: &str = "MELRA_PAYLOAD_KEY";

/// The secret that opens a store. It cannot be printed or serialised, and is wiped when dropped.
pub struct Key(pub(crate) Zeroizing<[u8; 32]>);

impl Key {
    /// The key in `MELRA_PAYLOAD_KEY`, if that is set.
    pub fn from_environment() -> Result<Option<Self>> {
        let given = std::env::var_os(VARIABLE).filter(|text| !text.is_empty());
        given.map(|text| Self::parse(text.as_encoded_bytes(), VARIABLE)).transpose()
    }

    /// Reads 32 bytes written in base64url. `place` says where they came from, for the error.
    pub fn parse(text: &[u8], place: &str) -> Result<Self> {
        let text = text.trim_ascii();
        let bytes = URL_SAFE_NO_PAD.decode(text.strip_suffix(b"=").unwrap_or(text)).map(Zeroizing::new);
        let key = bytes.ok().and_then(|bytes| bytes.as_slice().try_into().ok());
        key.map(|key| Self(Zeroizing::new(key)))
            .ok_or_else(|| unavailable(format!("{place} is not 32 bytes in base64url")))
    }

    /// The key of an existing store, from where the store remembers it to be.
    pub(crate) fn fetch(home: &Home, source: KeySource) -> Result<Self> {
        match source {
            KeySource::Environment => {
                Err(unavailable(format!("This store was made with {VARIABLE}; set it again")))
            }
            KeySource::File => {
                let path = home.key_file();
                let text = fs::read(&path).map(Zeroizing::new).map_err(|error| {
                    unavailable(format!(
                        "Cannot read the key in {}: {error}; restore that file",
                        path.display()
                    ))
                })?;
                Self::parse(&text, &path.to_string_lossy())
            }
            KeySource::Keychain => match entry(home).and_then(|entry| entry.get_password()) {
                Ok(text) => Self::parse(Zeroizing::new(text).as_bytes(), "The keychain's entry"),
                Err(keyring::Error::NoEntry) => Err(unavailable(format!(
                    "The keychain no longer has this store's key; restore it, or give it in {VARIABLE}"
                ))),
                Err(error) => Err(unavailable(format!(
                    "This store's key is in the keychain, which is locked or out of reach ({error}); unlock it and try again"
                ))),
            },
        }
    }

    /// A key for a new store, put away safely before anything is sealed with it. One that is already
    /// there is kept, since it may also open a backup.
    pub(crate) fn provide(home: &Home) -> Result<(Self, KeySource)> {
        let fresh = Self(Zeroizing::new(random()?));
        let text = Zeroizing::new(URL_SAFE_NO_PAD.encode(*fresh.0));
        let in_keychain = entry(home).and_then(|entry| match entry.get_password() {
            Err(keyring::Error::NoEntry) => entry.set_password(&text),
            found => found.map(|text| drop(Zeroizing::new(text))),
        });
        let source = if in_keychain.is_ok() { KeySource::Keychain } else { KeySource::File };
        let (path, draft) = (home.key_file(), home.key_file().with_extension("new"));
        if source == KeySource::File && !path.exists() {
            home::private()
                .open(&draft)
                .and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.sync_all()))
                .and_then(|()| fs::rename(&draft, &path))
                .and_then(|()| fs::File::open(home.path())?.sync_all())
                .map_err(|error| home::failed(&path, &error))?;
        }
        Ok((Self::fetch(home, source)?, source))
    }
}

fn entry(home: &Home) -> keyring::Result<keyring::Entry> {
    // `keyring::Entry` remembers for good that no service answered; this asks again each time.
    #[cfg(target_os = "linux")]
    {
        use keyring_core::api::CredentialStoreApi;
        let store = zbus_secret_service_keyring_store::Store::new()?;
        Ok(keyring::Entry { inner: store.build(SERVICE, &home.path().to_string_lossy(), None)? })
    }
    #[cfg(not(target_os = "linux"))]
    keyring::Entry::new(SERVICE, &home.path().to_string_lossy())
}

fn unavailable(cause: String) -> Fault {
    Fault::new(Code::KeyUnavailable, cause)
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|error| Fault::new(Code::StoreFailed, format!("No randomness: {error}")))?;
    Ok(bytes)
}
