//! Records are stored as zstd frames. Most of each is the same field names, which a dictionary supplies.

use std::{borrow::Cow, sync::LazyLock};

use melra_protocol::{Code, Fault, Result};
use parking_lot::Mutex;
use rusqlite::types::{FromSql, FromSqlResult, ValueRef};
use zstd::bulk::{Compressor, Decompressor};

/// It is part of the store's format: with one byte changed, no earlier record would open.
const DICTIONARY: &[u8] = include_bytes!("packing.txt");
/// How a frame starts, and JSON never does.
const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const LEVEL: i32 = 1;
/// Anything larger is stored as it is, so that neither way keeps other effects waiting.
const LARGEST: usize = 256 << 10;

static PACKER: LazyLock<Mutex<std::io::Result<Compressor<'static>>>> =
    LazyLock::new(|| Mutex::new(Compressor::with_dictionary(LEVEL, DICTIONARY)));
static UNPACKER: LazyLock<Mutex<std::io::Result<Decompressor<'static>>>> =
    LazyLock::new(|| Mutex::new(Decompressor::with_dictionary(DICTIONARY)));

pub(super) fn pack(json: &[u8]) -> Result<Cow<'_, [u8]>> {
    if json.len() > LARGEST {
        return Ok(json.into());
    }
    let packed = PACKER.lock().as_mut().ok().and_then(|packer| packer.compress(json).ok());
    packed
        .map(Cow::Owned)
        .ok_or_else(|| Fault::new(Code::StoreFailed, "There is no memory to pack a record in"))
}

/// The JSON of a record, whether or not it was packed. A damaged frame gives none.
pub(super) fn unpack(stored: Vec<u8>) -> Vec<u8> {
    if !stored.starts_with(&MAGIC) {
        return stored;
    }
    let size = zstd::zstd_safe::get_frame_content_size(&stored).ok().flatten().unwrap_or(0);
    let room = LARGEST.min(size as usize);
    UNPACKER
        .lock()
        .as_mut()
        .ok()
        .and_then(|unpacker| unpacker.decompress(&stored, room).ok())
        .unwrap_or_default()
}

/// The JSON in a column. Earlier formats have it there as text.
pub(super) struct Unpacked(pub Vec<u8>);

impl FromSql for Unpacked {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(Self(unpack(value.as_bytes().unwrap_or_default().to_vec())))
    }
}

#[cfg(test)]
mod tests {
    use melra_protocol::Digest;

    use super::*;

    #[test]
    fn the_dictionary_is_the_one_that_stores_were_made_with() {
        assert_eq!(
            Digest::of_bytes(DICTIONARY).to_string(),
            "bb463359499b4092875dad9db430e9f3b48d9cabeb39cbbbe8375e283c077f65"
        );
    }

    #[test]
    fn what_is_packed_comes_back_and_a_cut_frame_gives_nothing() {
        for json in [b"{}".to_vec(), DICTIONARY.to_vec(), vec![b'1'; LARGEST], vec![b'1'; LARGEST + 1]] {
            let packed = pack(&json).unwrap().into_owned();
            assert_eq!(packed.len() == json.len(), json.len() > LARGEST);
            assert_eq!(unpack(packed), json);
        }
        assert!(unpack(pack(DICTIONARY).unwrap()[..9].to_vec()).is_empty());
    }
}
