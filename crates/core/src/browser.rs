//! What kind of effect a browser action is, and what the policy and the record make of it.

use melra_protocol::{
    operation::{BrowserAction, BrowserOperation},
    policy::Policy,
    request::{Effect, Predicate},
};

use crate::destination::{Destination, Refusal, Rules};

/// The fields of a result, besides `text`, that hold what a page shows or what was typed into it.
pub(crate) const PAGE_FIELDS: [&str; 9] =
    ["title", "html", "elements", "tabs", "dialogs", "popups", "errors", "selected", "pressed"];

pub(crate) const fn effect(action: BrowserAction) -> Effect {
    use BrowserAction::{
        Back, Click, Close, Download, FillForm, Forward, Inspect, Navigate, Press, Reload, Screenshot,
        Scroll, Select, TabNew, TabSwitch, Tabs, Type, Upload, Wait,
    };
    match action {
        Navigate | Back | Forward | Reload | Inspect | Wait | Screenshot | Scroll | Tabs | TabNew
        | TabSwitch => Effect::Read,
        Click | Type | FillForm | Select | Press | Upload | Download | Close => Effect::Mutate,
    }
}

/// What grants match.
pub(crate) fn target(operation: &BrowserOperation) -> String {
    match operation.opens() {
        Some(url) => crate::http::target(url),
        None => {
            let named =
                operation.target.as_ref().and_then(|it| it.selector.as_deref().or(it.name.as_deref()));
            named.unwrap_or("active-page").into()
        }
    }
}

pub(crate) fn evidence(operation: &BrowserOperation) -> Vec<Predicate> {
    if effect(operation.action) == Effect::Read { Vec::new() } else { vec![Predicate::is_true("success")] }
}

/// The policy's domain rule. Credentials in a URL are left to fail at execution, under their own code.
pub(crate) fn check_domain(policy: &Policy, operation: &BrowserOperation) -> Result<(), Refusal> {
    match operation.opens().map(Destination::of) {
        None | Some(Err(Refusal::Credentials)) => Ok(()),
        Some(destination) => Rules::of(policy, false).check_name(&destination?),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_target_is_what_the_action_uses_and_holds_no_secret() {
        for (operation, expected) in [
            (
                json!({"action": "navigate", "url": "https://me:pw@A.test:8/x/../p?k=1#f"}),
                "https://a.test:8/p",
            ),
            (json!({"action": "tab_new", "url": "data:text/html,secret"}), "invalid-url"),
            (
                json!({"action": "click", "url": "https://a.test", "target": {"selector": "#a", "name": "b"}}),
                "#a",
            ),
            (json!({"action": "click", "target": {"role": "link", "name": "b"}}), "b"),
            (json!({"action": "click", "target": {"text": "c"}}), "active-page"),
        ] {
            assert_eq!(target(&serde_json::from_value(operation).unwrap()), expected);
        }
    }
}
