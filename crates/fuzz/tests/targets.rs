use std::{fs, panic::catch_unwind};

use fastrand::Rng;
use melra_fuzz::{TARGETS, Target, corpus, mutate, seeds};
use melra_protocol::Digest;

const MUTANTS: usize = 500;

#[test]
fn every_seed_and_earlier_finding_holds() {
    for Target { name, check } in TARGETS {
        let accepted = seeds(name).iter().filter(|seed| check(seed)).count();
        assert!(accepted > 0, "{name} accepts none of its seeds");
    }
}

#[test]
fn mutations_of_the_seeds_hold() {
    for Target { name, check } in TARGETS {
        let (seeds, mut rng, mut accepted) = (seeds(name), Rng::with_seed(1), 0);
        for seed in seeds.iter().cycle().take(MUTANTS) {
            let mutant = (0..rng.u8(1..4)).fold(seed.clone(), |input, _| mutate(&input, &seeds, &mut rng));
            let Ok(passed) = catch_unwind(|| check(&mutant)) else {
                let finding = corpus(name).join(format!("crash-{}", Digest::of_bytes(&mutant)));
                fs::write(&finding, &mutant).unwrap();
                panic!("the input is saved as {}", finding.display());
            };
            accepted += usize::from(passed);
        }
        assert!((1..MUTANTS).contains(&accepted), "{name} accepts {accepted} mutants, so they test little");
    }
}
