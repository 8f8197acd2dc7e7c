//! The published schemas are those of the types that the parser uses. `MELRA_BLESS=1` rewrites them.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

use std::{env, fs, path::Path};

use melra_protocol::{
    policy::Policy,
    request::Request,
    work::{Contract, Envelope, Export, Handoff, Plan},
    workflow::Definition,
};
use schemars::{Schema, schema_for};

fn check(name: &str, schema: &Schema) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/schemas");
    let path = folder.join(format!("{name}.schema.json"));
    let current = serde_json::to_string_pretty(schema).unwrap() + "\n";
    if env::var_os("MELRA_BLESS").is_some_and(|value| value == "1") {
        fs::create_dir_all(&folder).unwrap();
        fs::write(&path, &current).unwrap();
    }
    let published = fs::read_to_string(&path).unwrap_or_default();
    assert!(published == current, "{} is out of date; run this test with MELRA_BLESS=1", path.display());
}

#[test]
fn the_published_schemas_are_current() {
    check("request", &schema_for!(Request));
    check("workflow", &schema_for!(Definition));
    check("policy", &schema_for!(Policy));
    check("contract", &schema_for!(Contract));
    check("envelope", &schema_for!(Envelope));
    check("plan", &schema_for!(Plan));
    check("handoff", &schema_for!(Handoff));
    check("export", &schema_for!(Export));
}
