//! The index: for each term and each block of slots, where the term occurs.
//!
//! Packed like this, all the occurrences of even the commonest word are a few dozen rows at 100,000
//! records. So a search can afford to weigh every record, rather than the newest or a sample.

use std::collections::BTreeMap;

use melra_protocol::{bounded::Text, memory::Record};

use super::terms::terms;

const POSITION_BITS: u32 = 20;
const LAST_POSITION: u32 = (1 << POSITION_BITS) - 1;
pub const BLOCK_SLOTS: i64 = 1 << (u32::BITS - POSITION_BITS);
/// Occurrences of one term that are kept for one record. More would hardly raise its score.
const OCCURRENCES: usize = 16;
/// Positions left empty after each field, so that no phrase runs on into the next.
const FIELD_GAP: u32 = 4;

/// A term that no text has. It occurs once in every record, at the position that is the record's length.
pub const LENGTHS: &str = "";

/// Occurrences, in order. Each is a record's place in its block, followed by a position in that record.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Postings(Vec<u32>);

const fn place(posting: u32) -> usize {
    (posting >> POSITION_BITS) as usize
}

impl Postings {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.as_chunks::<4>().0.iter().map(|posting| u32::from_le_bytes(*posting)).collect())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|posting| posting.to_le_bytes()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the occurrences in records whose slots come after all of these.
    pub fn append(&mut self, later: &Self) {
        self.0.extend(&later.0);
    }

    /// Drops every occurrence in the records that `gone` has any in.
    pub fn remove(&mut self, gone: &Self) {
        self.0.retain(|posting| gone.0.binary_search_by_key(&place(*posting), |it| place(*it)).is_err());
    }

    /// Each record's place, with its occurrences. These differ by as much as their positions do.
    pub(super) fn records(&self) -> impl Iterator<Item = (usize, &[u32])> {
        self.0.chunk_by(|a, b| place(*a) == place(*b)).map(|run| (place(run[0]), run))
    }

    pub(super) fn count_records(&self) -> usize {
        let changes = self.0.iter().zip(self.0.iter().skip(1)).filter(|(a, b)| place(**a) != place(**b));
        changes.count() + usize::from(!self.0.is_empty())
    }

    /// Each occurrence as a place and a position.
    pub(super) fn positions(&self) -> impl Iterator<Item = (usize, u32)> {
        self.0.iter().map(|posting| (place(*posting), posting & LAST_POSITION))
    }
}

/// What some records put into the index, by block and term.
#[derive(Debug, Default)]
pub struct Entries(pub BTreeMap<(i64, String), Postings>);

impl Entries {
    /// Records are to be added in the order of their slots.
    pub fn add(&mut self, slot: i64, record: &Record) {
        let own = (slot % BLOCK_SLOTS) as u32;
        let mut note = |term: String, position: u32| {
            let Postings(list) = self.0.entry((slot / BLOCK_SLOTS, term)).or_default();
            let full = list.iter().rev().nth(OCCURRENCES - 1).is_some_and(|it| place(*it) == own as usize);
            if !full {
                list.push((own << POSITION_BITS) | position.min(LAST_POSITION));
            }
        };
        let fields = [record.key.as_str(), record.value.as_str()].into_iter();
        let (mut start, mut length) = (0, 0);
        for field in fields.chain(record.tags.iter().map(Text::as_str)).chain(record.speaker.as_deref()) {
            let found = terms(field);
            let words = found.last().map_or(0, |last| last.position + 1);
            for term in found {
                note(term.text, start + term.position);
            }
            (start, length) = (start + words + FIELD_GAP, length + words);
        }
        note(LENGTHS.into(), length);
    }
}
