//! An operation's fields, as the one piece of input that they ask for.

use melra_protocol::{
    Code, Fault, Result,
    operation::{ComputerAction, ComputerKey, ComputerOperation, ComputerTarget, Coordinate},
};
use serde::Serialize;

use super::Point;

/// How much of `deltaY` one notch of the wheel stands for.
const NOTCH: u64 = 100;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Gesture {
    Move(Point),
    Click(Point),
    Drag(Point, Point),
    /// Notches of the wheel; downwards is positive.
    Scroll(Point, i64),
    Type(String),
    Press(ComputerKey),
}

/// A place, as a request gives it.
#[derive(Debug, Clone, Copy)]
pub enum Spot<'a> {
    At(f64, f64),
    Named(&'a ComputerTarget),
    Unsaid,
}

impl Gesture {
    /// Checks the operation's fields, and has `locate` find each place that they give.
    pub fn of(
        operation: &ComputerOperation,
        mut locate: impl FnMut(Spot<'_>) -> Result<Point>,
    ) -> Result<Self> {
        let start = start(operation)?;
        let needed = |code| match start {
            Spot::Unsaid => Err(Fault::new(code, "It does not say where")),
            given => Ok(given),
        };
        match operation.action {
            ComputerAction::Move => locate(needed(Code::ComputerMoveRequiresCoordinates)?).map(Self::Move),
            ComputerAction::Click => locate(needed(Code::ComputerClickRequiresCoordinates)?).map(Self::Click),
            ComputerAction::Drag => {
                let from = needed(Code::ComputerDragRequiresCoordinates)?;
                let to = pair(operation.to_x.as_ref(), operation.to_y.as_ref()).ok_or_else(|| {
                    Fault::new(Code::ComputerDragRequiresDestination, "It does not say where to")
                })?;
                Ok(Self::Drag(locate(from)?, locate(to)?))
            }
            ComputerAction::Scroll => {
                let delta = operation.delta_y.map_or(0, |delta| delta.get());
                let notches = delta.unsigned_abs().div_ceil(NOTCH).cast_signed();
                Ok(Self::Scroll(locate(start)?, notches * delta.signum()))
            }
            ComputerAction::Type => keystrokes(operation.text.as_deref()).map(Self::Type),
            ComputerAction::Key => operation
                .key
                .map(Self::Press)
                .ok_or_else(|| Fault::new(Code::ComputerKeyNotAllowed, "It names no key")),
            ComputerAction::Capabilities | ComputerAction::Screenshot | ComputerAction::Inspect => {
                Err(Fault::new(Code::InternalError, format!("`{}` sends no input", operation.action)))
            }
        }
    }

    /// Where the pointer goes, in order. The keyboard's gestures have no place.
    pub fn points(&self) -> Vec<Point> {
        match *self {
            Self::Move(at) | Self::Click(at) | Self::Scroll(at, _) => vec![at],
            Self::Drag(from, to) => vec![from, to],
            Self::Type(_) | Self::Press(_) => Vec::new(),
        }
    }
}

fn pair(x: Option<&Coordinate>, y: Option<&Coordinate>) -> Option<Spot<'static>> {
    Some(Spot::At(x?.get(), y?.get()))
}

fn start(operation: &ComputerOperation) -> Result<Spot<'_>> {
    let (x, y) = (operation.x.as_ref(), operation.y.as_ref());
    let Some(target) = &operation.target else { return Ok(pair(x, y).unwrap_or(Spot::Unsaid)) };
    if matches!(operation.action, ComputerAction::Type | ComputerAction::Key) {
        Err(Fault::new(Code::ComputerTargetNotPositional, "Keys go to whatever has the focus"))
    } else if x.or(y).is_some() {
        Err(Fault::new(Code::ComputerTargetConflictsWithCoordinates, "It has both a target and coordinates"))
    } else if target.role.is_none() && target.name.is_none() {
        Err(Fault::new(Code::ComputerTargetRequiresRoleOrName, "The target is empty"))
    } else {
        Ok(Spot::Named(target))
    }
}

/// The text with one character for each key.
fn keystrokes(text: Option<&str>) -> Result<String> {
    let text = text.ok_or_else(|| Fault::new(Code::ComputerTypeRequiresText, "There is nothing to type"))?;
    let text = text.replace("\r\n", "\n");
    match text.chars().find(|c| c.is_control() && !matches!(c, '\n' | '\t')) {
        Some(c) => {
            Err(Fault::new(Code::ComputerKeyNotAllowed, format!("The text has the control character {c:?}")))
        }
        None => Ok(text),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_action_needs_its_own_fields() {
        let (at, named) = (Point { x: 1, y: 2 }, Point { x: 7, y: 7 });
        let locate = |spot: Spot<'_>| match spot {
            Spot::At(x, y) => Ok(Point { x: x as i32, y: y as i32 }),
            Spot::Named(_) | Spot::Unsaid => Ok(named),
        };
        let target = json!({"name": "a"});
        for (operation, expected) in [
            (json!({"action": "click", "x": 1, "y": 2}), Ok(Gesture::Click(at))),
            (json!({"action": "click", "x": 1}), Err(Code::ComputerClickRequiresCoordinates)),
            (json!({"action": "move"}), Err(Code::ComputerMoveRequiresCoordinates)),
            (json!({"action": "move", "target": {}}), Err(Code::ComputerTargetRequiresRoleOrName)),
            (
                json!({"action": "move", "target": target, "y": 1}),
                Err(Code::ComputerTargetConflictsWithCoordinates),
            ),
            (json!({"action": "drag", "target": target, "toX": 1, "toY": 2}), Ok(Gesture::Drag(named, at))),
            (json!({"action": "drag", "toX": 1, "toY": 2}), Err(Code::ComputerDragRequiresCoordinates)),
            (json!({"action": "drag", "x": 1, "y": 2}), Err(Code::ComputerDragRequiresDestination)),
            (json!({"action": "scroll", "deltaY": -101}), Ok(Gesture::Scroll(named, -2))),
            (json!({"action": "scroll", "deltaY": 1, "x": 1, "y": 2}), Ok(Gesture::Scroll(at, 1))),
            (json!({"action": "type", "text": "a\r\n\tb"}), Ok(Gesture::Type("a\n\tb".into()))),
            (json!({"action": "type", "text": "\u{1b}"}), Err(Code::ComputerKeyNotAllowed)),
            (
                json!({"action": "type", "text": "a", "target": target}),
                Err(Code::ComputerTargetNotPositional),
            ),
            (json!({"action": "type"}), Err(Code::ComputerTypeRequiresText)),
            (json!({"action": "key"}), Err(Code::ComputerKeyNotAllowed)),
        ] {
            let gesture = Gesture::of(&serde_json::from_value(operation.clone()).unwrap(), locate);
            assert_eq!(gesture.map_err(|fault| fault.code), expected, "{operation}");
        }
    }
}
