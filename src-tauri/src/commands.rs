//! What the windows can call. Each command only forwards; `capabilities/` says which window may call which.

use std::sync::Arc;

use melra_kernel::Operator;
use melra_protocol::{
    Code, Fault, Id, Result,
    allowance::Listed,
    console::{Audit, HostState, HostStatus, Row, RunDetail, RunRow, TaskDetail},
    question::{Answer, Question},
    workflow::{Control, NodeId},
};
use melra_server::host::{Host, Window};
use tauri::{AppHandle, Manager, State, command, ipc::Invoke};

use crate::{start::Opener, windows};

pub fn handler() -> impl Fn(Invoke) -> bool {
    tauri::generate_handler![
        questions,
        approve,
        deny,
        deny_all,
        status,
        retry_start,
        show_prompt,
        set_paused,
        request_unhinged,
        end_unhinged,
        quit,
        activity,
        task_detail,
        cancel_task,
        undo_task,
        resolve_task,
        verify_chain,
        allowances,
        revoke_allowance,
        workflows,
        workflow_detail,
        control_workflow,
        ask_about_node,
    ]
}

/// The kernel blocks, so its calls are kept off the threads that serve the windows.
async fn forward<T: Send + 'static>(
    app: AppHandle,
    call: impl FnOnce(Operator) -> Result<T> + Send + 'static,
) -> Result<T> {
    let operator = app.state::<Arc<Host>>().operator()?;
    let done = tauri::async_runtime::spawn_blocking(move || call(operator)).await;
    done.map_err(|error| Fault::new(Code::InternalError, error))?
}

/// Forwards a call that opens a question, and brings the prompt forward.
async fn ask(app: AppHandle, call: impl FnOnce(Operator) -> Result<Question> + Send + 'static) -> Result<()> {
    forward(app.clone(), move |operator| call(operator).map(|_| windows::show(&app, Window::Prompt))).await
}

#[command]
async fn questions(app: AppHandle) -> Result<Vec<Question>> {
    forward(app, |operator| Ok(operator.questions())).await
}

#[command]
async fn approve(app: AppHandle, answer: Answer) -> Result<()> {
    forward(app, move |operator| operator.approve(&answer)).await
}

#[command]
async fn deny(app: AppHandle, id: Id, note: Option<String>) -> Result<()> {
    forward(app, move |operator| operator.deny(id, note.as_deref())).await
}

#[command]
async fn deny_all(app: AppHandle) -> Result<usize> {
    forward(app, |operator| operator.deny_all()).await
}

#[command]
fn status(host: State<'_, Arc<Host>>) -> HostStatus {
    host.status()
}

#[command]
fn retry_start(app: AppHandle, host: State<'_, Arc<Host>>) {
    let status = host.status();
    if status.state == HostState::Failed && status.fault.is_some_and(|fault| fault.code != Code::HostRunning)
    {
        host.mark_opening();
        std::thread::spawn(move || app.state::<Opener>().open());
    }
}

#[command]
async fn show_prompt(app: AppHandle) -> Result<()> {
    ask(app, |operator| operator.question(None)).await
}

#[command]
async fn set_paused(app: AppHandle, paused: bool) -> Result<()> {
    forward(app, move |operator| operator.set_paused(paused)).await
}

#[command]
async fn request_unhinged(app: AppHandle) -> Result<()> {
    ask(app, |operator| operator.request_unhinged()).await
}

#[command]
async fn end_unhinged(app: AppHandle) -> Result<()> {
    forward(app, |operator| operator.end_unhinged()).await
}

#[command]
fn quit(host: State<'_, Arc<Host>>) {
    host.ask_to_stop();
}

#[command]
async fn activity(app: AppHandle, before: Option<i64>, limit: u32) -> Result<Vec<Row>> {
    forward(app, move |operator| operator.activity(before, limit)).await
}

#[command]
async fn task_detail(app: AppHandle, task_id: Id) -> Result<TaskDetail> {
    forward(app, move |operator| operator.detail(task_id)).await
}

#[command]
async fn cancel_task(app: AppHandle, task_id: Id) -> Result<()> {
    forward(app, move |operator| operator.cancel(task_id)).await
}

#[command]
async fn undo_task(app: AppHandle, task_id: Id) -> Result<Id> {
    forward(app, move |operator| operator.undo(task_id)).await
}

#[command]
async fn resolve_task(app: AppHandle, task_id: Id) -> Result<()> {
    ask(app, move |operator| operator.request_outcome(task_id)).await
}

#[command]
async fn verify_chain(app: AppHandle) -> Result<Audit> {
    forward(app, |operator| operator.audit()).await
}

#[command]
async fn allowances(app: AppHandle) -> Result<Vec<Listed>> {
    forward(app, |operator| operator.allowances()).await
}

#[command]
async fn revoke_allowance(app: AppHandle, id: String) -> Result<()> {
    forward(app, move |operator| operator.revoke(&id)).await
}

#[command]
async fn workflows(app: AppHandle, before: Option<i64>, limit: u32) -> Result<Vec<RunRow>> {
    forward(app, move |operator| operator.runs(before, limit)).await
}

#[command]
async fn workflow_detail(app: AppHandle, run_id: Id) -> Result<RunDetail> {
    forward(app, move |operator| operator.run_detail(run_id)).await
}

#[command]
async fn control_workflow(app: AppHandle, run_id: Id, action: String) -> Result<()> {
    let control = Control::ALL.iter().copied().find(|control| control.as_str() == action);
    let steer = move |operator: Operator| match (control, action.as_str()) {
        (Some(control), _) => operator.control_run(run_id, control),
        (None, "run") => operator.drive(run_id),
        (None, "cancel") => operator.cancel_run(run_id),
        (None, other) => Err(Fault::new(Code::InvalidInput, format!("There is no action `{other}`"))),
    };
    forward(app, steer).await.map(drop)
}

#[command]
async fn ask_about_node(app: AppHandle, run_id: Id, node_id: NodeId) -> Result<()> {
    ask(app, move |operator| operator.ask_about_node(run_id, &node_id)).await
}
