//! One tab, its frames, and running our scripts in them.

use std::{sync::LazyLock, time::Duration};

use melra_protocol::{Code, Fault, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    events::Tab,
    link::{BROWSER, closed, items, text},
    patience::Patience,
    session::Session,
};

/// The isolated world that our scripts run in.
pub(crate) const WORLD: &str = "melra";
const FRAMES: usize = 20;
/// How long a page gets to show an element or to let it be used, and an inner frame to answer.
pub(crate) const GRACE: Duration = Duration::from_secs(3);
pub(crate) const RETRY: Duration = Duration::from_millis(50);

const SCRIPTS: [&str; 6] = [
    include_str!("../page/tree.js"),
    include_str!("../page/describe.js"),
    include_str!("../page/find.js"),
    include_str!("../page/read.js"),
    include_str!("../page/act.js"),
    include_str!("../page/main.js"),
];

/// The key is a symbol because an element with the right id would stand in for a name.
const CALL: &str = r#"function (name, ...args) { return globalThis[Symbol.for("melra")](name, args); }"#;

/// A script that puts ours into a document's isolated world, and starts watching for changes.
pub(crate) fn installer() -> &'static str {
    static SOURCE: LazyLock<String> = LazyLock::new(|| {
        let lines =
            SCRIPTS.iter().flat_map(|script| script.lines()).filter(|line| !line.starts_with("import "));
        let body = lines.map(|line| line.trim_start_matches("export ")).collect::<Vec<_>>().join("\n");
        format!(
            "globalThis[Symbol.for(\"melra\")] ??= (() => {{ \"use strict\";\n{body}\nactivity(); return dispatch; }})();"
        )
    });
    &SOURCE
}

#[derive(Clone)]
pub(crate) struct Frame {
    pub channel: String,
    pub id: String,
    pub parent: Option<String>,
    /// It differs for each document that the frame loads.
    pub loader: String,
    pub url: String,
    /// It shows the browser's own error page, whose buttons could accept a bad certificate.
    pub failed: bool,
    pub world: i64,
}

/// The main frame, and then the others.
pub(crate) struct Frames {
    pub main: Frame,
    pub inner: Vec<Frame>,
}

impl Frames {
    pub fn all(&self) -> impl Iterator<Item = &Frame> {
        [&self.main].into_iter().chain(&self.inner)
    }
}

#[derive(Clone)]
pub(crate) struct Page<'a> {
    pub session: &'a Session,
    pub id: String,
    pub channel: String,
    pub patience: Patience<'a>,
}

impl<'a> Page<'a> {
    pub fn with(&self, patience: Patience<'a>) -> Self {
        Self { patience, ..self.clone() }
    }

    pub fn lasting(&self, span: Duration) -> Self {
        self.with(self.patience.lasting(span))
    }

    pub fn renewed(&self) -> Self {
        self.with(self.patience.renewed())
    }

    pub fn call(&self, method: &str, params: Value) -> Result<Value> {
        self.call_on(&self.channel, method, params)
    }

    pub fn call_on(&self, channel: &str, method: &str, params: Value) -> Result<Value> {
        self.session.link.call(channel, method, params, self.patience)
    }

    /// Looks at what events have said of this tab.
    pub fn tab<T>(&self, look: impl FnOnce(&Tab) -> T) -> Result<T> {
        let mut state = self.session.state.lock();
        state
            .tab_of(&self.channel)
            .filter(|_| self.session.link.is_open())
            .map(|tab| look(tab))
            .ok_or_else(closed)
    }

    /// Its URL as the browser has it, which needs no answer from the page.
    pub fn url(&self) -> Result<String> {
        let found = self.call_on(BROWSER, "Target.getTargetInfo", json!({"targetId": self.id}))?;
        Ok(bounded_url(text(&found["targetInfo"]["url"])))
    }

    /// An inner frame that does not answer, or goes away meanwhile, is left out.
    pub fn frames(&self) -> Result<Frames> {
        let (crashed, channels) = self.tab(|tab| (tab.crashed, tab.frame_channels.clone()))?;
        if crashed {
            return Err(closed());
        }
        let top = self.call("Page.getFrameTree", json!({}))?;
        let main = self.enter(&self.channel, &top["frameTree"]["frame"])?;
        let mut inner = Vec::new();
        for tree in items(&top["frameTree"]["childFrames"]) {
            self.gather(&self.channel, tree, &mut inner);
        }
        for channel in channels.iter().take(FRAMES) {
            if let Ok(found) = self.lasting(GRACE).call_on(channel, "Page.getFrameTree", json!({})) {
                self.gather(channel, &found["frameTree"], &mut inner);
            }
        }
        Ok(Frames { main, inner })
    }

    fn gather(&self, channel: &str, tree: &Value, found: &mut Vec<Frame>) {
        if found.len() + 1 < FRAMES {
            found.extend(self.enter(channel, &tree["frame"]).ok().filter(|frame| !frame.failed));
            items(&tree["childFrames"]).iter().for_each(|child| self.gather(channel, child, found));
        }
    }

    fn enter(&self, channel: &str, frame: &Value) -> Result<Frame> {
        let world = self.call_on(
            channel,
            "Page.createIsolatedWorld",
            json!({"frameId": frame["id"], "worldName": WORLD}),
        )?;
        let unreachable = frame["unreachableUrl"].as_str();
        let shown = format!("{}{}", text(&frame["url"]), text(&frame["urlFragment"]));
        Ok(Frame {
            channel: channel.into(),
            id: text(&frame["id"]).into(),
            parent: frame["parentId"].as_str().map(String::from),
            loader: text(&frame["loaderId"]).into(),
            url: bounded_url(unreachable.unwrap_or(&shown)),
            failed: unreachable.is_some(),
            world: world["executionContextId"].as_i64().unwrap_or_default(),
        })
    }

    /// Calls a function of `page/main.js`.
    pub fn run<T: DeserializeOwned>(&self, frame: &Frame, name: &str, args: &[Value]) -> Result<T> {
        self.run_with(frame, name, args.iter().map(|value| json!({"value": value})).collect())
    }

    /// The same, with arguments as the protocol has them, which may name the page's objects.
    pub fn run_with<T: DeserializeOwned>(
        &self,
        frame: &Frame,
        name: &str,
        mut args: Vec<Value>,
    ) -> Result<T> {
        args.insert(0, json!({"value": name}));
        let call = json!({
            "functionDeclaration": CALL, "executionContextId": frame.world, "arguments": args,
            "returnByValue": true, "awaitPromise": true,
        });
        let mut reply = self.call_on(&frame.channel, "Runtime.callFunctionOn", call.clone())?;
        // Ours are asynchronous and so reject; only a missing one throws. A frame's first, empty document
        // is not loaded, so it has none yet.
        if reply["exceptionDetails"]["text"] == "Uncaught" {
            self.call_on(
                &frame.channel,
                "Runtime.evaluate",
                json!({"expression": installer(), "contextId": frame.world}),
            )?;
            reply = self.call_on(&frame.channel, "Runtime.callFunctionOn", call)?;
        }
        let failed = |cause: &str| {
            Fault::new(Code::BrowserFailed, format!("The page could not be read: {cause:.200}"))
        };
        if let Some(details) = reply.get("exceptionDetails") {
            return Err(failed(text(&details["exception"]["description"])));
        }
        let answer = &reply["result"]["value"];
        match answer["problem"].as_str() {
            Some(problem) => Err(Fault::new(Code::BrowserTargetUnusable, problem)),
            None => T::deserialize(&answer["done"]).map_err(|error| failed(&error.to_string())),
        }
    }

    /// Calls a function in each frame. Only the main one must answer.
    pub fn run_everywhere<'f, T: DeserializeOwned>(
        &self,
        frames: &'f Frames,
        name: &str,
        args: &[Value],
    ) -> Result<Vec<(&'f Frame, T)>> {
        let mut answers = vec![(&frames.main, self.run(&frames.main, name, args)?)];
        for frame in &frames.inner {
            answers.extend(self.lasting(GRACE).run(frame, name, args).ok().map(|answer| (frame, answer)));
        }
        Ok(answers)
    }

    /// Tries again for a moment, where a page that is still changing may be all that is wrong.
    pub fn persist<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let grace = self.patience.lasting(GRACE);
        loop {
            match attempt() {
                Err(Fault {
                    code: Code::BrowserTargetNotFound | Code::BrowserTargetUnusable | Code::BrowserFailed,
                    ..
                }) if !grace.is_spent() => {
                    grace.pause(RETRY)?;
                }
                outcome => return outcome,
            }
        }
    }
}

/// A page can make its own URL megabytes long.
fn bounded_url(url: &str) -> String {
    url.chars().take(8192).collect()
}
