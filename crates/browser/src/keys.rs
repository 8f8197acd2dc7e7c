//! Keys by name, as a US keyboard has them.

use melra_protocol::{Code, Fault, Result};
use serde_json::{Value, json};

const SHIFT: u8 = 8;
const MODIFIERS: [(&str, u8); 6] =
    [("Alt", 1), ("Control", 2), ("Ctrl", 2), ("Meta", 4), ("Cmd", 4), ("Shift", SHIFT)];

/// Each key's name, which is also its code, and its Windows key code.
const NAMED: [(&str, u32); 14] = [
    ("Backspace", 8),
    ("Tab", 9),
    ("Enter", 13),
    ("Escape", 27),
    ("PageUp", 33),
    ("PageDown", 34),
    ("End", 35),
    ("Home", 36),
    ("ArrowLeft", 37),
    ("ArrowUp", 38),
    ("ArrowRight", 39),
    ("ArrowDown", 40),
    ("Insert", 45),
    ("Delete", 46),
];

#[derive(Debug, PartialEq)]
pub(crate) struct Key {
    name: String,
    code: String,
    number: u32,
    text: String,
    modifiers: u8,
}

impl Key {
    /// A key such as `Enter`, `a` or `Control+Shift+ArrowLeft`.
    pub fn parse(chord: &str) -> Result<Self> {
        let unknown = || Fault::new(Code::BrowserKeyUnknown, "That is not the name of a key");
        let (mut rest, mut modifiers) = (chord, 0);
        while let Some((held, after)) = rest.split_once('+').filter(|(held, _)| !held.is_empty()) {
            modifiers |=
                MODIFIERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(held)).ok_or_else(unknown)?.1;
            rest = after;
        }
        let mut key = match rest.parse::<char>() {
            Ok(letter) if modifiers & SHIFT != 0 => Self::typing(letter.to_ascii_uppercase()),
            Ok(letter) => Self::typing(letter),
            Err(_) => Self::named(rest).ok_or_else(unknown)?,
        };
        if modifiers & !SHIFT != 0 {
            key.text.clear();
        }
        Ok(Self { modifiers, ..key })
    }

    fn named(name: &str) -> Option<Self> {
        if name.eq_ignore_ascii_case("Space") {
            return Some(Self::typing(' '));
        }
        let functions = (1..=12).map(|index| (format!("F{index}"), 111 + index));
        let mut all = NAMED.iter().map(|(name, number)| ((*name).to_owned(), *number)).chain(functions);
        let (name, number) = all.find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        let text = if name == "Enter" { "\r" } else { "" };
        Some(Self { code: name.clone(), name, number, text: text.into(), modifiers: 0 })
    }

    /// The key that types a character.
    pub fn typing(letter: char) -> Self {
        let upper = letter.to_ascii_uppercase();
        let (code, number) = match upper {
            'A'..='Z' => (format!("Key{upper}"), u32::from(upper)),
            '0'..='9' => (format!("Digit{upper}"), u32::from(upper)),
            ' ' => ("Space".into(), 32),
            _ => (String::new(), 0),
        };
        let modifiers = if letter.is_ascii_uppercase() { SHIFT } else { 0 };
        Self { name: letter.into(), code, number, text: letter.into(), modifiers }
    }

    /// The events of pressing it and letting go.
    pub fn events(&self) -> [Value; 2] {
        [("keyDown", self.text.as_str()), ("keyUp", "")].map(|(kind, text)| {
            json!({
                "type": kind, "key": self.name, "code": self.code, "windowsVirtualKeyCode": self.number,
                "text": text, "modifiers": self.modifiers,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chord_types_text_only_without_control_keys() {
        for (chord, name, text, modifiers) in [
            ("enter", "Enter", "\r", 0),
            ("Shift+a", "A", "A", 8),
            ("Control+a", "a", "", 2),
            ("+", "+", "+", 0),
            ("Ctrl+Alt++", "+", "", 3),
            ("F12", "F12", "", 0),
        ] {
            let key = Key::parse(chord).unwrap();
            assert_eq!((key.name.as_str(), key.text.as_str(), key.modifiers), (name, text, modifiers));
        }
        assert!(["", "F13", "Hyper+a", "Control+", "hello"].iter().all(|chord| Key::parse(chord).is_err()));
    }
}
