//! Screenshots. They stay in memory until the kernel seals them.

use base64::{Engine, prelude::BASE64_STANDARD};
use melra_protocol::{Code, Digest, Fault, Id, Output, Result, output};
use serde_json::json;

use crate::{link::text, page::Page, target::Element};

/// The longest side of a whole page's picture, in pixels. Models take none larger.
const SIDE: f64 = 8000.0;
/// Pixels between an element and its mark.
const MARGIN: f64 = 4.0;

impl Page<'_> {
    pub fn screenshot(&self, full_page: bool, task: Id) -> Result<Output> {
        let mut output = self.heading()?;
        let mut options = json!({"format": "png"});
        if full_page {
            let metrics = self.call("Page.getLayoutMetrics", json!({}))?;
            let [width, height] =
                ["width", "height"].map(|side| metrics["cssContentSize"][side].as_f64().unwrap_or(1.0));
            options["captureBeyondViewport"] = true.into();
            options["clip"] =
                json!({"x": 0, "y": 0, "width": width.min(SIDE), "height": height.min(SIDE), "scale": 1});
            output.insert("truncated".into(), (width.max(height) > SIDE).into());
        }
        let shot = self.call("Page.captureScreenshot", options)?;
        let bytes = BASE64_STANDARD
            .decode(text(&shot["data"]))
            .map_err(|error| Fault::new(Code::BrowserFailed, error))?;
        output.extend(output! {
            "captured": true, "path": format!("melra://tasks/{task}/image"), "size": bytes.len(),
            "sha256": Digest::of_bytes(&bytes), "image": {"mimeType": "image/png", "data": shot["data"]},
        });
        Ok(output)
    }

    /// The viewport as a `data:` URL, with an element marked. The browser draws the mark above the
    /// page, which can neither see nor hide it.
    pub fn marked(&self, element: &Element) -> Result<String> {
        let area = self.reveal(element)?;
        let colour = |alpha: f64| json!({"r": 255, "g": 0, "b": 128, "a": alpha});
        let mark = json!({
            "x": (area.x - MARGIN) as i64, "y": (area.y - MARGIN) as i64,
            "width": (area.width + 2.0 * MARGIN) as i64, "height": (area.height + 2.0 * MARGIN) as i64,
            "color": colour(0.3), "outlineColor": colour(1.0),
        });
        let steps =
            [("DOM.enable", json!({})), ("Overlay.enable", json!({})), ("Overlay.highlightRect", mark)];
        let drawn = steps.into_iter().try_for_each(|(method, params)| self.call(method, params).map(drop));
        let shot = drawn
            .and_then(|()| self.call("Page.captureScreenshot", json!({"format": "jpeg", "quality": 70})));
        for method in ["Overlay.disable", "DOM.disable"] {
            self.session.link.send(&self.channel, method, json!({}));
        }
        Ok(format!("data:image/jpeg;base64,{}", text(&shot?["data"])))
    }
}
