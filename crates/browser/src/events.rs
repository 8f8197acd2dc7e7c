//! What the browser tells us unasked, and what must be answered at once.

use std::{collections::HashSet, sync::Arc, time::Instant};

use melra_protocol::Output;
use serde_json::{Value, json};

use crate::{
    har::{Recording, Replay},
    link::{BROWSER, Link, items, text},
    page::{WORLD, installer},
    proxy::USER,
};

pub(crate) const TABS: usize = 100;
/// Dialogs, popups and errors that one result reports, of each, and the characters of one.
const NOTES: usize = 10;
const NOTE_CHARS: usize = 300;

pub(crate) struct Tab {
    pub id: String,
    pub channel: String,
    /// The channels of its out-of-process frames.
    pub frame_channels: Vec<String>,
    pub navigating: bool,
    pub crashed: bool,
    /// How many documents it has shown.
    pub documents: u64,
    /// The URL that it last asked for, after redirects, and the status that came back.
    pub requested: String,
    pub status: Option<u64>,
    /// Requests for data or scripts that this action caused, and that may yet change the page.
    pub requests: HashSet<String>,
    /// When one of those last ended, or a frame last loaded.
    pub stirred: Instant,
}

pub(crate) struct Download {
    pub guid: String,
    pub url: String,
    pub name: String,
    pub bytes: u64,
    /// Whether it is whole, once it has ended.
    pub completed: Option<bool>,
}

#[derive(Default)]
pub(crate) struct State {
    /// Our context. With a profile there is none, and every tab is ours.
    pub context: Option<String>,
    pub proxy_url: String,
    pub proxy_password: String,
    pub recording: Option<Arc<Recording>>,
    pub replay: Option<Replay>,
    pub allows_popups: bool,
    /// A tab that we asked for is about to appear.
    pub opening: bool,
    pub tabs: Vec<Tab>,
    pub chosen: String,
    pub download: Option<Download>,
    /// What has happened since the last result, by the field that reports it.
    pub notes: Output,
}

impl State {
    /// The tab that was chosen, or the newest if that one has closed.
    pub fn active(&self) -> Option<&Tab> {
        self.tabs.iter().find(|tab| tab.id == self.chosen).or(self.tabs.last())
    }

    pub fn tab_of(&mut self, channel: &str) -> Option<&mut Tab> {
        self.tabs
            .iter_mut()
            .find(|tab| tab.channel == channel || tab.frame_channels.iter().any(|it| it == channel))
    }

    pub fn on_event(&mut self, link: &Link, channel: &str, event: &str, params: &Value) {
        if let Some(recording) = &self.recording {
            recording.on_event(link, channel, event, params);
        }
        match event {
            "Target.attachedToTarget" => {
                self.adopt(link, channel, text(&params["sessionId"]), &params["targetInfo"])
            }
            "Target.detachedFromTarget" => {
                let gone = text(&params["sessionId"]);
                self.tabs.retain(|tab| tab.channel != gone);
                self.tabs.iter_mut().for_each(|tab| tab.frame_channels.retain(|it| it != gone));
                link.abandon(gone);
            }
            "Fetch.requestPaused" => self.release(link, channel, params),
            "Fetch.authRequired" => self.authenticate(link, channel, params),
            "Page.javascriptDialogOpening" => self.accept_dialog(link, channel, params),
            "Page.windowOpen" => {
                self.note(
                    "popups",
                    json!({"url": brief(text(&params["url"])), "blocked": !self.admits_popup()}),
                );
            }
            "Runtime.exceptionThrown" => {
                let details = &params["exceptionDetails"];
                let message =
                    details.get("exception").map_or_else(|| text(&details["text"]).to_owned(), printed);
                self.note("errors", json!({"source": "page", "message": brief(&message)}));
            }
            "Runtime.consoleAPICalled" if params["type"] == "error" => {
                let words: Vec<_> = items(&params["args"]).iter().map(printed).collect();
                self.note("errors", json!({"source": "console", "message": brief(&words.join(" "))}));
            }
            "Browser.downloadWillBegin" if self.download.is_none() => {
                let [guid, url, name] =
                    ["guid", "url", "suggestedFilename"].map(|it| text(&params[it]).to_owned());
                self.download = Some(Download { guid, url: brief(&url), name, bytes: 0, completed: None });
            }
            "Browser.downloadProgress" => {
                if let Some(download) = self.download.as_mut().filter(|it| params["guid"] == it.guid.as_str())
                {
                    download.bytes = params["receivedBytes"].as_f64().unwrap_or_default() as u64;
                    download.completed =
                        (params["state"] != "inProgress").then(|| params["state"] == "completed");
                }
            }
            _ => {
                if let Some(tab) = self.tab_of(channel) {
                    tab.on_event(link, channel, event, params);
                }
            }
        }
    }

    fn admits_popup(&self) -> bool {
        self.allows_popups && self.tabs.len() < TABS
    }

    /// A new tab, frame or worker waits to be resumed, so it does nothing before it is set up.
    fn adopt(&mut self, link: &Link, parent: &str, channel: &str, target: &Value) {
        let resume = || link.send(channel, "Runtime.runIfWaitingForDebugger", json!({}));
        let foreign = self.context.as_deref().is_some_and(|ours| target["browserContextId"] != ours);
        let asked_for = self.opening && target.get("openerId").is_none();
        match text(&target["type"]) {
            "page" if foreign => {
                resume();
                link.send(BROWSER, "Target.detachFromTarget", json!({"sessionId": channel}));
            }
            "page" if asked_for || self.admits_popup() => {
                self.tabs.push(Tab::new(text(&target["targetId"]), channel));
                let screen = json!({"width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": false});
                link.send(channel, "Emulation.setDeviceMetricsOverride", screen);
                link.send(channel, "Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
                watch(link, channel);
                resume();
            }
            // Its opener hangs unless it is resumed. It belongs to no tab, so its requests all fail.
            "page" => {
                link.send(channel, "Fetch.enable", json!({}));
                resume();
                link.send(BROWSER, "Target.closeTarget", json!({"targetId": target["targetId"]}));
            }
            "iframe" => {
                if let Some(tab) = self.tab_of(parent) {
                    tab.frame_channels.push(channel.into());
                }
                watch(link, channel);
                resume();
            }
            _ => resume(),
        }
    }

    /// Requests are paused only so that the proxy's challenge reaches us, and for replay.
    fn release(&mut self, link: &Link, channel: &str, params: &Value) {
        let (id, ours) = (&params["requestId"], self.tab_of(channel).is_some());
        if ours && self.replay.is_none() {
            return link.send(channel, "Fetch.continueRequest", json!({"requestId": id}));
        }
        match self.replay.as_mut().filter(|_| ours).and_then(|replay| replay.answer(&params["request"])) {
            Some(mut answer) => {
                answer["requestId"] = id.clone();
                link.send(channel, "Fetch.fulfillRequest", answer);
            }
            None => link.send(
                channel,
                "Fetch.failRequest",
                json!({"requestId": id, "errorReason": "InternetDisconnected"}),
            ),
        }
    }

    fn authenticate(&self, link: &Link, channel: &str, params: &Value) {
        let challenge = &params["authChallenge"];
        let answer = if challenge["source"] == "Proxy" && challenge["origin"] == self.proxy_url.as_str() {
            json!({"response": "ProvideCredentials", "username": USER, "password": self.proxy_password})
        } else {
            json!({"response": "CancelAuth"})
        };
        link.send(
            channel,
            "Fetch.continueWithAuth",
            json!({"requestId": params["requestId"], "authChallengeResponse": answer}),
        );
    }

    fn accept_dialog(&mut self, link: &Link, channel: &str, params: &Value) {
        let default = text(&params["defaultPrompt"]);
        let mut dialog =
            json!({"type": params["type"], "message": brief(text(&params["message"])), "accepted": true});
        if params["type"] == "prompt" {
            dialog["defaultValue"] = brief(default).into();
        }
        self.note("dialogs", dialog);
        link.send(channel, "Page.handleJavaScriptDialog", json!({"accept": true, "promptText": default}));
    }

    fn note(&mut self, field: &str, note: Value) {
        if let Value::Array(notes) = self.notes.entry(field).or_insert_with(|| json!([]))
            && notes.len() < NOTES
        {
            notes.push(note);
        }
    }
}

impl Tab {
    fn new(id: &str, channel: &str) -> Self {
        Self {
            id: id.into(),
            channel: channel.into(),
            frame_channels: Vec::new(),
            navigating: false,
            crashed: false,
            documents: 0,
            requested: String::new(),
            status: None,
            requests: HashSet::new(),
            stirred: Instant::now(),
        }
    }

    fn on_event(&mut self, link: &Link, channel: &str, event: &str, params: &Value) {
        // A tab's main frame has the tab's id.
        let (top, main) = (channel == self.channel, params["frameId"] == self.id.as_str());
        let (request, kind) = (text(&params["requestId"]), text(&params["type"]));
        match event {
            "Page.frameStartedLoading" if main => self.navigating = true,
            "Page.frameStoppedLoading" if main => self.navigating = false,
            "Page.domContentEventFired" if top => self.navigating = false,
            "Page.frameNavigated" => {
                self.documents += u64::from(params["frame"]["id"] == self.id.as_str());
                self.stirred = Instant::now();
            }
            "Network.requestWillBeSent" if main && kind == "Document" => {
                (self.requested, self.status) = (text(&params["request"]["url"]).into(), None);
                self.requests.clear();
            }
            // A worker's script has no loader, and its end is never reported here.
            "Network.requestWillBeSent"
                if ["Document", "Script", "XHR", "Fetch"].contains(&kind) && params["loaderId"] != "" =>
            {
                self.requests.insert(request.into());
            }
            "Network.responseReceived" if main && kind == "Document" => {
                self.status = params["response"]["status"].as_u64();
            }
            "Network.loadingFinished" | "Network.loadingFailed" if self.requests.contains(request) => {
                self.requests.remove(request);
                self.stirred = Instant::now();
            }
            "Inspector.targetCrashed" => {
                self.crashed |= top;
                link.abandon(channel);
            }
            "Inspector.targetReloadedAfterCrash" if top => self.crashed = false,
            _ => {}
        }
    }
}

/// Sets up a tab or an out-of-process frame.
fn watch(link: &Link, channel: &str) {
    for (method, params) in [
        ("Page.enable", json!({})),
        ("Runtime.enable", json!({})),
        ("Network.enable", json!({})),
        ("Page.addScriptToEvaluateOnNewDocument", json!({"source": installer(), "worldName": WORLD})),
        ("Page.setInterceptFileChooserDialog", json!({"enabled": true})),
        ("Fetch.enable", json!({"handleAuthRequests": true})),
        (
            "Target.setAutoAttach",
            json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}),
        ),
    ] {
        link.send(channel, method, params);
    }
}

/// One of a page's values, as its console would print it.
fn printed(remote: &Value) -> String {
    match remote.get("value").unwrap_or(&remote["description"]) {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub(crate) fn brief(text: &str) -> String {
    text.chars().take(NOTE_CHARS).collect()
}
