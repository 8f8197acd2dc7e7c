//! Changing an input a little. Random bytes seldom get past JSON's syntax, so most changes keep to it.

use fastrand::Rng;
use serde_json::{Deserializer, Value, json};

/// Text that syntax, paths, patterns and terminals treat specially.
const AWKWARD: [&str; 16] = [
    "",
    "\"",
    "\\",
    "\n",
    "\r\n",
    "\0",
    "[",
    "}",
    "#",
    "*",
    "../",
    "--",
    "=",
    "\u{feff}",
    "\u{202e}",
    "\u{1f600}",
];

/// The input with one change, which may bring in a part of one of the `seeds`.
pub fn mutate(input: &[u8], seeds: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let donor = rng.choice(seeds).map_or(input, Vec::as_slice);
    match rng.u8(..6) {
        0 => change_bytes(input, donor, rng),
        1 => change_lines(input, rng),
        _ => change_json(input, donor, rng).unwrap_or_else(|| change_bytes(input, donor, rng)),
    }
}

fn change_bytes(input: &[u8], donor: &[u8], rng: &mut Rng) -> Vec<u8> {
    let span = |bytes: &[u8], rng: &mut Rng| {
        let start = rng.usize(..=bytes.len());
        start..bytes.len().min(start + rng.usize(..16))
    };
    let gap = span(input, rng);
    let filling = match rng.u8(..4) {
        0 => return input[..gap.start].to_vec(),
        1 => vec![rng.u8(..)],
        2 => awkward(rng).as_bytes().to_vec(),
        _ => donor[span(donor, rng)].to_vec(),
    };
    [&input[..gap.start], filling.as_slice(), &input[gap.end..]].concat()
}

fn change_lines(input: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut lines: Vec<&[u8]> = input.split(|byte| *byte == b'\n').collect();
    let (one, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
    match rng.u8(..3) {
        0 => _ = lines.remove(one),
        1 => lines.swap(one, other),
        _ => lines.insert(one, lines[other]),
    }
    lines.join(&b'\n')
}

/// Nothing, unless both are JSON or JSON Lines.
fn change_json(input: &[u8], donor: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let (mut ours, mut theirs) = (documents(input)?, documents(donor)?);
    let gift = somewhere(rng.choice(&mut theirs)?, rng).take();
    match (somewhere(rng.choice(&mut ours)?, rng), gift, rng.u8(..3)) {
        (Value::Object(fields), Value::Object(more), 0) => fields.extend(rng.choice(more)),
        (Value::Object(fields), _, 1) => fields.retain(|_, _| rng.u8(..4) > 0),
        (Value::Array(items), gift, 0) => items.push(gift),
        (Value::Array(items), _, 1) => items.extend_from_within(..items.len().min(1)),
        (Value::String(text), _, 0) => text.push_str(awkward(rng)),
        (Value::String(text), _, 1) => text.insert_str(0, awkward(rng)),
        (Value::Bool(flag), ..) => *flag = !*flag,
        (place @ Value::Number(_), ..) => {
            *place =
                rng.choice([json!(0), json!(-1), json!(0.5), json!(1e300), json!(i64::MAX), Value::Null])?;
        }
        (place, gift, _) => *place = gift,
    }
    Some(ours.iter().flat_map(|document| format!("{document}\n").into_bytes()).collect())
}

fn documents(bytes: &[u8]) -> Option<Vec<Value>> {
    Deserializer::from_slice(bytes).into_iter::<Value>().map(Result::ok).collect()
}

/// The value, or any value inside it.
fn somewhere<'a>(value: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let step = match &*value {
        _ if rng.u8(..5) == 0 => None,
        Value::Object(fields) => rng.choice(fields.keys()).map(|key| Step::Key(key.clone())),
        Value::Array(items) => rng.choice(0..items.len()).map(Step::Index),
        _ => None,
    };
    match step {
        Some(Step::Key(key)) => somewhere(&mut value[key], rng),
        Some(Step::Index(index)) => somewhere(&mut value[index], rng),
        None => value,
    }
}

enum Step {
    Key(String),
    Index(usize),
}

fn awkward(rng: &mut Rng) -> &'static str {
    AWKWARD[rng.usize(..AWKWARD.len())]
}
