//! The first stage of a search: BM25 and phrases, over every record that holds a term of the query.

use std::collections::{BTreeSet, BinaryHeap};

use super::{
    postings::{BLOCK_SLOTS, Postings},
    terms::{Role, terms},
};

/// Terms of a query that are looked for; it may have more.
const QUERY_TERMS: usize = 100;
/// BM25's usual `k1` and `b`.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;
/// Words that follow each other within this many positions count as half a phrase.
const NEAR: u32 = 3;

/// What a search looks for. No character in its text is an operator.
#[derive(Debug)]
pub struct Query {
    terms: Vec<String>,
    /// Terms that follow each other, by their index, and how many positions apart they are.
    pairs: BTreeSet<(usize, usize, u32)>,
}

/// The index of one block of slots, as far as a query needs it.
pub struct Block {
    pub number: i64,
    pub lengths: Postings,
    /// One for each of [`Query::terms`].
    pub terms: Vec<Postings>,
}

#[derive(Debug, Clone, Copy)]
struct Match {
    slot: i64,
    lexical: f32,
    phrase: f32,
}

/// Every record that holds a term of the query, in the order of their slots.
#[derive(Debug)]
pub struct Matches(Vec<Match>);

/// What one record has gathered.
#[derive(Clone, Copy, Default)]
struct Tally {
    length: f32,
    lexical: f32,
    phrase: f32,
    terms: u16,
    exact_pairs: u16,
}

impl Query {
    pub fn parse(text: &str) -> Self {
        let mut found = terms(text);
        if found.iter().any(|term| term.role == Role::Word) {
            found.retain(|term| term.role != Role::Common);
        }
        let (mut query, mut previous) = (Self { terms: Vec::new(), pairs: BTreeSet::new() }, None);
        for term in found.into_iter().take(QUERY_TERMS) {
            let index = query.terms.iter().position(|known| *known == term.text).unwrap_or(query.terms.len());
            if index == query.terms.len() {
                query.terms.push(term.text);
            }
            if term.role != Role::Joined
                && let Some((before, position)) = previous.replace((index, term.position))
            {
                query.pairs.insert((before, index, term.position - position));
            }
        }
        query
    }

    pub fn terms(&self) -> &[String] {
        &self.terms
    }

    /// `blocks` are all of a shelf's, in order.
    pub fn score(&self, blocks: &[Block]) -> Matches {
        let lengths = blocks.iter().flat_map(|block| block.lengths.positions());
        let (records, words) = lengths
            .fold((0_u64, 0_u64), |(records, words), (_, length)| (records + 1, words + u64::from(length)));
        let (records, usual_length) = (records as f32, words.max(1) as f32 / records.max(1) as f32);
        let rarity = |term: usize| {
            let holders = blocks.iter().map(|block| block.terms[term].count_records()).sum::<usize>() as f32;
            ((records - holders + 0.5) / (holders + 0.5)).ln_1p()
        };
        let rarities: Vec<f32> = (0..self.terms.len()).map(rarity).collect();

        let mut matches = Vec::new();
        for block in blocks {
            let slots = block.number * BLOCK_SLOTS..;
            let tallies = slots.zip(self.tally(block, &rarities, usual_length));
            matches.extend(tallies.filter(|(_, tally)| tally.terms > 0).map(|(slot, tally)| {
                let weight = self.completeness(&tally);
                Match { slot, lexical: tally.lexical * weight, phrase: tally.phrase * weight }
            }));
        }
        Matches(matches)
    }

    fn tally(&self, block: &Block, rarities: &[f32], usual_length: f32) -> Vec<Tally> {
        let mut tallies = vec![Tally::default(); BLOCK_SLOTS as usize];
        for (place, length) in block.lengths.positions() {
            tallies[place].length = length as f32;
        }
        for (postings, rarity) in block.terms.iter().zip(rarities) {
            for (place, occurrences) in postings.records() {
                let (tally, count) = (&mut tallies[place], occurrences.len() as f32);
                let damping =
                    SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * tally.length / usual_length);
                tally.lexical += rarity * count * (SATURATION + 1.0) / (count + damping);
                tally.terms += 1;
            }
        }
        for &(first, second, distance) in &self.pairs {
            let (worth, mut seconds) =
                (rarities[first].min(rarities[second]), block.terms[second].records().peekable());
            for (place, earlier) in block.terms[first].records() {
                while seconds.next_if(|(other, _)| *other < place).is_some() {}
                let Some((_, later)) = seconds.next_if(|(other, _)| *other == place) else { continue };
                let mut gaps =
                    earlier.iter().flat_map(|a| later.iter().filter_map(move |b| b.checked_sub(*a)));
                if gaps.clone().any(|gap| gap == distance) {
                    tallies[place].phrase += worth;
                    tallies[place].exact_pairs += 1;
                } else if gaps.any(|gap| (1..=NEAR).contains(&gap)) {
                    tallies[place].phrase += worth / 2.0;
                }
            }
        }
        tallies
    }

    /// Among many records, some short one always has part of a query. This keeps it behind a long one that
    /// has all the terms, and that behind one which has them as they were asked.
    fn completeness(&self, tally: &Tally) -> f32 {
        if usize::from(tally.terms) < self.terms.len() {
            (f32::from(tally.terms) / self.terms.len() as f32).sqrt()
        } else if usize::from(tally.exact_pairs) < self.pairs.len() {
            2.0
        } else {
            4.0
        }
    }
}

impl Matches {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Their slots. Of equals, the newer comes first.
    pub fn best_first(&self) -> impl Iterator<Item = i64> {
        // The bits of positive floats sort as the floats do.
        let mut heap: BinaryHeap<(u32, i64)> =
            self.0.iter().map(|it| ((it.lexical + it.phrase).to_bits(), it.slot)).collect();
        std::iter::from_fn(move || heap.pop().map(|(_, slot)| slot))
    }

    /// A record's lexical and phrase scores.
    pub(super) fn of(&self, slot: i64) -> (f64, f64) {
        let found = self.0.binary_search_by_key(&slot, |it| it.slot).map(|index| self.0[index]);
        found.map_or((0.0, 0.0), |it| (it.lexical.into(), it.phrase.into()))
    }
}
