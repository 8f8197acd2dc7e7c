//! An export of the journal. One key has signed one export, so exactly what says the same may verify.

use std::sync::LazyLock;

use melra_kernel::audit::{LastLine, Line, verify_export};
use melra_protocol::{Digest, parse};

const SIGNED: &[u8] = include_bytes!("../../corpus/journal/export.jsonl");

static KEY: LazyLock<String> = LazyLock::new(|| {
    let last = lines(SIGNED).find_map(|line| parse::file::<LastLine>(line).ok());
    last.expect("the export has a signed head").head.public_key
});
static MEANING: LazyLock<Vec<Option<Digest>>> = LazyLock::new(|| meaning(SIGNED));

pub(super) fn check(input: &[u8]) -> bool {
    let audit = verify_export(input, &KEY).expect("memory can be read");
    assert_eq!(audit.valid, meaning(input) == *MEANING, "{:?}", audit.problems);
    audit.valid
}

/// What each line says, whatever its spacing, escapes and order of keys.
fn meaning(export: &[u8]) -> Vec<Option<Digest>> {
    let said = lines(export).map(|line| match parse::file::<Line>(line) {
        Ok(entry) => Some(Digest::of(&entry)),
        Err(_) => parse::file::<LastLine>(line).ok().map(|last| Digest::of(&last)),
    });
    said.collect()
}

fn lines(export: &[u8]) -> impl Iterator<Item = &[u8]> {
    export.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty())
}
