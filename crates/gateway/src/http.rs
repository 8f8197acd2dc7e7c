//! A server at a URL: Streamable HTTP, behind the destination check. Each message has a thread.

use std::{
    io::{BufRead, BufReader, Read},
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use melra_protocol::{Result, limits};
use parking_lot::Mutex;
use serde_json::Value;
use ureq::{Agent, RequestBuilder};

use crate::{
    inbox::{Failure, Inbox},
    peer::{INITIALIZED, Transport},
};

const SESSION: &str = "mcp-session-id";

pub(crate) struct Http(Arc<Endpoint>);

struct Endpoint {
    agent: Agent,
    url: String,
    /// No request outlasts this, whether or not anyone still waits for it.
    timeout: Duration,
    credential: Option<(String, String)>,
    inbox: Arc<Inbox>,
    session: Mutex<Option<String>>,
    revision: OnceLock<&'static str>,
}

impl Http {
    pub fn new(
        agent: Agent,
        url: &str,
        timeout: Duration,
        inbox: Arc<Inbox>,
        credential: Option<(String, String)>,
    ) -> Self {
        let (session, revision) = Default::default();
        Self(Arc::new(Endpoint { agent, url: url.into(), timeout, credential, inbox, session, revision }))
    }
}

impl Transport for Http {
    fn send(&self, message: Value) -> Result<()> {
        // No request may overtake the end of the handshake.
        if message["method"] == INITIALIZED {
            return self.0.post(&message, None).map_err(|failure| failure.fault);
        }
        let (endpoint, id) = (self.0.clone(), message["id"].as_u64());
        let exchange = move || {
            let failure = endpoint.post(&message, id).err();
            if let Some(id) = id {
                let unanswered =
                    || Failure::sent(endpoint.inbox.fault("ended its response without an answer"));
                endpoint.inbox.settle(id, Err(failure.unwrap_or_else(unanswered)));
            }
        };
        let spawned = thread::Builder::new().spawn(exchange);
        spawned.map(drop).map_err(|error| self.0.inbox.fault(format!("cannot be called now: {error}")))
    }

    fn agree_on(&self, revision: &'static str) {
        self.0.revision.get_or_init(|| revision);
    }

    fn close(&self) {
        let request = self.0.headed(self.0.agent.delete(&self.0.url));
        if self.0.session.lock().take().is_some() {
            thread::spawn(move || request.call().map(drop));
        }
    }
}

impl Endpoint {
    /// The agent follows no redirect, so the credential goes to no other place.
    fn headed<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        let request = request.config().timeout_global(Some(self.timeout)).build();
        let session = self.session.lock().clone();
        let headers = [
            self.credential.as_ref().map(|(name, value)| (name.as_str(), value.as_str())),
            session.as_deref().map(|id| (SESSION, id)),
            self.revision.get().map(|revision| ("mcp-protocol-version", *revision)),
        ];
        headers.into_iter().flatten().fold(request, |request, (name, value)| request.header(name, value))
    }

    /// Sends a message. For a request, which has an `id`, it reads on until that is answered.
    fn post(&self, message: &Value, id: Option<u64>) -> Result<(), Failure> {
        let inbox = &self.inbox;
        let request =
            self.headed(self.agent.post(&self.url)).header("accept", "application/json, text/event-stream");
        let response =
            request.content_type("application/json").send(message.to_string()).map_err(|error| {
                Failure::sent(inbox.fault(format!("was not reached, or did not answer: {error}")))
            })?;
        let status = response.status();
        if !status.is_success() {
            let fault = inbox.fault(format!("answered with HTTP status {}", status.as_u16()));
            // Servers say that a session is over with either.
            if matches!(status.as_u16(), 400 | 404) && self.session.lock().take().is_some() {
                inbox.close(fault.clone());
            }
            // A redirect or a server's error can follow work that was done.
            return Err(Failure { fault, sent: !status.is_client_error() });
        }
        if message["method"] == "initialize" {
            *self.session.lock() =
                response.headers().get(SESSION).and_then(|id| id.to_str().ok()).map(String::from);
        }
        let Some(id) = id else { return Ok(()) };
        let streams = response.body().mime_type() == Some("text/event-stream");
        let mut body = BufReader::new(response.into_body().into_reader());
        while inbox.awaits(id)
            && let Some(received) = if streams { next_event(&mut body) } else { rest(&mut body) }
        {
            if let Some(answer) = inbox.receive(&received).map_err(Failure::sent)? {
                _ = self.post(&answer, None);
            }
        }
        Ok(())
    }
}

/// One byte more than a message may have, so that the inbox can tell.
fn bounded<R: BufRead>(body: &mut R) -> impl BufRead {
    body.take(limits::MCP_MESSAGE_BYTES as u64 + 1)
}

fn rest(body: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    bounded(body).read_to_end(&mut bytes).ok().filter(|read| *read > 0).map(|_| bytes)
}

/// The data of the next server-sent event, or an overlong line as it stands.
fn next_event(body: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut data = Vec::new();
    while data.len() <= limits::MCP_MESSAGE_BYTES {
        let mut line = Vec::new();
        if bounded(body).read_until(b'\n', &mut line).ok().filter(|read| *read > 0)?
            > limits::MCP_MESSAGE_BYTES
        {
            return Some(line);
        }
        if line.trim_ascii().is_empty() {
            break;
        }
        data.extend_from_slice(line.strip_prefix(b"data:").unwrap_or_default());
    }
    Some(data)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_its_data_lines_and_one_that_is_cut_off_is_none() {
        let mut stream = &b": ping\n\nid: 1\r\ndata: [1,\r\ndata:2]\r\n\r\ndata: [3]\n"[..];
        assert_eq!(next_event(&mut stream).unwrap(), b"");
        assert_eq!(next_event(&mut stream).unwrap(), b" [1,\r\n2]\r\n");
        assert_eq!(next_event(&mut stream), None);
    }
}
