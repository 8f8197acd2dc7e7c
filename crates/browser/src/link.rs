//! The DevTools protocol: calls, their replies, and events.
//!
//! One thread writes and another reads, so no call ever blocks on the browser, and an event such as an
//! open dialog is dealt with while the call that caused it still waits.

use std::{
    collections::HashMap,
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread,
};

use melra_protocol::{Code, Fault, Result};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::patience::{Patience, TICK};

/// Bytes in one message from the browser.
pub(crate) const MESSAGE_BYTES: usize = 128 << 20;
/// The channel of the browser itself. Each tab and out-of-process frame has another.
pub(crate) const BROWSER: &str = "";

/// A way to exchange whole messages with a browser.
pub(crate) struct Wire {
    pub write: Box<dyn FnMut(String) -> io::Result<()> + Send>,
    /// `None` once the browser has gone.
    pub read: Box<dyn FnMut() -> Option<Vec<u8>> + Send>,
}

struct Awaited {
    channel: String,
    then: Box<dyn FnOnce(Value) + Send>,
}

pub(crate) struct Link {
    outbox: Sender<String>,
    next_id: AtomicU64,
    /// `None` once the browser has gone.
    awaited: Mutex<Option<HashMap<u64, Awaited>>>,
}

impl Link {
    /// `on_event` gets the channel, the event's name and its parameters. It may send, but not call.
    pub fn open(wire: Wire, on_event: impl Fn(&Self, &str, &str, &Value) + Send + 'static) -> Arc<Self> {
        let (Wire { write, mut read }, (outbox, queued)) = (wire, mpsc::channel::<String>());
        let link =
            Arc::new(Self { outbox, next_id: AtomicU64::new(1), awaited: Mutex::new(Some(HashMap::new())) });
        thread::spawn(move || queued.into_iter().try_for_each(write));
        let reading = link.clone();
        thread::spawn(move || {
            while let Some(bytes) = read() {
                let Some(message) = parse(bytes) else { continue };
                if let Some(id) = message["id"].as_u64() {
                    if let Some(awaited) = reading.forget(id) {
                        (awaited.then)(message);
                    }
                } else {
                    on_event(
                        &reading,
                        text(&message["sessionId"]),
                        text(&message["method"]),
                        &message["params"],
                    );
                }
            }
            *reading.awaited.lock() = None;
        });
        link
    }

    pub fn is_open(&self) -> bool {
        self.awaited.lock().is_some()
    }

    /// Sends a command whose reply does not matter.
    pub fn send(&self, channel: &str, method: &str, params: Value) {
        self.post(self.next_id.fetch_add(1, Ordering::Relaxed), channel, method, params);
    }

    /// Sends a command, and has the reading thread give its whole reply to `then`.
    pub fn send_then(
        &self,
        channel: &str,
        method: &str,
        params: Value,
        then: impl FnOnce(Value) + Send + 'static,
    ) -> u64 {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        if let Some(awaited) = self.awaited.lock().as_mut() {
            awaited.insert(id, Awaited { channel: channel.into(), then: Box::new(then) });
        }
        self.post(id, channel, method, params);
        id
    }

    pub fn call(&self, channel: &str, method: &str, params: Value, patience: Patience<'_>) -> Result<Value> {
        patience.check_permit()?;
        let (replied, reply) = mpsc::channel();
        let id = self.send_then(channel, method, params, move |message| _ = replied.send(message));
        let mut message = loop {
            match reply.recv_timeout(TICK) {
                Ok(message) => break message,
                Err(RecvTimeoutError::Disconnected) => return Err(closed()),
                Err(RecvTimeoutError::Timeout) => {
                    patience.check("the page to answer").inspect_err(|_| drop(self.forget(id)))?;
                }
            }
        };
        if let Some(error) = message.get("error") {
            let cause = format!("The browser refused {method}: {}", text(&error["message"]));
            return Err(Fault::new(Code::BrowserFailed, cause));
        }
        Ok(message["result"].take())
    }

    /// Ends the calls on a channel that will never answer.
    pub fn abandon(&self, channel: &str) {
        if let Some(awaited) = self.awaited.lock().as_mut() {
            awaited.retain(|_, call| call.channel != channel);
        }
    }

    fn forget(&self, id: u64) -> Option<Awaited> {
        self.awaited.lock().as_mut()?.remove(&id)
    }

    fn post(&self, id: u64, channel: &str, method: &str, params: Value) {
        let mut message = json!({"id": id, "method": method});
        message["params"] = params;
        if channel != BROWSER {
            message["sessionId"] = channel.into();
        }
        _ = self.outbox.send(message.to_string());
    }
}

pub(crate) fn closed() -> Fault {
    Fault::new(Code::BrowserClosed, "The browser or the tab has closed or crashed")
}

/// A field of a message that should be text.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A field of a message that should be a list.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// A page's strings may hold half of a surrogate pair, which Rust's cannot. It becomes U+FFFD.
fn parse(mut bytes: Vec<u8>) -> Option<Value> {
    if let Ok(message) = serde_json::from_slice(&bytes) {
        return Some(message);
    }
    let unit = |bytes: &[u8], at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while at < bytes.len() {
        at += match (unit(&bytes, at), unit(&bytes, at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 12,
            (Some(0xd800..=0xdfff), _) => {
                bytes[at + 2..at + 6].copy_from_slice(b"fffd");
                6
            }
            _ if bytes[at] == b'\\' => 2,
            _ => 1,
        };
    }
    serde_json::from_str(&String::from_utf8_lossy(&bytes)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_surrogate_pair_does_not_lose_the_message() {
        let parsed = parse(br#""\ud83d \ud83d\ude00 \\ud83d \ude00""#.to_vec());
        assert_eq!(parsed, Some("\u{fffd} \u{1f600} \\ud83d \u{fffd}".into()));
    }
}
