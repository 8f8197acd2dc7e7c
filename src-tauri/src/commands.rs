//! What the windows can call. Each command only forwards; `capabilities/` says which window may call which.

use std::sync::Arc;

use melra_protocol::{
    Code, Fault, Id, Result, parse,
    question::{Answer, Question},
};
use melra_server::host::Host;
use serde_json::Value;
use tauri::{AppHandle, Manager, command, ipc::Invoke};

use crate::desktop::App;

pub fn handler() -> impl Fn(Invoke) -> bool {
    tauri::generate_handler![questions, approve, deny, deny_all, console]
}

/// The kernel blocks, so its calls are kept off the threads that serve the windows.
async fn forward<T: Send + 'static>(
    app: AppHandle,
    call: impl FnOnce(&Host) -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tauri::async_runtime::spawn_blocking(move || call(&app.state::<Arc<Host>>())).await;
    done.map_err(|error| Fault::new(Code::InternalError, error))?
}

#[command]
async fn questions(app: AppHandle) -> Result<Vec<Question>> {
    forward(app, |host| Ok(host.operator()?.queue())).await
}

#[command]
async fn approve(app: AppHandle, answer: Answer) -> Result<()> {
    forward(app, move |host| host.operator()?.approve(&answer)).await
}

#[command]
async fn deny(app: AppHandle, id: Id, note: Option<String>) -> Result<()> {
    forward(app, move |host| host.operator()?.deny(id, note.as_deref())).await
}

#[command]
async fn deny_all(app: AppHandle) -> Result<usize> {
    forward(app, |host| host.operator()?.deny_all()).await
}

#[command]
async fn console(app: AppHandle, call: Value) -> Result<Value> {
    forward(app.clone(), move |host| melra_server::console::answer(host, &App(app), parse::input(call)?))
        .await
}
