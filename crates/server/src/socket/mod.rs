//! The socket between a host and its clients: one JSON frame a line.
//!
//! Both ends are MELRA's own programs, and must be the same version. It is not a public interface.

pub(crate) mod endpoint;
mod link;
mod work;

use std::path::PathBuf;

pub use link::Link;
use melra_protocol::{
    Id, Result, operation::Kind, question::Answer, secret::NewSecret, settings::Settings, workflow::NodeId,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use work::WorkCall;

use crate::{http::Offer, tools::ToolSets};

/// What a connection is for. It is fixed by the first frame.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Role {
    Agent {
        settings: Box<Settings>,
        tools: ToolSets,
    },
    /// Said by a jail's launcher, for a connection that it carries out of the jail.
    Jailed {
        program: String,
        settings: Box<Settings>,
        tools: ToolSets,
    },
    Person,
}

#[derive(Serialize, Deserialize)]
pub enum Frame {
    Hello {
        version: String,
        role: Role,
    },
    Call {
        id: u64,
        call: Call,
    },
    /// The caller no longer waits for this call.
    HangUp {
        id: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub id: u64,
    pub result: Result<Value>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Call {
    /// `client` is the name that the agent's program gives itself.
    Agent {
        client: String,
        call: AgentCall,
    },
    Person(PersonCall),
    /// Serves HTTP for as long as this connection lasts.
    Listen(Box<Offer>),
    /// These work across versions, and whether or not the store is open.
    Host(HostCall),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum AgentCall {
    Tool {
        name: String,
        arguments: Value,
    },
    Forecast(Value),
    Readiness(Kind),
    /// The tools of the policy's MCP servers; with `wait`, waiting for slow servers and for the person.
    GatewayTools {
        wait: bool,
    },
    /// Plans and executes a request; with `wait`, waiting for the person as the policy says.
    Submit {
        request: Value,
        wait: bool,
    },
    Join(Id),
    /// A call on the workspace's ledger; with `wait`, waiting for the person as the policy says.
    Work {
        call: Box<WorkCall>,
        wait: bool,
    },
    /// Advances a run with nothing to send; with `wait`, waiting for the person as the policy says.
    Advance {
        run: Id,
        wait: bool,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum PersonCall {
    Question(Option<Id>),
    AskOutcome(Id),
    AskAboutNode {
        run: Id,
        node: NodeId,
    },
    AwaitAnswer(Id),
    Approve(Answer),
    Deny {
        id: Id,
        note: Option<String>,
    },
    DenyAll,
    Inspect(Id),
    Detail(Id),
    RunDetail(Id),
    UndoRequest(Id),
    /// Those of the policy that these settings lead to are listed too.
    Allowances(Box<Settings>),
    Revoke(String),
    Access,
    RevokeClient(String),
    SetSecret(NewSecret),
    RemoveSecret(String),
    BackUp {
        path: PathBuf,
        passphrase: String,
    },
    Audit,
    JournalHead,
    Journal {
        after: i64,
        through: i64,
    },
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum HostCall {
    Status,
    Stop,
    /// Asks a headless host to stop once nothing runs, so that the desktop app can take over.
    HandOver,
    ShowConsole,
}

impl From<PersonCall> for Call {
    fn from(call: PersonCall) -> Self {
        Self::Person(call)
    }
}

impl From<HostCall> for Call {
    fn from(call: HostCall) -> Self {
        Self::Host(call)
    }
}
