//! Runs each target of `crates/fuzz` under libFuzzer, on stable Rust.

use std::{env, fs, path::Path, process::Command};

use crate::{Outcome, cargo, packages, root, step};

pub fn fuzz(seconds: &str) -> Outcome {
    // To libFuzzer, 0 means for ever, and the later targets would never get their turn.
    let seconds =
        seconds.parse::<u32>().ok().filter(|it| *it > 0).ok_or("give the seconds for each target")?;
    packages::ensure(&[packages::HEADLESS, packages::FUZZ])?;
    let root = root().canonicalize()?;
    // Cargo keeps what a wrapper builds apart from the ordinary build, and shares the dependencies.
    step(
        cargo(&["build", "--locked", "--workspace", "--example", "fuzz", "--features", "melra-fuzz/engine"])
            .env("RUSTC_WORKSPACE_WRAPPER", root.join("crates/fuzz/instrument.sh")),
    )?;
    let programs = env::current_exe()?.parent().map(Path::to_owned).unwrap_or_default();

    let mut failed = Vec::new();
    for entry in fs::read_dir(root.join("crates/fuzz/corpus"))? {
        let entry = entry?;
        let (target, corpus) = (entry.file_name(), entry.path());
        let (grown, examples) =
            (programs.join("fuzz-corpus").join(&target), root.join("examples").join(&target));
        fs::create_dir_all(&grown)?;
        let mut run = Command::new(programs.join("examples/fuzz"));
        run.env("MELRA_FUZZ_TARGET", &target)
            .args(["-max_len=16384", "-timeout=10", "-verbosity=0", "-print_funcs=0", "-print_final_stats=1"])
            .arg(format!("-max_total_time={seconds}"))
            .arg(format!("-artifact_prefix={}/", corpus.display()))
            // libFuzzer adds to the first folder only.
            .args([&grown, &corpus])
            .args(examples.is_dir().then_some(&examples));
        if step(&mut run).is_err() {
            failed.push(corpus.display().to_string());
        }
    }
    if failed.is_empty() {
        Ok(())
    } else {
        Err(format!("a target failed; its input is saved in {}", failed.join(" and ")).into())
    }
}
