//! Matches what a server sends with the requests that wait for it.

use std::{
    collections::HashMap,
    fmt::Display,
    sync::mpsc::{self, Receiver, Sender},
};

use melra_protocol::{Code, Fault, Result, gateway::ServerId, limits, parse};
use parking_lot::Mutex;
use serde_json::{Value, json};

const METHOD_NOT_FOUND: i32 = -32601;

/// Why a request has no answer.
pub(crate) struct Failure {
    pub fault: Fault,
    /// The server may have acted on it.
    pub sent: bool,
}

impl Failure {
    pub const fn sent(fault: Fault) -> Self {
        Self { fault, sent: true }
    }

    pub const fn unsent(fault: Fault) -> Self {
        Self { fault, sent: false }
    }
}

/// The server's whole message, with its `result` or `error`.
pub(crate) type Reply = Result<Value, Failure>;

pub(crate) struct Inbox {
    server: ServerId,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    waiting: HashMap<u64, Sender<Reply>>,
    closed: Option<Fault>,
}

impl Inbox {
    pub fn new(server: ServerId) -> Self {
        Self { server, state: Mutex::default() }
    }

    /// `what` goes on from "The server".
    pub fn fault(&self, what: impl Display) -> Fault {
        Fault::new(Code::McpServerUnavailable, format!("The server {} {what}", self.server))
            .about(&self.server)
    }

    /// An id for a request, and where its reply will come.
    pub fn open(&self) -> Result<(u64, Receiver<Reply>)> {
        let state = &mut *self.state.lock();
        state.closed.clone().map_or(Ok(()), Err)?;
        let (sender, reply) = mpsc::channel();
        state.last_id += 1;
        state.waiting.insert(state.last_id, sender);
        Ok((state.last_id, reply))
    }

    /// Only the first reply to a request counts.
    pub fn settle(&self, id: u64, reply: Reply) {
        if let Some(waiting) = self.state.lock().waiting.remove(&id) {
            _ = waiting.send(reply);
        }
    }

    pub fn awaits(&self, id: u64) -> bool {
        self.state.lock().waiting.contains_key(&id)
    }

    /// Takes one message, and returns what to send back if it is a request. A server gets no roots, no
    /// sampling and no way to the person.
    pub fn receive(&self, bytes: &[u8]) -> Result<Option<Value>> {
        if bytes.len() > limits::MCP_MESSAGE_BYTES || parse::check_limits(bytes).is_err() {
            return Err(self.fault("sent a message that is too large or too deep"));
        }
        // Many servers log to their output.
        let Ok(message) = serde_json::from_slice::<Value>(bytes) else { return Ok(None) };
        if let Some(method) = message.get("method") {
            return Ok(message.get("id").map(|id| {
                if method == "ping" {
                    json!({"jsonrpc": "2.0", "id": id, "result": {}})
                } else {
                    json!({"jsonrpc": "2.0", "id": id, "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}})
                }
            }));
        }
        let answers = message["result"].is_object() || message["error"].is_object();
        if let Some(id) = message["id"].as_u64().filter(|_| answers) {
            self.settle(id, Ok(message));
        }
        Ok(None)
    }

    /// Fails the requests that wait, and all later ones.
    pub fn close(&self, fault: Fault) {
        let state = &mut *self.state.lock();
        let fault = state.closed.get_or_insert(fault);
        for (_, waiting) in state.waiting.drain() {
            _ = waiting.send(Err(Failure::sent(fault.clone())));
        }
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().closed.is_some()
    }
}
