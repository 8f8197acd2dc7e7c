//! The target that `MELRA_FUZZ_TARGET` names, under libFuzzer. `cargo xtask fuzz` builds and runs this.

#![no_main]

use std::{env, sync::LazyLock};

use fastrand::Rng;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use melra_fuzz::{TARGETS, Target, mutate, seeds};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("MELRA_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("MELRA_FUZZ_TARGET names a target")
});
static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| seeds(TARGET.name));

fuzz_target!(|input: &[u8]| {
    (TARGET.check)(input);
});

// Half of the mutations are libFuzzer's own, which learn from the comparisons that the code makes.
fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut rng = Rng::with_seed(u64::from(seed));
    if rng.bool() {
        fuzzer_mutate(buffer, size, most)
    } else {
        let mutant = mutate(&buffer[..size], &SEEDS, &mut rng);
        let kept = mutant.len().min(most);
        buffer[..kept].copy_from_slice(&mutant[..kept]);
        kept
    }
});
