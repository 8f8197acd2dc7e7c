//! MCP's Streamable HTTP transport, as a client.

use std::{
    io::{self, BufRead, BufReader, Read},
    time::Duration,
};

use melra_protocol::limits;
use serde_json::Value;
use ureq::{Agent, RequestBuilder};

use crate::mcp_client::{Transport, answers};

const SESSION: &str = "mcp-session-id";

pub(super) struct Http {
    agent: Agent,
    url: String,
    headers: Vec<(&'static str, String)>,
}

impl Http {
    pub fn new(url: &str, token: Option<&str>, patience: Duration) -> Self {
        // The token goes to the address that the person gave, and to no proxy or other address.
        let config = Agent::config_builder().proxy(None).max_redirects(0).timeout_global(Some(patience));
        let mut headers = vec![("accept", "application/json, text/event-stream".to_owned())];
        headers.extend(token.map(|token| ("authorization", format!("Bearer {token}"))));
        Self { agent: config.build().new_agent(), url: url.into(), headers }
    }

    fn with_headers<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value.as_str()))
    }
}

impl Transport for Http {
    fn exchange(&mut self, message: &Value) -> io::Result<Value> {
        let request = self.with_headers(self.agent.post(self.url.as_str())).content_type("application/json");
        let (head, body) = request.send(message.to_string()).map_err(io::Error::other)?.into_parts();
        if message.get("id").is_none() {
            return Ok(Value::Null);
        }
        let streamed = body.mime_type() == Some("text/event-stream");
        let body = BufReader::new(body.into_reader().take(limits::MESSAGE_BYTES as u64));
        let reply: Value = if streamed { reply_in(body, message)? } else { serde_json::from_reader(body)? };
        if message["method"] == "initialize" {
            let session = head.headers.get(SESSION).and_then(|id| id.to_str().ok());
            let revision = reply["result"]["protocolVersion"].as_str();
            self.headers.extend(session.map(|id| (SESSION, id.to_owned())));
            self.headers.extend(revision.map(|revision| ("mcp-protocol-version", revision.to_owned())));
        }
        Ok(reply)
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        if self.headers.iter().any(|(name, _)| *name == SESSION) {
            // A server need not let its clients end their sessions.
            _ = self.with_headers(self.agent.delete(self.url.as_str())).call();
        }
    }
}

/// The server-sent event that answers `request`.
fn reply_in(events: impl BufRead, request: &Value) -> io::Result<Value> {
    let mut data = String::new();
    for line in events.lines() {
        let line = line?;
        data.push_str(line.strip_prefix("data:").unwrap_or_default());
        if line.is_empty()
            && let Ok(reply) = serde_json::from_str::<Value>(&std::mem::take(&mut data))
            && answers(&reply, request)
        {
            return Ok(reply);
        }
    }
    Err(io::Error::other("its stream ended"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reply_is_found_among_other_events_and_across_lines() {
        let stream = concat!(
            "id: 0\ndata:\n\n: keep-alive\n\n",
            "data: {\"id\": 7, \"method\": \"ping\"}\n\n",
            "event: message\r\ndata: {\"id\": 7,\r\ndata: \"result\": {}}\r\n\r\n",
        );
        let reply = |id: u8| reply_in(stream.as_bytes(), &json!({"id": id})).ok();
        assert_eq!(reply(7), Some(json!({"id": 7, "result": {}})));
        assert_eq!(reply(8), None);
    }
}
