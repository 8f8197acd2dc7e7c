//! What must hold of the parsers that we wrote, whatever they are given.
//!
//! A target is a plain function that panics where something does not hold. `tests/targets.rs` runs each on
//! its seeds and on a fixed series of mutations; `cargo xtask fuzz` runs it under libFuzzer.

mod mutation;
mod targets;

use std::{
    fs,
    path::{Path, PathBuf},
};

pub use mutation::mutate;
pub use targets::TARGETS;

pub struct Target {
    /// Also the name of its folder in `corpus`, and in the repository's `examples` if it has one there.
    pub name: &'static str,
    /// Returns whether the parser accepted the input.
    pub check: fn(&[u8]) -> bool,
}

/// The folder that holds a target's own seeds, and its findings.
pub fn corpus(target: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target)
}

/// A target's seeds and findings, always in the same order.
pub fn seeds(target: &str) -> Vec<Vec<u8>> {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(target);
    let entries = [corpus(target), examples].into_iter().flat_map(fs::read_dir).flatten().flatten();
    let mut seeds: Vec<_> = entries.flat_map(|entry| fs::read(entry.path())).collect();
    seeds.sort();
    seeds
}
