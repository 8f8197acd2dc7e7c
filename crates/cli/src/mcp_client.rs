//! A small MCP client that starts the real shim, for `doctor` and `demo`.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use melra_protocol::{CONTRACT_VERSION, Code, Fault, Result, VERSION};
use serde_json::{Value, json};

use crate::context::own_program;

pub struct McpClient {
    shim: Child,
    replies: Option<BufReader<ChildStdout>>,
    calls: u64,
}

impl McpClient {
    /// Starts `melra serve`, as `configure` adjusts it, and shakes hands.
    pub fn start(name: &str, configure: impl FnOnce(&mut Command) -> &mut Command) -> Result<Self> {
        let mut command = Command::new(own_program()?);
        configure(command.arg("serve")).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut shim = command.spawn().map_err(broken)?;
        let mut client = Self { replies: shim.stdout.take().map(BufReader::new), shim, calls: 0 };
        let hello = json!({"protocolVersion": CONTRACT_VERSION, "capabilities": {}, "clientInfo": {"name": name, "version": VERSION}});
        client.request("initialize", &hello)?;
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(client)
    }

    pub fn request(&mut self, method: &str, params: &Value) -> Result<Value> {
        self.calls += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params}))?;
        let lines = self.replies.iter_mut().flat_map(|replies| replies.lines().map_while(Result::ok));
        let mut messages = lines.flat_map(|line| serde_json::from_str::<Value>(&line));
        let mut reply =
            messages.find(|message| message["id"] == self.calls).ok_or_else(|| broken("it ended"))?;
        reply.get_mut("result").map(Value::take).ok_or_else(|| broken(&reply["error"]["message"]))
    }

    /// A tool's result; or, as the inner error, the text of its refusal.
    pub fn call(&mut self, tool: &str, arguments: &Value) -> Result<Result<Value, String>> {
        let result = self.request("tools/call", &json!({"name": tool, "arguments": arguments}))?;
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        if result["isError"] == true {
            Ok(Err(text.into()))
        } else {
            serde_json::from_str(text).map(Ok).map_err(broken)
        }
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        self.shim
            .stdin
            .iter_mut()
            .try_for_each(|input| input.write_all(format!("{message}\n").as_bytes()))
            .map_err(broken)
    }
}

impl Drop for McpClient {
    fn drop(&mut self) {
        // Waiting closes its input, at which it exits.
        _ = self.shim.wait();
    }
}

fn broken(cause: impl std::fmt::Display) -> Fault {
    Fault::new(Code::HostUnavailable, format!("`melra serve` did not answer as an MCP server: {cause}"))
}
