use melra_protocol::{
    Output, Result,
    bounded::Int,
    operation::{BrowserAction, BrowserOperation, MaxChars, Operation, PageTarget, Typed, UrlText},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Reason, Scope, request, submit};

/// Characters of a page's text that reach the agent, unless it asks for more.
const TEXT: i64 = 8000;
/// What an agent needs to know of an element to choose it.
const TELLING: [&str; 7] = ["role", "name", "selector", "href", "value", "checked", "disabled"];

fn brief(action: BrowserAction) -> BrowserOperation {
    BrowserOperation { max_chars: Int::fitted(TEXT), ..BrowserOperation::new(action) }
}

fn run(scope: Scope<'_>, reason: Reason, operation: BrowserOperation) -> Result<Output> {
    submit(scope, request(reason, Operation::Browser(Box::new(operation))))
}

/// Takes out of a page's elements all that says nothing.
pub(super) fn compact(result: &mut Output) {
    let is_page = result.contains_key("untrustedContent") && result.contains_key("url");
    let elements =
        result.get_mut("elements").filter(|_| is_page).and_then(Value::as_array_mut).into_iter().flatten();
    for element in elements.filter_map(Value::as_object_mut) {
        element.retain(|field, value| {
            TELLING.contains(&field.as_str()) && !value.is_null() && (field != "disabled" || *value == true)
        });
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Browse {
    url: UrlText,
}

pub(super) fn browse(scope: Scope<'_>, call: Browse) -> Result<Output> {
    run(scope, None, BrowserOperation { url: Some(call.url), ..brief(BrowserAction::Navigate) })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Read {
    target: Option<PageTarget>,
    max_chars: Option<MaxChars>,
}

pub(super) fn read(scope: Scope<'_>, call: Read) -> Result<Output> {
    let max_chars = call.max_chars.unwrap_or(Int::fitted(TEXT));
    run(scope, None, BrowserOperation { target: call.target, max_chars, ..brief(BrowserAction::Inspect) })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Click {
    target: PageTarget,
    reason: Reason,
}

pub(super) fn click(scope: Scope<'_>, call: Click) -> Result<Output> {
    run(scope, call.reason, BrowserOperation { target: Some(call.target), ..brief(BrowserAction::Click) })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Type {
    target: PageTarget,
    value: Typed,
    reason: Reason,
}

pub(super) fn type_in(scope: Scope<'_>, call: Type) -> Result<Output> {
    let (target, value) = (Some(call.target), Some(call.value));
    run(scope, call.reason, BrowserOperation { target, value, ..brief(BrowserAction::Type) })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Screenshot {
    #[serde(default)]
    full_page: bool,
}

pub(super) fn screenshot(scope: Scope<'_>, call: Screenshot) -> Result<Output> {
    run(scope, None, BrowserOperation { full_page: call.full_page, ..brief(BrowserAction::Screenshot) })
}
