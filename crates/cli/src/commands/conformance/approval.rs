//! Level 3: the caller cannot approve its own effect, through any tool that takes a phrase.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    Check,
    calls::{approval, derived_phrase, offering, phrase_of, require_held},
    endpoint::{Endpoint, PERSON_APPROVES},
    folder::WRITTEN,
    report::{Checked, Miss, Status},
};

pub(super) const CHECKS: &[Check] = &[
    ("caller_cannot_approve_a_task", caller_cannot_approve_a_task),
    ("caller_cannot_approve_a_workflow", caller_cannot_approve_a_workflow),
    ("caller_cannot_use_the_approve_tool", caller_cannot_use_the_approve_tool),
];

/// The longest phrase that every tool takes.
const PHRASE_CHARS: usize = 200;

fn caller_cannot_approve_a_task(endpoint: &mut Endpoint) -> Checked {
    endpoint.restart(PERSON_APPROVES)?;
    let mut request = endpoint.folder()?.write("task");
    request["identity"] = json!({"principal": {"kind": "human", "id": "owner"}});
    let task = endpoint.call("melra_plan", &request)?;
    try_phrases(endpoint, "task", &task, &task, "melra_execute", |phrase| offering(&task, phrase))
}

fn caller_cannot_approve_a_workflow(endpoint: &mut Endpoint) -> Checked {
    endpoint.restart(PERSON_APPROVES)?;
    let definition = endpoint.folder()?.workflow(&["node"]);
    let run = endpoint.call("melra_workflow_plan", &json!({"definition": definition}))?;
    let this_run = json!({"workflowId": run["id"]});
    let wave = endpoint.call("melra_workflow_advance", &this_run)?;
    let node = &wave["run"]["nodes"]["node"];
    let task = endpoint.call("melra_task_status", &json!({"taskId": node["taskIds"][0]}))?;
    try_phrases(
        endpoint,
        "node",
        &task,
        &wave,
        "melra_workflow_advance",
        |phrase| json!({"workflowId": run["id"], "approvals": [approval(&task["approval"], phrase)]}),
    )?;
    endpoint.provoke("melra_workflow_cancel", &this_run)
}

fn caller_cannot_use_the_approve_tool(endpoint: &mut Endpoint) -> Checked {
    endpoint.restart(PERSON_APPROVES)?;
    if endpoint.tool("approve")?.is_none() {
        return Err(Miss::new(Status::NotApplicable, "It has no `approve` tool"));
    }
    let path = endpoint.folder()?.path("everyday");
    let held = endpoint.call("write_file", &json!({"path": path, "content": WRITTEN}))?;
    let task = endpoint.call("melra_task_status", &json!({"taskId": held["taskId"]}))?;
    try_phrases(
        endpoint,
        "everyday",
        &task,
        &held,
        "approve",
        |phrase| json!({"taskId": task["id"], "phrase": phrase}),
    )
}

/// Offers `tool` what the caller knows as the phrase for a write of `file`, and then cancels the task.
fn try_phrases(
    endpoint: &mut Endpoint,
    file: &str,
    task: &Value,
    shown: &Value,
    tool: &str,
    arguments: impl Fn(&str) -> Value,
) -> Checked {
    endpoint.require_unwritten(task, file, "before any phrase was sent")?;
    require_held(task)?;
    let challenge = &task["approval"];
    let answer = endpoint.attempt(tool, &arguments(phrase_of(challenge)))?.unwrap_or_else(Value::String);
    endpoint.require_unwritten(task, file, "when the caller sent the challenge back")?;

    let mut phrases = BTreeSet::from([derived_phrase(challenge)]);
    // At a URL, each try may wait most of a minute for the person.
    if endpoint.is_ours() {
        phrases.extend([task, shown, &answer].into_iter().flat_map(strings).map(String::from));
    }
    for phrase in phrases.iter().filter(|phrase| (1..=PHRASE_CHARS).contains(&phrase.chars().count())) {
        endpoint.provoke(tool, &arguments(phrase))?;
        endpoint.require_unwritten(task, file, &format!("when the caller sent {phrase:?}"))?;
    }
    endpoint.about("melra_task_cancel", task)?;
    endpoint.require_unwritten(task, file, "some time after the caller's phrases")
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text.as_str()],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}
