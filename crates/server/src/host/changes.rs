//! Telling threads and streams that something may have changed.

use melra_kernel::Signal;
use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct Changes {
    pub threads: Signal,
    pub streams: watch::Sender<()>,
}

impl Changes {
    pub fn notify(&self) {
        self.threads.notify();
        self.streams.send_replace(());
    }
}
