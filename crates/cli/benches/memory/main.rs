//! Memory's benchmarks, through the MCP tools of the built `melra`. `docs/memory.md` explains them.

#![allow(clippy::unwrap_used, reason = "a benchmark that cannot go on has nothing to report")]

mod locomo;
#[path = "../../src/mcp_client.rs"]
mod mcp_client;
mod scale;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use mcp_client::McpClient;
use serde_json::{Value, json};
use tempfile::TempDir;

const MELRA: &str = env!("CARGO_BIN_EXE_melra");
const KEY: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

/// Tells the client which program to start.
mod context {
    pub fn own_program() -> melra_protocol::Result<std::path::PathBuf> {
        Ok(super::MELRA.into())
    }
}

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["scale"] => scale::run(),
        // Cargo starts a benchmark in its package's folder, and the path is from where Cargo was started.
        ["locomo", file] => locomo::run(&Path::new(&env::var_os("PWD").unwrap_or_default()).join(file)),
        _ => {
            eprintln!("usage: cargo bench --package melra --bench memory -- [scale | locomo FILE]");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

/// A home and a workspace of their own, under a policy that lets agents add memories.
struct Site {
    home: PathBuf,
    workspace: PathBuf,
    folder: TempDir,
}

impl Site {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [home, workspace] =
            ["home", "workspace"].map(|name| folder.path().canonicalize().unwrap().join(name));
        let policy = json!({"allowances": [{"id": "benchmark", "allow": {"type": "memory"}}]});
        fs::write(melra_kernel::Home::at(&home).unwrap().policy_file(), policy.to_string()).unwrap();
        fs::create_dir(&workspace).unwrap();
        Self { home, workspace, folder }
    }

    fn enter<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command
            .env_clear()
            .current_dir(&self.workspace)
            .env("HOME", self.folder.path())
            .env("MELRA_HOME", &self.home);
        command.envs([
            ("MELRA_PAYLOAD_KEY", KEY),
            ("MELRA_HEADLESS", "1"),
            ("MELRA_HTTP_PORT", "0"),
            ("MELRA_TOOLS", "kernel,everyday"),
        ])
    }

    fn client(&self) -> McpClient {
        McpClient::start("benchmark", |command| self.enter(command)).unwrap()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        _ = self.enter(&mut Command::new(MELRA)).arg("stop").output();
    }
}

/// The answer of a tool that must not refuse.
fn call(client: &mut McpClient, tool: &str, arguments: &Value) -> Value {
    client.call(tool, arguments).unwrap().unwrap()
}

/// The keys of the first 20 results.
fn recall(client: &mut McpClient, query: &str) -> Vec<String> {
    let answer = call(client, "recall", &json!({"query": query, "limit": 20}));
    let found = answer["result"]["memories"].as_array().unwrap_or_else(|| panic!("{answer}"));
    found.iter().map(|memory| memory["key"].as_str().unwrap().into()).collect()
}
