//! Tasks as agents see them: redacted.

use melra_core::redact::{Redactor, credentials};
use melra_protocol::{
    CONTRACT_VERSION, Fault, Output, output,
    receipt::Receipt,
    task::{Contract, Execution, Proof, Task},
};
use serde_json::json;

use crate::store::{Db, Payload, Stored, TaskRecord};

/// The task, with the result that its last receipt records.
pub(crate) fn task(db: Db<'_>, task: &TaskRecord) -> Stored<Task> {
    let receipt = task.state.receipts.last().map(|id| db.receipt(*id)).transpose()?;
    Ok(with_receipt(task, receipt.and_then(|found| found.trusted().ok()).as_ref()))
}

pub(crate) fn with_receipt(task: &TaskRecord, receipt: Option<&Receipt>) -> Task {
    let (state, request) = (&task.state, &task.plan.request);
    Task {
        id: state.id,
        request: Redactor::default().value(&json!(request)),
        status: state.status,
        policy_decision: state.decision.clone(),
        idempotency_key: request.idempotency_key.as_ref().map(ToString::to_string),
        attempt: request.idempotency_key.as_ref().map(|_| 1),
        approval: state.challenge.clone(),
        receipt_ids: state.receipts.clone(),
        created_at: state.created_at,
        updated_at: state.updated_at,
        attempts: (state.attempts > 0).then_some(state.attempts),
        result: receipt.map(|receipt| receipt.observed_effect.clone()).filter(|result| !result.is_empty()),
        error: state.fault.as_ref().map(brief),
        error_detail: state.fault.as_ref().map(|fault| credentials(&fault.message).into()),
        certificate_id: state.certificate,
        contract: None,
    }
}

pub(crate) fn brief(fault: &Fault) -> String {
    credentials(&fault.brief()).into()
}

/// The answer to a plan, which gives the caller its own request back whole.
pub(crate) fn planned(db: Db<'_>, record: &TaskRecord) -> Stored<Task> {
    let (view, request) = (task(db, record)?, &record.plan.request);
    let contract = Contract {
        contract_version: CONTRACT_VERSION.into(),
        task_id: view.id,
        identity: request.identity(),
        capability: request.operation.capability(),
        operation: request.operation.clone(),
        effect: view.policy_decision.effect,
        risk: view.policy_decision.risk,
        target: melra_core::memory::full_target(&request.operation, &record.plan.target),
        traits: view.policy_decision.traits.clone(),
        forbidden_effects: request.forbidden_effects.to_vec(),
        postconditions: request.required_evidence.to_vec(),
        budget: request.budget,
        idempotency_key: view.idempotency_key.clone(),
        policy: view.policy_decision.clone(),
        authorization: view.approval.clone(),
        metadata: output! {"goal": request.goal},
    };
    Ok(Task { request: json!(request), contract: Some(Box::new(contract)), ..view })
}

pub(crate) fn proof(db: Db<'_>, task: &TaskRecord) -> Stored<Proof> {
    let receipts =
        task.state.receipts.iter().map(|id| Ok(db.receipt(*id)?.trusted()?)).collect::<Stored<_>>()?;
    let certificate = task.state.certificate.map(|id| db.certificate(id)).transpose()?;
    Ok(Proof { receipts, certificate: certificate.map(|found| found.trusted()).transpose()? })
}

/// What is on record for a task, in the shape of an answer to execute.
pub(crate) fn recorded(db: Db<'_>, task: &TaskRecord) -> Stored<Execution> {
    let Proof { mut receipts, certificate } = proof(db, task)?;
    let (receipt, output) = (receipts.pop(), db.payload::<Output>(task, Payload::Output)?);
    let image = db.payload(task, Payload::Image)?;
    Ok(Execution {
        task: with_receipt(task, receipt.as_ref()),
        output,
        image,
        receipt,
        certificate,
        next: None,
    })
}
