//! All that the console can ask, in the app and over HTTP.
//!
//! No call approves anything or returns a phrase. One that would widen authority opens the prompt.

mod machine;

use std::path::PathBuf;

use melra_clients::{App, Scope};
use melra_kernel::{Operator, Reader, backup::Unpacked};
use melra_protocol::{
    Code, Digest, Fault, Id, Result,
    activity::Filter,
    memory::MemoryFilter,
    parse,
    question::Question,
    secret::NewSecret,
    text::visible_json,
    upkeep::{Retention, Saving},
    work::State,
    workflow::{Control, NodeId},
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    environment,
    host::{Host, Window},
    json,
};

#[derive(Deserialize)]
#[serde(tag = "name", content = "args", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Call {
    // These only look, and are served over HTTP too.
    Status {},
    Activity {
        #[serde(default)]
        filter: Filter,
        before: Option<i64>,
        limit: u32,
    },
    Overview {
        #[serde(default)]
        filter: Filter,
    },
    TaskDetail {
        task_id: Id,
    },
    ExportTask {
        task_id: Id,
    },
    VerifyChain {},
    Attention {},
    Allowances {},
    Workflows {
        before: Option<i64>,
        limit: u32,
    },
    WorkflowDetail {
        run_id: Id,
    },

    // These work while the store does not open.
    RetryStart {},
    Quit {},
    Choose {
        kind: Dialog,
        suggested: Option<String>,
    },
    Restore {
        path: PathBuf,
        passphrase: String,
    },
    Health {},

    ShowPrompt {
        id: Option<Id>,
    },
    Deny {
        id: Id,
    },
    DenyAll {},
    SetPaused {
        paused: bool,
    },
    RequestUnhinged {},
    EndUnhinged {},
    CancelTask {
        task_id: Id,
    },
    UndoTask {
        task_id: Id,
    },
    ResolveTask {
        task_id: Id,
    },
    AllowTask {
        task_id: Id,
    },
    SaveExport {
        task_id: Id,
        path: PathBuf,
    },
    ControlWorkflow {
        run_id: Id,
        action: Steering,
    },
    AskAboutNode {
        run_id: Id,
        node_id: NodeId,
    },
    WorkBoard {
        before: Option<i64>,
        limit: u32,
    },
    /// With no goal, the items that have none.
    WorkItems {
        goal_id: Option<Id>,
        state: Option<State>,
        after: Option<i64>,
        limit: u32,
    },
    WorkDetail {
        work_id: Id,
    },
    RequestContract {
        work_id: Id,
    },
    ReviewWork {
        work_id: Id,
    },
    RetryWork {
        work_id: Id,
    },
    CancelWork {
        work_id: Id,
    },
    Access {},
    RevokeAllowance {
        id: String,
    },
    RevokeClient {
        id: String,
    },
    RevokeWorkspace {
        id: String,
    },
    AddWorkspace {
        path: PathBuf,
    },
    SetSecret(NewSecret),
    RemoveSecret {
        name: String,
    },
    Apps {
        project: Option<PathBuf>,
    },
    Connect {
        app: App,
        scope: Scope,
        project: Option<PathBuf>,
    },
    Disconnect {
        app: App,
        scope: Scope,
        project: Option<PathBuf>,
    },
    Demo {},
    Policy {
        path: Option<PathBuf>,
    },
    CheckPolicy {
        path: PathBuf,
        text: String,
    },
    SavePolicy {
        path: PathBuf,
        text: String,
        base: Digest,
    },
    TryPolicy {
        text: String,
        workspace: PathBuf,
        request: String,
    },
    Settings {},
    SetStartAtLogin {
        on: bool,
    },
    MemoryShelves {},
    Memories(MemoryFilter),
    DeleteMemory {
        shelf: i64,
        id: Id,
    },
    /// One shelf, or without one all.
    ExportMemory {
        shelf: Option<i64>,
        path: PathBuf,
    },
    ImportMemory {
        path: PathBuf,
    },
    SetRetention(Retention),
    OpenWebConsole {},
    Backup {
        path: PathBuf,
        passphrase: String,
    },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Steering {
    Run,
    Cancel,
    #[serde(untagged)]
    Control(Control),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialog {
    Folder,
    Open,
    Save,
}

/// What only the desktop app can do.
pub trait Desktop {
    fn retry_start(&self);
    fn choose(&self, kind: Dialog, suggested: Option<&str>) -> Option<PathBuf>;
    fn starts_at_login(&self) -> bool;
    fn set_start_at_login(&self, on: bool) -> Result<()>;
}

/// Answers the app's own console.
pub fn answer(host: &Host, desktop: &impl Desktop, call: Call) -> Result<Value> {
    match call {
        Call::Status {} => return json(host.status()),
        Call::Health {} => return machine::health(host),
        Call::Choose { kind, suggested } => return json(desktop.choose(kind, suggested.as_deref())),
        Call::RetryStart {} => desktop.retry_start(),
        Call::Quit {} => host.ask_to_stop(),
        Call::Restore { path, passphrase } => {
            host.restore(Unpacked::open(&host.home, &machine::absolute(path)?, &passphrase)?)?
        }
        call => return act(host, &host.operator()?, desktop, call),
    }
    Ok(Value::Null)
}

fn act(host: &Host, operator: &Operator, desktop: &impl Desktop, call: Call) -> Result<Value> {
    let ask = |question: Question| {
        operator.bring_forward(question.id);
        (host.show)(Window::Prompt);
        Value::Null
    };
    let saved = |saving| {
        if saving == Saving::Asking {
            (host.show)(Window::Prompt);
        }
        json(saving)
    };
    let settings_in = |typed| machine::folder(typed).map(|folder| environment::settings_in(folder, None));
    match call {
        Call::ShowPrompt { id } => operator.question(id).map(ask),
        Call::Deny { id } => json(operator.deny(id, None)?),
        Call::DenyAll {} => json(operator.deny_all()?),
        Call::SetPaused { paused } => json(operator.set_paused(paused)?),
        Call::RequestUnhinged {} => operator.request_unhinged().map(ask),
        Call::EndUnhinged {} => json(operator.end_unhinged()?),
        Call::CancelTask { task_id } => json(operator.cancel(task_id)?),
        Call::UndoTask { task_id } => json(operator.undo(task_id)?),
        Call::ResolveTask { task_id } => operator.request_outcome(task_id).map(ask),
        Call::AllowTask { task_id } => saved(operator.allow_task(task_id)?),
        Call::SaveExport { task_id, path } => {
            json(machine::save(path, &export(&operator.reader(), task_id)?)?)
        }
        Call::ControlWorkflow { run_id, action } => json(match action {
            Steering::Run => operator.drive(run_id)?,
            Steering::Cancel => operator.cancel_run(run_id)?,
            Steering::Control(control) => operator.control_run(run_id, control)?,
        }),
        Call::AskAboutNode { run_id, node_id } => operator.ask_about_node(run_id, &node_id).map(ask),
        Call::WorkBoard { before, limit } => json(operator.work_board(before, limit)?),
        Call::WorkItems { goal_id, state, after, limit } => {
            json(operator.work_items(goal_id, state, after, limit)?)
        }
        Call::WorkDetail { work_id } => json(operator.work_dossier(work_id)?),
        Call::RequestContract { work_id } => operator.request_contract(work_id).map(ask),
        Call::ReviewWork { work_id } => operator.request_review(work_id).map(ask),
        Call::RetryWork { work_id } => json(operator.retry_work(work_id)?),
        Call::CancelWork { work_id } => json(operator.cancel_work(work_id)?),
        Call::Access {} => json(operator.access()?),
        Call::RevokeAllowance { id } => json(operator.revoke(&id)?),
        Call::RevokeClient { id } => json(operator.revoke_client(&id)?),
        Call::RevokeWorkspace { id } => json(operator.revoke_workspace(&id)?),
        Call::AddWorkspace { path } => json(operator.propose_workspace(settings_in(path)?)?),
        Call::SetSecret(secret) => json(operator.set_secret(secret)?),
        Call::RemoveSecret { name } => json(operator.remove_secret(&name)?),
        Call::Apps { project } => json(machine::clients(host, project)?.survey()),
        Call::Connect { app, scope, project } => {
            json(machine::clients(host, project)?.connect(app, scope, false)?)
        }
        Call::Disconnect { app, scope, project } => {
            json(machine::clients(host, project)?.disconnect(app, scope, false)?)
        }
        Call::Demo {} => json(machine::demo(host)?),
        Call::Policy { path } => json(operator.policy_file(path.as_deref())?),
        Call::CheckPolicy { path, text } => json(operator.check_policy(&path, &text)?),
        Call::SavePolicy { path, text, base } => saved(operator.save_policy(&path, text, base)?),
        Call::TryPolicy { text, workspace, request } => {
            let invalid = |cause| Fault::new(Code::InvalidInput, format!("The request: {cause}"));
            json(operator.try_policy(
                &text,
                settings_in(workspace)?,
                parse::file(request.as_bytes()).map_err(invalid)?,
            )?)
        }
        Call::Settings {} => Ok(machine::settings(host, operator.retention()?, desktop.starts_at_login())),
        Call::SetStartAtLogin { on } => json(desktop.set_start_at_login(on)?),
        Call::MemoryShelves {} => json(operator.memory_shelves()?),
        Call::Memories(filter) => json(operator.memories(&filter)?),
        Call::DeleteMemory { shelf, id } => json(operator.delete_memory(shelf, id)?),
        Call::ExportMemory { shelf, path } => json(operator.export_memory(shelf, &machine::absolute(path)?)?),
        Call::ImportMemory { path } => json(operator.import_memory(&machine::absolute(path)?)?),
        Call::SetRetention(retention) => json(operator.set_retention(retention)?),
        Call::OpenWebConsole {} => json(machine::open_web_console(host)?),
        Call::Backup { path, passphrase } => json(operator.back_up(&machine::absolute(path)?, &passphrase)?),
        call => look(&operator.reader(), call),
    }
}

/// Answers a call that only looks, with what `reader` shows.
pub(crate) fn look(reader: &Reader, call: Call) -> Result<Value> {
    match call {
        Call::Activity { filter, before, limit } => json(reader.activity(&filter, before, limit)?),
        Call::Overview { filter } => json(reader.overview(&filter)?),
        Call::TaskDetail { task_id } => json(reader.detail(task_id)?),
        Call::ExportTask { task_id } => json(export(reader, task_id)?),
        Call::VerifyChain {} => json(reader.audit()?),
        Call::Attention {} => json(reader.attention()?),
        Call::Allowances {} => json(reader.allowances()?),
        Call::Workflows { before, limit } => json(reader.runs(before, limit)?),
        Call::WorkflowDetail { run_id } => json(reader.run_detail(run_id)?),
        _ => Err(Fault::new(Code::ConsoleReadOnly, "Over HTTP the console only shows the record")),
    }
}

fn export(reader: &Reader, task: Id) -> Result<String> {
    Ok(visible_json(&format!("{:#}\n", json(reader.record(task)?)?)))
}
