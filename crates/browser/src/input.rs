//! Real mouse and key events, which a page cannot tell from a person's.

use melra_protocol::{Code, Fault, Result, operation::BrowserOperation};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{keys::Key, page::Page, target::Element};

/// A value longer than this is entered at once, as if pasted, unless a delay is asked for.
const KEYSTROKES: usize = 1000;

/// What is left to do once a field has the keyboard.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Left {
    Nothing,
    Type,
    Replace,
}

impl Page<'_> {
    fn send_input(&self, method: &str, event: Value) -> Result<()> {
        match self.renewed().call(method, event) {
            // The event itself may close the tab.
            Err(fault) if fault.code == Code::BrowserClosed && self.session.link.is_open() => Ok(()),
            sent => sent.map(drop),
        }
    }

    pub fn click(&self, element: &Element) -> Result<()> {
        // Hovering can move an element or cover it, so the last look comes after the pointer is there.
        let (x, y) = self.persist(|| {
            let area = self.reveal(element)?;
            let (x, y) = (area.x + area.width / 2.0, area.y + area.height / 2.0);
            self.call("Input.dispatchMouseEvent", json!({"type": "mouseMoved", "x": x, "y": y}))?;
            if self.aim(element)? != area {
                return Err(Fault::new(Code::BrowserTargetUnusable, "The element keeps moving"));
            }
            Ok((x, y))
        })?;
        ["mousePressed", "mouseReleased"].iter().try_for_each(|kind| {
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
            self.send_input("Input.dispatchMouseEvent", event)
        })
    }

    pub fn press(&self, key: &Key) -> Result<()> {
        let [down, up] = key.events();
        self.send_input("Input.dispatchKeyEvent", down)?;
        if self.tab(|_| ()).is_ok() { self.send_input("Input.dispatchKeyEvent", up) } else { Ok(()) }
    }

    pub fn fill(&self, element: &Element, value: &str, operation: &BrowserOperation) -> Result<()> {
        let document = self.tab(|tab| tab.documents)?;
        let args = [element.handle(), value.into(), operation.clear_first.into()];
        match self.persist(|| self.run::<Left>(&element.frame, "edit", &args))? {
            Left::Nothing => return Ok(()),
            Left::Replace => self.press(&Key::parse("Delete")?)?,
            Left::Type => {}
        }
        let (value, delay) = (value.replace("\r\n", "\n"), operation.delay_ms.millis());
        if delay.is_zero() && value.chars().count() > KEYSTROKES {
            return self.send_input("Input.insertText", json!({"text": value}));
        }
        for letter in value.chars() {
            // The rest was approved for this document, and not for the one that an Enter leads to.
            let shown = || self.tab(|tab| (!tab.navigating).then_some(tab.documents));
            if self.patience.renewed().wait_for("the page to load", shown)? != document {
                return Err(Fault::new(
                    Code::BrowserTargetUnusable,
                    "The page was left before all of the text was typed",
                ));
            }
            match letter {
                '\n' => self.press(&Key::parse("Enter")?)?,
                // As a key, a tab would move on to another field.
                _ if letter.is_control() => self.send_input("Input.insertText", json!({"text": letter}))?,
                _ => self.press(&Key::typing(letter))?,
            }
            self.patience.pause(delay)?;
        }
        Ok(())
    }
}
