//! Recording a browser's traffic as a HAR 1.2 file, and answering from one instead of the network.

use std::{
    collections::{HashMap, VecDeque},
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use melra_protocol::{Time, VERSION};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::link::{Link, items, text};

/// What one recording holds. Later requests, and bodies that do not fit, are left out.
const ENTRIES: usize = 10_000;
const BODY_BYTES: usize = 64 << 20;
/// A recorded body is already decoded and whole, so these no longer describe it.
const FRAMING: [&str; 3] = ["content-encoding", "content-length", "transfer-encoding"];

pub(crate) struct Recording {
    path: PathBuf,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    entries: Vec<Value>,
    /// The entry of each request that has not ended.
    open: HashMap<String, usize>,
    body_bytes: usize,
    unsaved: bool,
}

impl Recording {
    /// Writes the file at once, so that a path that cannot be written is found out before any browsing.
    pub fn start(path: PathBuf) -> io::Result<Self> {
        let recording = Self { path, log: Mutex::new(Log { unsaved: true, ..Log::default() }) };
        recording.save().map(|()| recording)
    }

    pub fn on_event(self: &Arc<Self>, link: &Link, channel: &str, event: &str, params: &Value) {
        let (id, mut log) = (text(&params["requestId"]), self.log.lock());
        match event {
            "Network.requestWillBeSent" => {
                if let Some(redirect) = params.get("redirectResponse") {
                    log.answer(id, redirect);
                }
                log.open.remove(id);
                let index = log.entries.len();
                if index < ENTRIES && text(&params["request"]["url"]).starts_with("http") {
                    log.open.insert(id.into(), index);
                    log.entries.push(entry(&params["request"]));
                }
            }
            "Network.responseReceived" => log.answer(id, &params["response"]),
            "Network.loadingFailed" => _ = log.open.remove(id),
            "Network.loadingFinished" => {
                let Some(index) = log.open.remove(id) else { return };
                let recording = self.clone();
                link.send_then(channel, "Network.getResponseBody", json!({"requestId": id}), move |reply| {
                    recording.log.lock().fill(index, &reply["result"]);
                });
            }
            _ => {}
        }
    }

    pub fn save(&self) -> io::Result<()> {
        let mut log = self.log.lock();
        if !log.unsaved {
            return Ok(());
        }
        let answered: Vec<_> = log.entries.iter().filter(|entry| entry.get("response").is_some()).collect();
        let creator = json!({"name": "MELRA", "version": VERSION});
        let archive = json!({"log": {"version": "1.2", "creator": creator, "entries": answered}});
        // A temporary file is private to the user, and stays so under its new name.
        let mut file = NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
        file.write_all(archive.to_string().as_bytes())?;
        file.persist(&self.path)?;
        log.unsaved = false;
        Ok(())
    }
}

impl Log {
    fn answer(&mut self, id: &str, response: &Value) {
        let Some(&index) = self.open.get(id) else { return };
        let headers = headers(&response["headers"]);
        let location = headers.iter().find(|it| text(&it["name"]).eq_ignore_ascii_case("location"));
        self.entries[index]["response"] = json!({
            "status": response["status"], "statusText": response["statusText"], "httpVersion": text(&response["protocol"]),
            "redirectURL": location.map_or("", |it| text(&it["value"])), "headers": headers, "cookies": [],
            "content": {"size": 0, "mimeType": response["mimeType"]}, "headersSize": -1, "bodySize": -1,
        });
        self.unsaved = true;
    }

    fn fill(&mut self, index: usize, result: &Value) {
        let body = text(&result["body"]);
        let Some(content) = self.entries[index].pointer_mut("/response/content") else { return };
        if self.body_bytes + body.len() > BODY_BYTES {
            content["comment"] = "The body was left out for its size.".into();
        } else if result["base64Encoded"] == true {
            content["size"] = (body.trim_end_matches('=').len() * 3 / 4).into();
            (content["text"], content["encoding"]) = (body.into(), "base64".into());
        } else {
            (content["text"], content["size"]) = (body.into(), body.len().into());
        }
        self.body_bytes += text(&content["text"]).len();
        self.unsaved = true;
    }
}

fn entry(sent: &Value) -> Value {
    let mut request = json!({
        "method": sent["method"], "url": sent["url"], "httpVersion": "", "headers": headers(&sent["headers"]),
        "cookies": [], "queryString": [], "headersSize": -1, "bodySize": -1,
    });
    if let Some(body) = sent.get("postData") {
        request["postData"] = json!({"mimeType": text(&sent["headers"]["Content-Type"]), "text": body});
    }
    let timings = json!({"send": 0, "wait": 0, "receive": 0});
    json!({"startedDateTime": Time::now(), "time": 0, "request": request, "cache": {}, "timings": timings})
}

/// The browser joins the values of a repeated header with line breaks.
fn headers(joined: &Value) -> Vec<Value> {
    let ours = |name: &str| name.eq_ignore_ascii_case("proxy-authorization");
    let fields = joined.as_object().into_iter().flatten().filter(|(name, _)| !ours(name));
    fields
        .flat_map(|(name, values)| {
            text(values).split('\n').map(move |value| json!({"name": name, "value": value}))
        })
        .collect()
}

/// Recorded responses, by method and URL.
pub(crate) struct Replay(HashMap<String, VecDeque<Value>>);

impl Replay {
    pub fn load(path: &Path) -> io::Result<Self> {
        let bytes = fs::read(path)?;
        let archive: Value =
            serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))?;
        let entries =
            archive["log"]["entries"].as_array().ok_or_else(|| io::Error::other("it has no log.entries"))?;
        let mut responses: HashMap<String, VecDeque<Value>> = HashMap::new();
        for entry in entries.iter().filter(|entry| entry["response"]["status"].as_u64() >= Some(200)) {
            responses.entry(key(&entry["request"])).or_default().push_back(fulfilment(&entry["response"]));
        }
        Ok(Self(responses))
    }

    /// A repeated request gets its responses in their order, and then the last one again.
    pub fn answer(&mut self, request: &Value) -> Option<Value> {
        let responses = self.0.get_mut(&key(request))?;
        if responses.len() > 1 { responses.pop_front() } else { responses.front().cloned() }
    }
}

fn key(request: &Value) -> String {
    format!("{} {}", text(&request["method"]), text(&request["url"]))
}

fn fulfilment(response: &Value) -> Value {
    let content = &response["content"];
    let (body, encoded) = (text(&content["text"]), content["encoding"] == "base64");
    let kept = items(&response["headers"]).iter().filter_map(|header| {
        let (name, value) = (text(&header["name"]).to_lowercase(), text(&header["value"]));
        // Text is recorded in UTF-8, whatever it was sent in.
        let value = match value.split(';').next() {
            Some(media) if name == "content-type" && !encoded => format!("{media}; charset=utf-8"),
            _ => value.to_owned(),
        };
        (!name.starts_with(':') && !FRAMING.contains(&name.as_str()))
            .then(|| json!({"name": name, "value": value}))
    });
    let headers: Vec<_> = kept.collect();
    let body = if encoded { body.to_owned() } else { BASE64_STANDARD.encode(body) };
    json!({"responseCode": response["status"], "responsePhrase": "Replayed", "responseHeaders": headers, "body": body})
}
