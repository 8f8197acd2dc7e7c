use melra_protocol::{
    Id, Output, Result,
    bounded::{Int, List, PathText, Text},
    operation::{Arguments, Environment, Operation, Ports, TerminalAction, TerminalOperation, Timeout},
    request::{Predicate, Request},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reason, Scope, request, submit};

/// Characters of each stream that reach the agent.
const OUTPUT: i64 = 12_000;
const DEFAULT_TIMEOUT_MS: i64 = 120_000;
/// The task's budget outlasts the command's timeout, so that a timeout still returns what was printed.
const BUDGET_MARGIN_MS: i64 = 10_000;

#[derive(Deserialize, JsonSchema)]
struct Launch {
    /// The program alone
    command: Text<1, 512>,
    #[serde(default)]
    args: Arguments,
    cwd: Option<PathText>,
    env: Option<Environment>,
    network: Option<bool>,
    pty: Option<bool>,
    reason: Reason,
}

impl Launch {
    fn split(self, action: TerminalAction) -> (Reason, TerminalOperation) {
        let Self { command, args, cwd, env, network, pty, reason } = self;
        (reason, TerminalOperation { command: Some(command), args, cwd, env, network, pty, ..brief(action) })
    }
}

fn brief(action: TerminalAction) -> TerminalOperation {
    TerminalOperation { max_output_chars: Int::fitted(OUTPUT), ..TerminalOperation::new(action) }
}

fn expecting(evidence: Predicate, reason: Reason, operation: TerminalOperation) -> Request {
    Request { required_evidence: List::fitted([evidence]), ..request(reason, Operation::Terminal(operation)) }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Run {
    #[serde(flatten)]
    launch: Launch,
    /// Given on standard input
    input: Option<Text<0, 8192>>,
    /// 120000 by default
    timeout_ms: Option<Timeout>,
}

pub(super) fn run(scope: Scope<'_>, call: Run) -> Result<Output> {
    let (reason, operation) = call.launch.split(TerminalAction::Run);
    let timeout = call.timeout_ms.unwrap_or(Int::fitted(DEFAULT_TIMEOUT_MS));
    let operation = TerminalOperation { input: call.input, timeout_ms: Some(timeout), ..operation };
    let mut request = expecting(Predicate::ExitCode { value: Int::fitted(0) }, reason, operation);
    request.budget.max_duration_ms = Int::fitted(timeout.get() + BUDGET_MARGIN_MS);
    submit(scope, request)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Start {
    #[serde(flatten)]
    launch: Launch,
    /// Reachable on the person's localhost
    ports: Option<Ports>,
    #[serde(default)]
    interactive: bool,
}

pub(super) fn start(scope: Scope<'_>, call: Start) -> Result<Output> {
    let (reason, operation) = call.launch.split(TerminalAction::Start);
    let operation = TerminalOperation { ports: call.ports, interactive: call.interactive, ..operation };
    submit(scope, expecting(Predicate::is_true("started"), reason, operation))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct OfJob {
    job_id: Id,
}

pub(super) fn output(scope: Scope<'_>, call: OfJob) -> Result<Output> {
    submit(
        scope,
        request(
            None,
            Operation::Terminal(TerminalOperation {
                job_id: Some(call.job_id),
                ..brief(TerminalAction::Output)
            }),
        ),
    )
}

pub(super) fn stop(scope: Scope<'_>, call: OfJob) -> Result<Output> {
    submit(
        scope,
        expecting(
            Predicate::is_true("stopped"),
            None,
            TerminalOperation { job_id: Some(call.job_id), ..brief(TerminalAction::Stop) },
        ),
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Send {
    job_id: Id,
    input: Text<0, 8192>,
}

pub(super) fn send(scope: Scope<'_>, call: Send) -> Result<Output> {
    let operation = TerminalOperation {
        job_id: Some(call.job_id),
        input: Some(call.input),
        ..brief(TerminalAction::Send)
    };
    submit(scope, request(None, Operation::Terminal(operation)))
}
