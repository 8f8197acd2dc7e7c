//! Sleeping until something changes, with no polling.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use parking_lot::{Condvar, Mutex};

/// Wakes every waiter, for each to look at its own condition.
#[derive(Default)]
pub(crate) struct Signal {
    generation: Mutex<u64>,
    changed: Condvar,
}

impl Signal {
    pub fn notify(&self) {
        *self.generation.lock() += 1;
        self.changed.notify_all();
    }

    /// Sleeps until `ready` holds, or until the deadline. Returns whether it holds.
    pub fn wait(&self, deadline: Option<Instant>, ready: impl Fn() -> bool) -> bool {
        loop {
            let seen = *self.generation.lock();
            if ready() {
                return true;
            }
            let mut generation = self.generation.lock();
            match deadline {
                _ if *generation != seen => {}
                None => self.changed.wait(&mut generation),
                Some(deadline) if self.changed.wait_until(&mut generation, deadline).timed_out() => {
                    return false;
                }
                Some(_) => {}
            }
        }
    }
}

/// Whoever waits for the answer to one call. Nothing starts for a caller who has gone.
#[derive(Default)]
pub struct Caller {
    gone: AtomicBool,
    impatient: bool,
    sleeps_on: OnceLock<Arc<Signal>>,
}

impl Caller {
    /// A caller who wants a prompt opened, but will not wait for its answer.
    pub fn impatient() -> Self {
        Self { impatient: true, ..Self::default() }
    }

    pub fn hang_up(&self) {
        self.gone.store(true, Ordering::SeqCst);
        if let Some(signal) = self.sleeps_on.get() {
            signal.notify();
        }
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.gone.load(Ordering::SeqCst)
    }

    pub(crate) const fn is_impatient(&self) -> bool {
        self.impatient
    }

    /// Sleeps until `ready` holds, and returns whether it does and the caller is still there.
    pub(crate) fn wait(
        &self,
        signal: &Arc<Signal>,
        deadline: Option<Instant>,
        ready: impl Fn() -> bool,
    ) -> bool {
        self.sleeps_on.get_or_init(|| signal.clone());
        signal.wait(deadline, || self.is_gone() || ready()) && !self.is_gone()
    }
}
