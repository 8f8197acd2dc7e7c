//! Text files in the encodings that people have, read so that writing them back gives the same bytes.

use std::borrow::Cow;

use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Charset {
    Utf8,
    Utf16Le,
    Utf16Be,
    /// Every byte has a character here, so this also carries text that is in no one encoding.
    Windows1252,
}

/// The text, with its byte-order mark if it has one; or nothing, if the bytes are binary.
pub(super) fn decode(bytes: &[u8]) -> Option<(Cow<'_, str>, Charset)> {
    let wide = |charset, encoding: &'static encoding_rs::Encoding| {
        let text = encoding.decode_without_bom_handling_and_without_replacement(bytes)?;
        let plain = !text.contains(|c: char| c.is_control() && !c.is_whitespace() && c != '\u{1b}');
        plain.then_some((text, charset))
    };
    // Without a mark, UTF-16 shows in Latin text as a zero in most of the high bytes.
    let mostly_zero =
        |high: usize| bytes.iter().skip(high).step_by(2).filter(|byte| **byte == 0).count() * 4 > bytes.len();
    let has_nul = bytes.contains(&0);
    let utf16 = match bytes {
        [0xff, 0xfe, ..] => wide(Charset::Utf16Le, UTF_16LE),
        [0xfe, 0xff, ..] => wide(Charset::Utf16Be, UTF_16BE),
        _ if has_nul && mostly_zero(1) => wide(Charset::Utf16Le, UTF_16LE),
        _ if has_nul && mostly_zero(0) => wide(Charset::Utf16Be, UTF_16BE),
        _ => None,
    };
    utf16.or_else(|| match str::from_utf8(bytes) {
        _ if has_nul => None,
        Ok(text) => Some((text.into(), Charset::Utf8)),
        Err(_) => Some((as_windows_1252(bytes), Charset::Windows1252)),
    })
}

pub(super) fn as_windows_1252(bytes: &[u8]) -> Cow<'_, str> {
    WINDOWS_1252.decode_without_bom_handling(bytes).0
}

impl Charset {
    pub const fn label(self) -> &'static str {
        match self {
            Self::Utf8 => "utf-8",
            Self::Utf16Le => "utf-16le",
            Self::Utf16Be => "utf-16be",
            Self::Windows1252 => "windows-1252",
        }
    }

    /// The bytes, unless the text has a character that this charset lacks.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Utf8 => Some(text.into()),
            Self::Utf16Le => Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            Self::Utf16Be => Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            Self::Windows1252 => match WINDOWS_1252.encode(text) {
                (bytes, _, false) => Some(bytes.into()),
                _ => None,
            },
        }
    }
}
