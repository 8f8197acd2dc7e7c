//! The second stage of a search: neighbours, speaker, confidence, freshness and diversity.

use std::collections::{BTreeMap, BTreeSet};

use melra_protocol::{
    Time,
    memory::{Breakdown, Hit, Record},
};

use super::{
    score::{Matches, Query},
    terms::{Role, terms},
};

/// Records on each side of a match, in its episode, that it lends relevance to.
pub const NEIGHBOURS: u32 = 2;
/// The share of its own relevance that it lends.
const CONTEXT: f64 = 0.5;
/// What each of these adds at most, as a share of a record's relevance.
const CONFIDENCE: f64 = 0.25;
const SPEAKER: f64 = 0.1;
const FRESHNESS: f64 = 0.05;
const HALF_LIFE_MS: f64 = 30.0 * 86_400_000.0;
/// A record that shares this much of its terms with a better result repeats it, and loses up to half.
const REPEATS: f64 = 0.8;
/// Characters of a value that are compared for that.
const COMPARED: usize = 1000;
/// Matches that are taken, and records that are opened, beyond the number of results wanted.
const SPARE_SEEDS: usize = 30;
const SPARE_CANDIDATES: usize = 40;

/// One of the best matches, with the slots of its neighbours.
pub struct Seed {
    pub slot: i64,
    pub neighbours: Vec<i64>,
}

/// A record that is worth opening, with the parts of its score that are known without doing so.
pub struct Candidate {
    pub slot: i64,
    parts: Breakdown,
}

/// How many of the best matches a search for `limit` results starts from.
pub const fn seeds_for(limit: usize) -> usize {
    limit + SPARE_SEEDS
}

/// The most relevant of the seeds and their neighbours. The best seed, which comes first, has relevance 1.
///
/// An answer often follows the question that has the words. Context makes up part of what a record lacks
/// of full relevance, so a neighbour can come close to the best match but never pass it.
pub fn shortlist(matches: &Matches, seeds: &[Seed], limit: usize) -> Vec<Candidate> {
    let Some((lexical, phrase)) = seeds.first().map(|seed| matches.of(seed.slot)) else { return Vec::new() };
    let best = lexical + phrase;
    let own = |slot: i64| {
        let (lexical, phrase) = matches.of(slot);
        Breakdown { lexical: lexical / best, phrase: phrase / best, ..Breakdown::default() }
    };
    let mut found: BTreeMap<i64, Breakdown> = seeds.iter().map(|seed| (seed.slot, own(seed.slot))).collect();
    for seed in seeds {
        let lent = CONTEXT * own(seed.slot).total();
        for &slot in &seed.neighbours {
            let parts = found.entry(slot).or_insert_with(|| own(slot));
            parts.context += lent * (1.0 - parts.total()).max(0.0);
        }
    }
    let mut candidates: Vec<_> =
        found.into_iter().rev().map(|(slot, parts)| Candidate { slot, parts }).collect();
    candidates.sort_by(|a, b| b.parts.total().total_cmp(&a.parts.total()));
    candidates.truncate(limit + SPARE_CANDIDATES);
    candidates
}

/// An opened candidate that has yet to be picked.
struct Contender {
    slot: i64,
    record: Record,
    parts: Breakdown,
    terms: BTreeSet<String>,
}

/// The best `limit` of the candidates, best first.
pub fn rank(query: &Query, opened: Vec<(Candidate, Record)>, limit: usize, now: Time) -> Vec<Hit> {
    let mut left: Vec<_> =
        opened.into_iter().map(|(it, record)| contender(query, &it, record, now)).collect();
    let order =
        |a: &Contender, b: &Contender| a.parts.total().total_cmp(&b.parts.total()).then(a.slot.cmp(&b.slot));
    let mut hits = Vec::new();
    while hits.len() < limit
        && let Some(best) = (0..left.len()).max_by(|a, b| order(&left[*a], &left[*b]))
    {
        let picked = left.swap_remove(best);
        for other in &mut left {
            let shared = picked.terms.intersection(&other.terms).count();
            let likeness = shared as f64 / (picked.terms.len() + other.terms.len() - shared).max(1) as f64;
            if likeness >= REPEATS {
                let whole = other.parts.total() + other.parts.diversity_penalty;
                other.parts.diversity_penalty = other.parts.diversity_penalty.max(whole * likeness / 2.0);
            }
        }
        hits.push(hit(picked.record, &picked.parts));
    }
    hits
}

fn contender(query: &Query, candidate: &Candidate, record: Record, now: Time) -> Contender {
    let (relevance, speaker) =
        (candidate.parts.total(), subjects(record.speaker.as_deref().unwrap_or_default()));
    let named = speaker.iter().filter(|term| query.terms().contains(term)).count();
    let age = record.updated_at.until(now).as_millis() as f64;
    let parts = Breakdown {
        speaker: relevance * SPEAKER * named as f64 / speaker.len().max(1) as f64,
        confidence: relevance * CONFIDENCE * record.confidence.get(),
        freshness: relevance * FRESHNESS * (-age / HALF_LIFE_MS).exp2(),
        ..candidate.parts
    };
    let terms = subjects(&format!("{} {:.COMPARED$}", record.key, record.value.as_str()));
    Contender { slot: candidate.slot, record, parts, terms }
}

fn subjects(text: &str) -> BTreeSet<String> {
    terms(text).into_iter().filter(|term| term.role == Role::Word).map(|term| term.text).collect()
}

fn hit(record: Record, parts: &Breakdown) -> Hit {
    let round = |part: f64| (part * 10_000.0).round() / 10_000.0;
    let score_breakdown = Breakdown {
        lexical: round(parts.lexical),
        phrase: round(parts.phrase),
        confidence: round(parts.confidence),
        freshness: round(parts.freshness),
        context: round(parts.context),
        speaker: round(parts.speaker),
        diversity_penalty: round(parts.diversity_penalty),
    };
    Hit { record, score: round(parts.total()), score_breakdown }
}
