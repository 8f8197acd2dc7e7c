//! Replacing text in a file, and changing no other byte of it.

use std::ops::Range;

use melra_protocol::{Code, Fault, Result, operation::Edit};

use super::charset::{self, Charset};

/// The edited bytes, and how many replacements were made. Edits apply in order, each to the last one's
/// result. Errors never quote the text, since they are stored in plain.
pub(super) fn apply(original: &[u8], edits: &[Edit], most_bytes: u64) -> Result<(Vec<u8>, usize)> {
    let (text, charset) =
        charset::decode(original).ok_or_else(|| Fault::new(Code::FileNotText, "The file is binary"))?;
    // UTF-8 with a stray byte is carried byte for byte, so the edit's text must be spelled that way too.
    let stray =
        charset == Charset::Windows1252 && original.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
    let spell = |given: &str| {
        if stray { charset::as_windows_1252(given.as_bytes()).into_owned() } else { given.to_owned() }
    };

    let (mut text, mut replacements) = (text.into_owned(), 0);
    for (number, edit) in (1..).zip(edits) {
        let (mut old, mut new) = (spell(&edit.old_text), spell(&edit.new_text));
        if stray && find(&text, &old, false).is_empty() {
            // It was copied from a read, which shows such a file as Windows-1252.
            (old, new) = (edit.old_text.clone(), edit.new_text.clone());
        }
        let everywhere = edit.replace_all == Some(true);
        let found = find(&text, &old, everywhere);
        match found.as_slice() {
            [] => {
                return Err(Fault::new(
                    Code::FileEditNoMatch,
                    format!("The oldText of edit {number} is empty or not in the file"),
                ));
            }
            [_, _, ..] if !everywhere => {
                let lines: Vec<_> =
                    found.iter().map(|at| (text[..at.start].matches('\n').count() + 1).to_string()).collect();
                let cause = format!(
                    "The oldText of edit {number} matches more than once, at lines {}",
                    lines.join(", ")
                );
                return Err(Fault::new(Code::FileEditAmbiguous, cause));
            }
            _ if found.len().saturating_mul(edit.new_text.len()) as u64 > most_bytes => {
                return Err(Fault::new(
                    Code::FileSizeLimitExceeded,
                    format!("Edit {number} makes the file too large"),
                ));
            }
            _ => {}
        }
        text = replace(&text, &found, &new, !old.contains('\r'));
        replacements += found.len();
    }
    let unencodable = || {
        Fault::new(
            Code::FileEditUnencodable,
            format!("The file is {}, which lacks a character of the new text", charset.label()),
        )
    };
    Ok((charset.encode(&text).ok_or_else(unencodable)?, replacements))
}

/// Where `old` occurs. Unless it spells out a CR itself, its LF also matches CRLF.
///
/// With `everywhere`, all the matches that do not overlap; otherwise the first few, overlapping or not.
fn find(text: &str, old: &str, everywhere: bool) -> Vec<Range<usize>> {
    let Some(first) = old.chars().next() else { return Vec::new() };
    let (plain, dropped): (String, Vec<usize>) = if old.contains('\r') {
        (text.into(), Vec::new())
    } else {
        (
            text.replace("\r\n", "\n"),
            text.match_indices("\r\n").enumerate().map(|(earlier, (at, _))| at - earlier).collect(),
        )
    };
    let original = |at: usize| at + dropped.partition_point(|dropped_at| *dropped_at < at);
    let stride = if everywhere { old.len() } else { first.len_utf8() };
    let starts = std::iter::successors(plain.find(old), |last| {
        Some(last + stride + plain[last + stride..].find(old)?)
    });
    starts
        .take(if everywhere { usize::MAX } else { 10 })
        .map(|at| original(at)..original(at + old.len()))
        .collect()
}

/// With `adapt`, the new text's lines end as the line that it lands in does.
fn replace(text: &str, found: &[Range<usize>], new: &str, adapt: bool) -> String {
    let breaks: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let with_crlf = new.replace("\r\n", "\n").replace('\n', "\r\n");
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    for range in found {
        let nearest = breaks.get(breaks.partition_point(|at| *at < range.start)).or(breaks.last());
        let crlf = adapt && nearest.is_some_and(|at| text[..*at].ends_with('\r'));
        result.extend([&text[copied..range.start], if crlf { &with_crlf } else { new }]);
        copied = range.end;
    }
    result + &text[copied..]
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn edit(original: &[u8], old: &str, new: &str) -> Result<Vec<u8>> {
        let edit = Edit { old_text: old.into(), new_text: new.into(), replace_all: None };
        apply(original, &[edit], 1 << 20).map(|(bytes, _)| bytes)
    }

    #[test]
    fn line_ends_and_encodings_are_the_files_own() {
        for (original, old, new, expected) in [
            (&b"a\r\nb\r\n"[..], "a\nb", "x\ny\nz", &b"x\r\ny\r\nz\r\n"[..]),
            (b"a\r\nb\nc\r\n", "a\nb\nc", "x", b"x\r\n"),
            (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
            (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
            (b"caf\xe9 a", "café", "thé", b"th\xe9 a"),
            (b"caf\xc3\xa9 \x99", "café", "thé", b"th\xc3\xa9 \x99"),
            (b"\xff\xfea\0\r\0\n\0b\0", "a\nb", "é\n", b"\xff\xfe\xe9\0\r\0\n\0"),
        ] {
            assert_eq!(edit(original, old, new).unwrap(), expected, "{old:?}");
        }
    }

    #[test]
    fn what_cannot_be_done_exactly_is_refused() {
        let code = |original, old, new| edit(original, old, new).unwrap_err().code;
        assert_eq!(code(b"aaa", "aa", "b"), Code::FileEditAmbiguous);
        assert_eq!(code(b"a", "", "b"), Code::FileEditNoMatch);
        assert_eq!(code(b"a\x99", "a", "\u{4e16}"), Code::FileEditUnencodable);
        assert_eq!(code(b"a\0\0\x01", "a", "b"), Code::FileNotText);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 1000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn an_edit_of_any_bytes_changes_no_other_byte(
            before in prop::collection::vec(prop_oneof![1..=255u8, Just(b'\r'), Just(b'\n')], 0..40),
            after in prop::collection::vec(prop_oneof![1..=255u8, Just(b'\r'), Just(b'\n')], 0..40),
            new in "[a-z ]{0,9}",
        ) {
            let around = |middle: &str| [b"#", &before[..], middle.as_bytes(), &after[..]].concat();
            prop_assert_eq!(edit(&around("<needle>"), "<needle>", &new).unwrap(), around(&new));
        }

        #[test]
        fn an_edit_of_any_text_keeps_its_charset_and_line_ends(
            before in "[a-zé世😀\n]{0,20}",
            after in "[a-zé世😀\n]{0,20}",
            new in "[A-Zü\n]{0,9}",
            line_end in prop::sample::select(vec!["\n", "\r\n"]),
            charset in prop::sample::select(vec![Charset::Utf8, Charset::Utf16Le, Charset::Utf16Be]),
        ) {
            let around = |middle: &str| charset.encode(&format!("\u{feff}{before}{middle}{after}").replace('\n', line_end)).unwrap();
            prop_assert_eq!(edit(&around("<one\ntwo>"), "<one\ntwo>", &new).unwrap(), around(&new));
        }
    }
}
