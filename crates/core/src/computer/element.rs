//! Which part of a window a named target means.

use melra_protocol::{Code, Fault, Result, operation::ComputerTarget};
use serde::Serialize;

use super::Rect;

const LEAST_CONFIDENCE: f64 = 0.7;
/// Matches that a refusal names.
const LISTED: usize = 5;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Element {
    pub role: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(flatten)]
    pub area: Rect,
    /// From 0 to 1, for text that was read from pixels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
}

/// The one element that the target means. A whole name comes before a part of one.
pub fn find(elements: &[Element], target: &ComputerTarget) -> Result<Element> {
    let role = target.role.as_deref().map(plain_role);
    let name = target.name.as_deref().map(plain).unwrap_or_default();
    let mut found: Vec<&Element> = elements
        .iter()
        .filter(|it| role.as_ref().is_none_or(|role| plain_role(&it.role) == *role))
        .filter(|it| plain(&it.name).contains(&name))
        .collect();
    if !name.is_empty() && found.iter().any(|it| plain(&it.name) == name) {
        found.retain(|it| plain(&it.name) == name);
    }
    match found[..] {
        [] => Err(Fault::new(Code::ComputerTargetNotFound, "Nothing in the front window matches the target")),
        [only] => match only.confidence {
            Some(low) if low < LEAST_CONFIDENCE => Err(Fault::new(
                Code::ComputerTargetConfidenceTooLow,
                format!("The text was read with confidence {low}, and {LEAST_CONFIDENCE} is needed"),
            )),
            _ => Ok(only.clone()),
        },
        _ => {
            let listed: Vec<String> = found.iter().take(LISTED).map(|it| described(it)).collect();
            let cause = format!("{} elements match: {}", found.len(), listed.join(", "));
            Err(Fault::new(Code::ComputerTargetAmbiguous, cause))
        }
    }
}

fn described(element: &Element) -> String {
    let centre = element.area.centre();
    format!("{} {:?} at pixel {},{}", element.role, element.name, centre.x, centre.y)
}

fn plain(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// AT-SPI renamed "push button" to "button", and both are in use.
fn plain_role(role: &str) -> String {
    plain(role).replace("push button", "button")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_target_must_mean_exactly_one_element_that_was_read_well_enough() {
        let listed = [
            ("push button", "Save", None),
            ("push button", "Save all", None),
            ("label", "Title", None),
            ("entry", "Title", None),
            ("text", "Sharp", Some(0.7)),
            ("text", "Blurred", Some(0.69)),
            ("slider", "", None),
        ];
        let elements: Vec<Element> = (0..)
            .zip(listed)
            .map(|(x, (role, name, confidence))| Element {
                role: role.into(),
                name: name.into(),
                area: Rect { x, y: 0, width: 1, height: 1 },
                confidence,
            })
            .collect();
        for (target, expected) in [
            (json!({"name": "SAVE"}), Ok(0)),
            (json!({"role": "Button", "name": "e  al"}), Ok(1)),
            (json!({"name": "sav"}), Err(Code::ComputerTargetAmbiguous)),
            (json!({"name": "Title"}), Err(Code::ComputerTargetAmbiguous)),
            (json!({"role": "entry", "name": "Title"}), Ok(3)),
            (json!({"role": "entry", "name": "Save"}), Err(Code::ComputerTargetNotFound)),
            (json!({"name": "sharp"}), Ok(4)),
            (json!({"name": "blurred"}), Err(Code::ComputerTargetConfidenceTooLow)),
            (json!({"role": "slider"}), Ok(6)),
            (json!({"name": " "}), Err(Code::ComputerTargetAmbiguous)),
        ] {
            let found = find(&elements, &serde_json::from_value(target.clone()).unwrap());
            assert_eq!(found.map(|it| it.area.x).map_err(|fault| fault.code), expected, "{target}");
        }
    }
}
