use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bounded::{Int, List, PathText, Text};

pub type UrlText = Text<1, 8192>;
pub type Typed = Text<0, 100_000>;
pub type MaxChars = Int<100, 200_000>;

words! {
    BrowserAction {
        Navigate = "navigate", Back = "back", Forward = "forward", Reload = "reload", Inspect = "inspect",
        Wait = "wait", Click = "click", Type = "type", FillForm = "fill_form", Select = "select",
        Press = "press", Scroll = "scroll", Screenshot = "screenshot", Upload = "upload",
        Download = "download", Tabs = "tabs", TabNew = "tab_new", TabSwitch = "tab_switch", Close = "close",
    }
}

words! {
    ScrollDirection { Up = "up", Down = "down", Top = "top", Bottom = "bottom", IntoView = "into_view" }
}

words! {
    ElementState { Visible = "visible", Hidden = "hidden", Attached = "attached", Detached = "detached" }
}

/// Give role and name, or selector, or text
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PageTarget {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<Text<1, 2000>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Text<1, 100>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Text<0, 500>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<Text<0, 2000>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FormField {
    pub target: PageTarget,
    pub value: Typed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct BrowserOperation {
    pub action: BrowserAction,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<UrlText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<PageTarget>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Typed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<List<Text<0, 2000>, 0, 50>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<List<FormField, 1, 50>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_paths: Option<List<PathText, 1, 20>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Text<0, 100>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direction: Option<ScrollDirection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<ElementState>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url_contains: Option<Text<1, 2000>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tab_index: Option<Int<0, 100>>,
    #[serde(default = "preset::<0, 500, 0>")]
    pub delay_ms: Int<0, 500>,
    #[serde(default = "clears")]
    pub clear_first: bool,
    #[serde(default = "preset::<1, 100_000, 600>")]
    pub pixels: Int<1, 100_000>,
    #[serde(default)]
    pub full_page: bool,
    #[serde(default = "preset::<100, 120_000, 30_000>")]
    pub timeout_ms: Int<100, 120_000>,
    #[serde(default = "preset::<25, 2000, 180>")]
    pub settle_quiet_ms: Int<25, 2000>,
    #[serde(default = "preset::<25, 10_000, 1500>")]
    pub settle_timeout_ms: Int<25, 10_000>,
    #[serde(default = "preset::<100, 200_000, 20_000>")]
    pub max_chars: MaxChars,
}

const fn clears() -> bool {
    true
}

fn preset<const MIN: i64, const MAX: i64, const VALUE: i64>() -> Int<MIN, MAX> {
    Int::fitted(VALUE)
}

impl BrowserOperation {
    /// An operation with every other field at its default.
    pub fn new(action: BrowserAction) -> Self {
        serde_json::from_value(serde_json::json!({"action": action})).expect("only the action is required")
    }

    /// The URL that it opens. Other actions ignore theirs.
    pub fn opens(&self) -> Option<&str> {
        self.url.as_deref().filter(|_| matches!(self.action, BrowserAction::Navigate | BrowserAction::TabNew))
    }

    /// The fields that it fills in.
    pub fn form(&self) -> &[FormField] {
        self.fields.as_deref().filter(|_| self.action == BrowserAction::FillForm).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::operation::Operation;

    #[test]
    fn it_is_hashed_with_the_contracts_defaults_and_no_others() {
        let expected = json!({
            "kind": "browser", "action": "scroll", "delayMs": 0, "clearFirst": true, "pixels": 600,
            "fullPage": false, "timeoutMs": 30_000, "settleQuietMs": 180, "settleTimeoutMs": 1500,
            "maxChars": 20_000,
        });
        assert_eq!(
            json!(Operation::Browser(Box::new(BrowserOperation::new(BrowserAction::Scroll)))),
            expected
        );
    }
}
