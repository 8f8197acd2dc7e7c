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
pub struct Signal {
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
        let mut seen = *self.generation.lock();
        while !ready() {
            if !self.wait_past(&mut seen, deadline) {
                return false;
            }
        }
        true
    }

    /// Sleeps until there is a change later than `seen`, which it updates, or until the deadline. Returns
    /// whether there was one.
    pub fn wait_past(&self, seen: &mut u64, deadline: Option<Instant>) -> bool {
        let mut generation = self.generation.lock();
        match deadline {
            Some(deadline) => _ = self.changed.wait_while_until(&mut generation, |now| now == seen, deadline),
            None => self.changed.wait_while(&mut generation, |now| now == seen),
        }
        std::mem::replace(seen, *generation) != *generation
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
