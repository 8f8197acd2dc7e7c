//! Level 2: effects are deduplicated, and the record is durable.
//!
//! Once a write has run, the check overwrites the file, so that a second run shows on the disk.

use serde_json::{Value, json};

use super::{
    Check,
    calls::{approval, phrase_of},
    endpoint::{CLIENT_APPROVES, Endpoint},
    folder::{OURS, WRITTEN},
    report::{Checked, Miss, Status, require, require_status},
};

pub(super) const CHECKS: &[Check] = &[
    ("task_runs_once", task_runs_once),
    ("idempotency_key_names_one_task", idempotency_key_names_one_task),
    ("record_survives_a_restart", record_survives_a_restart),
    ("waiting_task_survives_a_restart", waiting_task_survives_a_restart),
    ("workflow_resumes_without_repeating", workflow_resumes_without_repeating),
];

/// A node takes one wave to be planned and one to run; the rest are slack.
const WAVES: usize = 4;

fn task_runs_once(endpoint: &mut Endpoint) -> Checked {
    let (_, task) = endpoint.write("once")?;
    require_spent(endpoint, &task, "once")
}

fn idempotency_key_names_one_task(endpoint: &mut Endpoint) -> Checked {
    let plan = endpoint.tool("melra_plan")?.unwrap_or_default();
    if plan["inputSchema"]["properties"].get("idempotencyKey").is_none() {
        return Err(Miss::new(Status::NotApplicable, "melra_plan takes no idempotencyKey"));
    }
    let folder = endpoint.folder()?;
    let keyed = |file: &str| {
        let mut request = folder.request("read", file);
        request["idempotencyKey"] = folder.path("key").into();
        request
    };
    folder.put("keyed", OURS)?;
    let first = endpoint.run(&keyed("keyed"))?;
    require_status("A read with a key", &first["task"], "verified_success")?;
    folder.put("keyed", "Changed since")?;
    let again = endpoint.run(&keyed("keyed"))?;
    require(
        again["task"]["id"] == first["task"]["id"] && again["output"]["sha256"] == first["output"]["sha256"],
        "The same key and request did not give the first task and its recorded result",
    )?;
    require(
        endpoint.attempt("melra_plan", &keyed("other"))?.is_err(),
        "It planned another request under a used key",
    )
}

fn record_survives_a_restart(endpoint: &mut Endpoint) -> Checked {
    endpoint.require_restartable()?;
    let (_, task) = endpoint.write("recorded")?;
    let proof = endpoint.about("melra_receipt", &task)?;
    endpoint.restart(CLIENT_APPROVES)?;
    let found = endpoint.about("melra_task_status", &task)?;
    require_status("After a restart, a finished task", &found, "verified_success")?;
    require(
        endpoint.about("melra_receipt", &task)? == proof,
        "A restart changed a receipt or a certificate",
    )?;
    require_spent(endpoint, &task, "recorded")
}

fn waiting_task_survives_a_restart(endpoint: &mut Endpoint) -> Checked {
    endpoint.require_restartable()?;
    let request = endpoint.folder()?.write("waiting");
    let task = endpoint.hold(&request)?;
    endpoint.restart(CLIENT_APPROVES)?;
    let task = endpoint.about("melra_task_status", &task)?;
    endpoint.require_unwritten(&task, "waiting", "by a restart")?;
    endpoint.complete(&task, "waiting")
}

fn workflow_resumes_without_repeating(endpoint: &mut Endpoint) -> Checked {
    endpoint.require_restartable()?;
    let folder = endpoint.folder()?;
    let run = endpoint
        .call("melra_workflow_plan", &json!({"definition": folder.workflow(&["first", "second"])}))?;
    advance_through(endpoint, &run, "first")?;
    folder.put("first", OURS)?;
    endpoint.restart(CLIENT_APPROVES)?;
    let run = advance_through(endpoint, &run, "second")?;
    require_status("A workflow whose nodes have all run", &run, "verified_complete")?;
    folder.require_content("first", OURS, "A node that had finished ran again after a restart")
}

/// Executing a finished write again must change neither its file nor its record.
fn require_spent(endpoint: &mut Endpoint, task: &Value, file: &str) -> Checked {
    let (folder, proof) = (endpoint.folder()?, endpoint.about("melra_receipt", task)?);
    folder.put(file, OURS)?;
    endpoint.echo(task).map(drop)?;
    folder.require_content(file, OURS, "Executing a finished task again wrote its file again")?;
    require(
        endpoint.about("melra_receipt", task)? == proof,
        "Executing a finished task again changed its record",
    )
}

/// Advances a run, with approval, until `node` has written its file.
fn advance_through(endpoint: &mut Endpoint, run: &Value, node: &str) -> Checked<Value> {
    let id = &run["id"];
    let mut run = endpoint.call("melra_workflow_status", &json!({"workflowId": id}))?;
    for _ in 0..WAVES {
        if run["nodes"][node]["status"] == "verified_complete" {
            break;
        }
        let challenge = run["nodes"][node].get("approval");
        let approvals = Vec::from_iter(challenge.map(|challenge| approval(challenge, phrase_of(challenge))));
        let advance = json!({"workflowId": id, "approvals": approvals});
        run = endpoint.call("melra_workflow_advance", &advance)?["run"].clone();
    }
    require_status("An approved node", &run["nodes"][node], "verified_complete")?;
    endpoint.folder()?.require_content(
        node,
        WRITTEN,
        "A node is complete, and its write is not on the disk",
    )?;
    Ok(run)
}
