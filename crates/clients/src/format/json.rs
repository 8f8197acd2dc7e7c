//! JSON with comments and trailing commas.

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode},
};
use serde_json::{Value, json};

use super::NAME;
use crate::Entry;

/// The parser's defaults would pass mistakes that no client can read.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(super) fn has_entry(text: &str, key: &str) -> Result<bool, String> {
    let root = parse(text)?;
    Ok(only(&servers(&root, key)?, NAME)?.is_some())
}

pub(super) fn set(text: &str, key: &str, entry: &Entry) -> Result<String, String> {
    let root = parse(text)?;
    let servers = servers(&root, key)?;
    let wanted = json!(entry);
    match only(&servers, NAME)? {
        Some(ours) if ours.to_serde_value().as_ref() == Some(&wanted) => {}
        Some(ours) => ours.set_value(input(wanted)),
        None => _ = servers.append(NAME, input(wanted)),
    }
    Ok(root.to_string())
}

pub(super) fn remove(text: &str, key: &str) -> Result<String, String> {
    let root = parse(text)?;
    let Some(ours) = only(&servers(&root, key)?, NAME)? else { return Ok(text.into()) };
    ours.remove();
    Ok(root.to_string())
}

fn parse(text: &str) -> Result<CstRootNode, String> {
    CstRootNode::parse(text, &SYNTAX).map_err(|error| error.to_string())
}

/// The object that holds the servers, which is added if it is missing.
fn servers(root: &CstRootNode, key: &str) -> Result<CstObject, String> {
    let top = root.object_value_or_create().ok_or("it is not a JSON object")?;
    only(&top, key)?;
    top.object_value_or_create(key).ok_or_else(|| format!("`{key}` is not an object"))
}

/// The property of this name. With two, a client might read the one that we did not change.
fn only(object: &CstObject, name: &str) -> Result<Option<CstObjectProp>, String> {
    let mut named = object.properties().into_iter().filter(|it| it.decoded_name().as_deref() == Some(name));
    let first = named.next();
    if named.next().is_some() { Err(format!("`{name}` is there twice")) } else { Ok(first) }
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.into_iter().map(|(name, value)| (name, input(value))).collect())
        }
    }
}
