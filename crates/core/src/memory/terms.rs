//! Turns text into the terms that are indexed and searched for.
//!
//! The index on disk is made of these terms, so a change here needs a migration that rebuilds it.

use std::{collections::BTreeSet, sync::LazyLock};

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// English words that say nothing of a subject, and the ends of contractions.
static COMMON: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
    "a about after all also am an and any are as at be because been before being both but by can could d \
     did do does doing for from had has have having he her here hers him his how i if in into is it its ll \
     m me my of on or our ours re s she should so some such t than that the their theirs them then there \
     these they this those to us ve was we were what when where which while who whom whose why will with \
     would you your yours"
        .split(' ')
        .collect()
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Word,
    /// It is indexed, but a query looks for it only if it has no other kind.
    Common,
    /// An identifier's parts run together, so that `github` finds `GitHub`. It shares the first's position.
    Joined,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Term {
    pub text: String,
    /// How many words come before it.
    pub position: u32,
    pub role: Role,
}

pub(super) fn terms(text: &str) -> Vec<Term> {
    let (mut terms, mut position) = (Vec::new(), 0);
    for word in plain(text).split(|c: char| !(c.is_alphanumeric() || c == '_' || is_combining_mark(c))) {
        let parts = parts(word);
        if parts.len() > 1 {
            terms.push(Term { text: stem(lowercase(&parts.concat())), position, role: Role::Joined });
        }
        for part in parts.into_iter().map(lowercase) {
            let role = if COMMON.contains(part.as_str()) { Role::Common } else { Role::Word };
            terms.push(Term { text: stem(part), position, role });
            position += 1;
        }
    }
    terms
}

/// The text without accents or variant forms. Scripts that do not space their words are spaced out into
/// characters, which a query then finds as a phrase.
fn plain(text: &str) -> String {
    if text.is_ascii() {
        return text.into();
    }
    let bare = text.nfkd().filter(|c| !matches!(c, '\u{300}'..='\u{36f}' | '\u{fe00}'..='\u{fe0f}'));
    let mut spaced = String::with_capacity(text.len());
    for c in bare.nfc() {
        if is_unspaced(c) { spaced.extend([' ', c, ' ']) } else { spaced.push(c) }
    }
    spaced
}

/// Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
const fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{30ff}'
        | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}

/// Splits `parseHTTPConfig` and `parse_http_config` alike, and leaves `IDs` whole.
fn parts(word: &str) -> Vec<&str> {
    let (mut parts, mut start, mut previous) = (Vec::new(), 0, '_');
    for (at, c) in word.char_indices() {
        let opens_a_word = || word[at..].chars().skip(1).take(2).filter(|it| it.is_lowercase()).count() == 2;
        if c == '_' || (c.is_uppercase() && (!previous.is_uppercase() || opens_a_word())) {
            parts.push(&word[start..at]);
            start = if c == '_' { at + 1 } else { at };
        }
        previous = c;
    }
    parts.push(&word[start..]);
    parts.retain(|part| !part.is_empty());
    parts
}

/// Also spells out the letters whose accent Unicode does not take off.
fn lowercase(part: &str) -> String {
    if part.is_ascii() {
        return part.to_ascii_lowercase();
    }
    let mut lower = String::with_capacity(part.len());
    for c in part.chars().flat_map(char::to_lowercase) {
        match c {
            'ß' => lower.push_str("ss"),
            'æ' => lower.push_str("ae"),
            'œ' => lower.push_str("oe"),
            'ø' => lower.push('o'),
            'ł' => lower.push('l'),
            'đ' => lower.push('d'),
            'ı' => lower.push('i'),
            'ς' => lower.push('σ'),
            other => lower.push(other),
        }
    }
    lower
}

fn stem(word: String) -> String {
    if word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        Stemmer::create(Algorithm::English).stem(&word).into_owned()
    } else {
        word
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn texts(text: &str) -> Vec<String> {
        terms(text).into_iter().map(|term| term.text).collect()
    }

    #[test]
    fn text_splits_into_stems() {
        for (text, expected) in [
            ("Running tests, twice!", "run test twice"),
            ("parseHTTPConfig", "parsehttpconfig pars http config"),
            ("src/user-list.rs:12", "src user list rs 12"),
            ("__init__ sha256", "init sha256"),
            ("\"a\" OR b* NEAR(c) -d", "a or b near c d"),
            ("東京のdb", "東 京 の db"),
            ("한국 ガ", "한 국 ガ"),
            ("हिन्दी", "हिन्दी"),
        ] {
            assert_eq!(texts(text).join(" "), expected);
        }
    }

    #[test]
    fn spellings_of_one_thing_give_the_same_terms() {
        for (one, other) in [
            ("parseConfig", "PARSE_CONFIG"),
            ("Café Zürich", "cafe zurich"),
            ("cafe\u{301}", "caf\u{e9}"),
            ("Straße Łódź", "strasse lodz"),
            ("ｆｕｌｌ ｶﾞ", "full ガ"),
            ("ΟΔΟΣ", "οδός"),
            ("URLs", "urls"),
        ] {
            assert_eq!(terms(one), terms(other));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_nonempty_terms_in_order_whatever_its_normal_form(text in "(\\PC|[aAé_ ]){0,40}") {
            let found = terms(&text);
            prop_assert!(found.iter().all(|term| !term.text.is_empty()));
            prop_assert!(found.is_sorted_by_key(|term| term.position));
            prop_assert_eq!(found, terms(&text.nfd().collect::<String>()));
        }
    }
}
