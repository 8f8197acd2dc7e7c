//! What a page shows, within bounds.

use melra_protocol::{
    Code, Fault, Output, Result,
    operation::{BrowserOperation, ElementState, PageTarget},
    output,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    link::text,
    page::{GRACE, Page, RETRY},
    target::in_frame,
};

const ELEMENTS: usize = 400;
/// Bytes of text and elements in a result, unless `maxChars` is raised. With the redacted copies that an
/// execution also carries, that stays under 50 KB.
const RESULT_BYTES: usize = 42_000;
/// What those copies spend on each element.
const COPY_BYTES: usize = 60;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Seen {
    title: String,
    text: String,
    characters: usize,
    elements: Vec<Output>,
    element_count: usize,
    captchas: Vec<String>,
}

impl Page<'_> {
    pub fn read(&self, max_chars: usize) -> Result<Output> {
        self.persist(|| self.read_once(max_chars))
    }

    fn read_once(&self, max_chars: usize) -> Result<Output> {
        let frames = self.frames()?;
        let seen = self.run_everywhere::<Seen>(&frames, "read", &[max_chars.into()])?;
        let parts: Vec<_> = seen.iter().map(|(_, it)| it.text.as_str()).filter(|it| !it.is_empty()).collect();
        let whole = parts.join("\n");
        let (shown, text_bytes) = cut(&whole, max_chars);
        let characters =
            seen.iter().map(|(_, it)| it.characters).sum::<usize>() + parts.len().saturating_sub(1);
        let characters_left_out = characters.saturating_sub(shown.encode_utf16().count());

        let all =
            seen.iter().flat_map(|(frame, it)| it.elements.iter().map(move |element| (*frame, element)));
        let mut room = room_after(text_bytes, max_chars);
        let fitting = all.take(ELEMENTS).enumerate().map_while(|(index, (frame, element))| {
            let mut element = Value::from(element.clone());
            element["selector"] = in_frame(&frames, frame, text(&element["selector"])).into();
            element["index"] = index.into();
            element["frame"] = frame.parent.as_ref().map(|_| frame.url.as_str()).into();
            room = room.checked_sub(element.to_string().len() + COPY_BYTES)?;
            Some(element)
        });
        let elements: Vec<_> = fitting.collect();
        let elements_left_out = seen.iter().map(|(_, it)| it.element_count).sum::<usize>() - elements.len();

        let title = seen.first().map(|(_, it)| it.title.as_str());
        let mut page = output! {
            "url": frames.main.url, "title": title, "text": shown, "truncated": characters_left_out > 0, "elements": elements,
        };
        if characters_left_out + elements_left_out > 0 {
            let note = "Inspect a target for one part, scroll for later elements, or raise maxChars.";
            let omitted =
                json!({"characters": characters_left_out, "elementCount": elements_left_out, "note": note});
            page.insert("omitted".into(), omitted);
        }
        let mut vendors: Vec<_> = seen.iter().flat_map(|(_, it)| &it.captchas).collect();
        vendors.sort();
        vendors.dedup();
        if !vendors.is_empty() {
            let note = "This page asks for proof of a person. MELRA does not solve captchas; tell the user.";
            page.insert("captcha".into(), json!({"present": true, "vendors": vendors, "note": note}));
        }
        Ok(page)
    }

    /// The URL and the title.
    pub fn heading(&self) -> Result<Output> {
        self.persist(|| {
            let main = self.frames()?.main;
            let title: String = self.run(&main, "title", &[])?;
            Ok(output! {"url": main.url, "title": title})
        })
    }

    pub fn read_element(&self, target: &PageTarget, max_chars: usize) -> Result<Output> {
        let element = self.find(target, true)?;
        let content: Value = self.run(&element.frame, "content", &[element.handle(), max_chars.into()])?;
        let [whole_text, whole_html] = ["text", "html"].map(|field| text(&content[field]));
        let (shown, text_bytes) = cut(whole_text, max_chars);
        let room = room_after(text_bytes, max_chars);
        let (html, _) = cut_to(whole_html, max_chars, room);
        let truncated = content["truncated"] == true || shown != whole_text || html != whole_html;
        let mut output = self.heading()?;
        output.extend(output! {"target": target, "text": shown, "html": html, "truncated": truncated});
        Ok(output)
    }

    pub fn wait(&self, operation: &BrowserOperation) -> Result<()> {
        let (state, waiting) = (
            operation.state.unwrap_or(ElementState::Visible),
            self.patience.lasting(operation.timeout_ms.millis()),
        );
        let holds = || -> Result<bool> {
            let page = self.lasting(GRACE);
            let frames = page.frames()?;
            match (&operation.url_contains, &operation.target) {
                (Some(part), _) => Ok(frames.main.url.contains(part.as_str())),
                (None, Some(target)) => {
                    let hidden_too = matches!(state, ElementState::Attached | ElementState::Detached);
                    let present = page.matches(&frames, target, hidden_too)?.1 > 0;
                    Ok(present == matches!(state, ElementState::Visible | ElementState::Attached))
                }
                (None, None) => {
                    let answers = page.run_everywhere::<bool>(&frames, "shows", &[json!(operation.value)])?;
                    Ok(answers.iter().any(|(_, shows)| *shows))
                }
            }
        };
        while !waiting.is_spent() {
            match holds() {
                Ok(true) => return Ok(()),
                // A page that is between two documents does not answer.
                Ok(false) | Err(Fault { code: Code::BrowserFailed | Code::BrowserTimeout, .. }) => {
                    waiting.pause(RETRY)?
                }
                Err(fault) => return Err(fault),
            }
        }
        // The subject is stored in plain, so it quotes no text or URL that was waited for.
        let subject = match (&operation.url_contains, &operation.target) {
            (Some(_), _) => "url".into(),
            (None, Some(target)) => format!("{state}:{}", json!(target)),
            (None, None) => "text".into(),
        };
        let cause = format!("It did not happen within {} ms", operation.timeout_ms.get());
        Err(Fault::new(Code::BrowserWaitTimeout, cause).about(subject))
    }
}

/// The start of a page's text, and its size as JSON. Wide characters get half as many bytes again.
fn cut(whole: &str, max_chars: usize) -> (&str, usize) {
    cut_to(whole, max_chars, max_chars * 3 / 2)
}

fn cut_to(whole: &str, max_chars: usize, max_bytes: usize) -> (&str, usize) {
    let (mut units, mut bytes) = (0, 0);
    for (at, letter) in whole.char_indices() {
        let size = match letter {
            '"' | '\\' | '\n' | '\t' => 2,
            '\0'..' ' => 6,
            _ => letter.len_utf8(),
        };
        units += letter.len_utf16();
        if units > max_chars || bytes + size > max_bytes {
            return (&whole[..at], bytes);
        }
        bytes += size;
    }
    (whole, bytes)
}

/// The bytes that a result has left once it holds the text.
fn room_after(text_bytes: usize, max_chars: usize) -> usize {
    RESULT_BYTES.max(2 * max_chars).saturating_sub(text_bytes)
}
