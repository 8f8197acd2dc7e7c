//! Declares the app's commands, so that a window may call only those that its capability lists.

const COMMANDS: &[&str] = &[
    "questions",
    "approve",
    "deny",
    "deny_all",
    "status",
    "retry_start",
    "show_prompt",
    "set_paused",
    "request_unhinged",
    "end_unhinged",
    "quit",
    "activity",
    "task_detail",
    "cancel_task",
    "undo_task",
    "resolve_task",
    "verify_chain",
    "allowances",
    "revoke_allowance",
    "workflows",
    "workflow_detail",
    "control_workflow",
    "ask_about_node",
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=src-tauri/capabilities");
    println!("cargo:rerun-if-changed=ui");
    let attributes = tauri_build::Attributes::new()
        .capabilities_path_pattern("src-tauri/capabilities/*.json")
        .app_manifest(tauri_build::AppManifest::new().commands(COMMANDS));
    Ok(tauri_build::try_build(attributes)?)
}
