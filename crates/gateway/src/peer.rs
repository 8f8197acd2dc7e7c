//! MCP's handshake and requests, over either transport.

use std::{
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, Instant},
};

use melra_kernel::Signal;
use melra_protocol::{CONTRACT_VERSION, Fault, Result, VERSION};
use serde_json::{Value, json};

use crate::inbox::{Failure, Inbox, Reply};

/// How long a server has to start. It may be installing itself.
pub(crate) const STARTING: Duration = Duration::from_secs(120);
pub(crate) const INITIALIZED: &str = "notifications/initialized";
/// How often a request looks whether it is still wanted.
const GLANCE: Duration = Duration::from_millis(25);
/// The revisions that have a handshake. Their tools differ in nothing that we use.
const REVISIONS: [&str; 4] = [CONTRACT_VERSION, "2025-06-18", "2025-03-26", "2024-11-05"];

/// Carries messages to a server, and puts what comes back in the inbox.
pub(crate) trait Transport: Send + Sync {
    /// It fails only where nothing was sent.
    fn send(&self, message: Value) -> Result<()>;
    fn agree_on(&self, _revision: &'static str) {}
    fn close(&self);
}

pub(crate) struct Peer {
    pub inbox: Arc<Inbox>,
    pub began: Instant,
    transport: Box<dyn Transport>,
    handshake: OnceLock<Result<()>>,
    shaken: Signal,
}

impl Peer {
    /// Shakes hands in the background, so that each caller waits only as long as it chooses.
    pub fn greet(inbox: Arc<Inbox>, transport: Box<dyn Transport>) -> Arc<Self> {
        let (handshake, shaken) = Default::default();
        let peer = Arc::new(Self { inbox, began: Instant::now(), transport, handshake, shaken });
        let this = peer.clone();
        thread::spawn(move || {
            if let Err(fault) = this.handshake.get_or_init(|| this.shake_hands()) {
                this.close(fault.clone());
            }
            this.shaken.notify();
        });
        peer
    }

    fn shake_hands(&self) -> Result<()> {
        let client = json!({"name": "melra", "version": VERSION});
        let hello = json!({"protocolVersion": CONTRACT_VERSION, "capabilities": {}, "clientInfo": client});
        let answer = self.ask("initialize", hello, self.began + STARTING)?;
        let revision = REVISIONS.into_iter().find(|known| answer["protocolVersion"] == *known);
        self.transport
            .agree_on(revision.ok_or_else(|| self.inbox.fault("speaks an unknown revision of MCP"))?);
        self.transport.send(json!({"jsonrpc": "2.0", "method": INITIALIZED}))
    }

    /// Waits for the handshake until the server has had `patience` since it was started.
    pub fn await_start(&self, patience: Duration) -> Result<()> {
        self.shaken.wait(Some(self.began + patience), || self.handshake.get().is_some());
        self.handshake.get().cloned().unwrap_or_else(|| Err(self.inbox.fault("has yet to start")))
    }

    pub fn has_started(&self) -> bool {
        self.handshake.get().is_some_and(Result::is_ok)
    }

    /// The result of a request that changes nothing.
    pub fn ask(&self, method: &str, params: Value, deadline: Instant) -> Result<Value> {
        let mut reply =
            self.request(method, params, || self.check(deadline)).map_err(|failure| failure.fault)?;
        let result = reply["result"].take();
        if result.is_object() { Ok(result) } else { Err(self.inbox.fault(format!("refused {method}"))) }
    }

    pub fn check(&self, deadline: Instant) -> Result<()> {
        if Instant::now() < deadline { Ok(()) } else { Err(self.inbox.fault("did not answer in time")) }
    }

    /// Sends a request once, and waits for as long as `wanted` passes.
    pub fn request(&self, method: &str, params: Value, wanted: impl Fn() -> Result<()>) -> Reply {
        let (id, reply) = wanted().and_then(|()| self.inbox.open()).map_err(Failure::unsent)?;
        if let Err(fault) =
            self.transport.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
        {
            self.inbox.settle(id, Err(Failure::unsent(fault)));
        }
        loop {
            if let Ok(reply) = reply.recv_timeout(GLANCE) {
                return reply;
            }
            if let Err(fault) = wanted() {
                self.inbox.settle(id, Err(Failure::sent(fault)));
                // A handshake cannot be cancelled. For the rest it is a courtesy, which proves nothing.
                if self.has_started() {
                    let params = json!({"requestId": id});
                    _ = self.transport.send(
                        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}),
                    );
                }
            }
        }
    }

    pub fn close(&self, why: Fault) {
        self.inbox.close(why);
        self.transport.close();
    }
}
