//! The two windows. Each is made when it is wanted and destroyed when it closes, to keep an idle app small.

use melra_server::host::Window;
use parking_lot::Mutex;
use tauri::{AppHandle, Manager, WebviewUrl, WebviewWindowBuilder};

/// Keeps two threads from both making a window.
static MAKING: Mutex<()> = Mutex::new(());

/// The label is what ties a window to its capability file.
const fn label(window: Window) -> &'static str {
    match window {
        Window::Console => "console",
        Window::Prompt => "prompt",
    }
}

/// Opens a window or brings it forward. It waits for the main thread, so it must not be called there.
pub fn show(app: &AppHandle, window: Window) {
    let _making = MAKING.lock();
    let _change = melra_computer::changing_windows();
    let page =
        |file: &str| WebviewWindowBuilder::new(app, label(window), WebviewUrl::App(file.into())).center();
    let shown = match (app.get_webview_window(label(window)), window) {
        (Some(open), _) => open.unminimize().and_then(|()| open.set_focus()),
        (None, Window::Console) => page("index.html")
            .title("MELRA")
            .inner_size(1100.0, 720.0)
            .min_inner_size(760.0, 480.0)
            .build()
            .map(drop),
        (None, Window::Prompt) => page("prompt.html")
            .title(melra_computer::PROMPT_TITLE)
            .inner_size(680.0, 660.0)
            .min_inner_size(520.0, 420.0)
            .always_on_top(true)
            .build()
            .map(drop),
    };
    if let Err(error) = shown {
        eprintln!("melra-desktop: cannot show the {}: {error}", label(window));
    }
}

/// Opens a window, and leaves one that is open as it is.
pub fn open(app: &AppHandle, window: Window) {
    if app.get_webview_window(label(window)).is_none() {
        show(app, window);
    }
}

/// Closes the prompt, and waits until its label is free for the next.
pub fn close_prompt(app: &AppHandle) {
    let _making = MAKING.lock();
    let Some(prompt) = app.get_webview_window(label(Window::Prompt)) else { return };
    let _change = melra_computer::changing_windows();
    let (sender, destroyed) = std::sync::mpsc::channel();
    prompt.on_window_event(move |event| {
        if matches!(event, tauri::WindowEvent::Destroyed) {
            _ = sender.send(());
        }
    });
    if prompt.destroy().is_ok() {
        _ = destroyed.recv_timeout(std::time::Duration::from_secs(2));
    }
}
