//! `init` and `setup`.

use std::{fs::File, io::Write};

use melra_protocol::{Code, Fault, Output, Result, output};

use super::doctor;
use crate::{
    args::ClientKind,
    context::{Context, Exit, own_program, print},
};

/// The defaults, spelled out where a person is likeliest to want to change them.
const POLICY: &str = r#"{
  "version": "1",
  "mutations": "confirm",
  "approvalChannel": "human",
  "extraCommands": [],
  "sandbox": { "readPaths": [], "writePaths": [] }
}
"#;

pub fn init(context: &Context, client: ClientKind) -> Result<Exit> {
    print(&initialise(context, client)?, Exit::Success)
}

pub fn setup(context: &Context, client: ClientKind) -> Result<Exit> {
    let mut result = initialise(context, client)?;
    let (report, exit) = doctor::examine(context);
    result.extend(report);
    print(&result, exit)
}

fn initialise(context: &Context, client: ClientKind) -> Result<Output> {
    let policy = context.settings.policy.clone().unwrap_or_else(|| context.home.policy_file());
    match File::create_new(&policy).and_then(|mut file| file.write_all(POLICY.as_bytes())) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
            return Err(Fault::new(
                Code::PolicyInvalid,
                format!("Cannot write {}: {error}", policy.display()),
            ));
        }
        _ => {}
    }
    let place = match client {
        ClientKind::Claude => "Merge `config` into the project's .mcp.json.",
        ClientKind::Cursor => "Merge `config` into the project's .cursor/mcp.json.",
        ClientKind::Vscode => r#"Put the entry under "servers" in .vscode/mcp.json, with "type": "stdio"."#,
        ClientKind::Codex => "Put the entry's fields under [mcp_servers.melra] in ~/.codex/config.toml.",
        ClientKind::Generic => "Merge `config` into your MCP client's configuration.",
    };
    let env = output! {
        "MELRA_WORKSPACE": context.settings.workspace.to_string_lossy(),
        "MELRA_HOME": context.home.path().to_string_lossy(),
        "MELRA_POLICY": policy.to_string_lossy(),
        "MELRA_TOOLS": "kernel,everyday",
    };
    Ok(output! {
        "initialized": true,
        "client": client,
        "policyPath": policy.to_string_lossy(),
        "config": {"mcpServers": {"melra": {"command": own_program()?.to_string_lossy(), "args": ["serve"], "env": env}}},
        "note": format!("{place} For a coding agent, MELRA_TOOLS=everyday is enough."),
    })
}
