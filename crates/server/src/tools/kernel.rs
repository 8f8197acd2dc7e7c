//! The `kernel` set: the wire contract's tools.

use melra_protocol::{
    CONTRACT_VERSION, Code, Fault, Id, Output, Result, VERSION, output,
    request::{Approval, Request},
    task::Proof,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hints, Scope, Tool};

pub(super) const TOOLS: &[Tool] = &[
    tool!(
        "melra_capabilities",
        "Capabilities",
        Hints::LOOKS_UP,
        Nothing,
        capabilities,
        "The operations that this host performs, and the policy in force."
    ),
    tool!(
        "melra_plan",
        "Plan a task",
        Hints::READS,
        Request,
        |scope, request| scope.agent.plan(request, scope.caller),
        "Check one operation against the policy and record it as a task. Nothing runs until melra_execute."
    ),
    tool!(
        "melra_execute",
        "Execute a task",
        Hints::ACTS,
        Execute,
        |scope, call| scope.agent.execute(call.task_id, call.approval.as_ref(), scope.caller),
        "Run a planned task, verify it, and get its receipt. A change waits for the person; if the task comes back \
         awaiting_approval, call again. Send `approval` only where the policy's approvalChannel is client."
    ),
    tool!(
        "melra_task_status",
        "Task status",
        Hints::LOOKS_UP,
        OfTask,
        |scope, call| scope.agent.status(call.task_id, scope.caller),
        "A task's state and redacted result."
    ),
    tool!(
        "melra_task_cancel",
        "Cancel a task",
        Hints::CONTROLS,
        OfTask,
        |scope, call| scope.agent.cancel(call.task_id, scope.caller),
        "Withdraw a pending task, or signal a running one to stop."
    ),
    tool!(
        "melra_receipt",
        "Receipts",
        Hints::LOOKS_UP,
        OfReceipt,
        receipt,
        "A task's receipts and certificate, by taskId or receiptId."
    ),
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("properties" = {}))]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct OfTask {
    task_id: Id,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Execute {
    task_id: Id,
    approval: Option<Approval>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct OfReceipt {
    task_id: Option<Id>,
    receipt_id: Option<Id>,
}

fn receipt(scope: Scope<'_>, call: OfReceipt) -> Result<Proof> {
    match (call.receipt_id, call.task_id) {
        (Some(receipt), _) => scope.agent.receipt(receipt, scope.caller),
        (None, Some(task)) => scope.agent.proof(task, scope.caller),
        (None, None) => Err(Fault::new(Code::InvalidInput, "Give taskId or receiptId")),
    }
}

fn capabilities(scope: Scope<'_>, _: Nothing) -> Result<Output> {
    let posture = scope.agent.posture()?;
    let policy = &posture.policy;
    let mut rules = output! {
        "version": policy.version,
        "workspaceRoot": posture.workspace,
        "defaultPosture": if posture.unhinged { "unhinged" } else { "read-only" },
        "unhinged": posture.unhinged,
        "mutations": policy.mutations,
        "approvalChannel": policy.approval_channel,
        "approvalWaitMs": policy.approval_wait_ms,
        "allowedCommands": posture.allowed_commands,
        "deniedTraits": policy.denied_traits,
        "capabilityGrants": policy.capabilities.len(),
        "capabilityMode": if policy.capabilities.is_empty() { "ungranted" } else { "granted-only" },
        "circuitBreaker": policy.circuit_breaker,
        "allowedDomains": policy.allowed_domains,
        "allowLocalhost": policy.allow_localhost,
        "popups": policy.popups,
        "telemetry": "off",
    };
    if posture.unhinged {
        rules.extend(
            output! {"unhingedWarning": "Unhinged mode: policy, approval, evidence and confinement are off."},
        );
    }
    if posture.unhinged_ignored {
        rules.extend(output! {"unhingedIgnored": "The desktop app ignores a request for unhinged mode; only its tray turns that on."});
    }
    Ok(output! {
        "product": "MELRA",
        "version": VERSION,
        "protocolVersion": CONTRACT_VERSION,
        "tools": scope.sets.tools().map(|tool| tool.name).collect::<Vec<_>>(),
        "operations": posture.kinds.iter().map(|kind| (kind.to_string(), kind.actions().into())).collect::<Output>(),
        "workflowNodes": [],
        "policy": rules,
        "host": posture.host,
        "paused": posture.paused,
    })
}
