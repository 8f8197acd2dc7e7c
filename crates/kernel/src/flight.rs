//! Which tasks and runs a thread is working on right now.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use melra_protocol::Id;
use parking_lot::Mutex;

use crate::kernel::Kernel;

#[derive(Default)]
pub(crate) struct Flights(Mutex<HashMap<Id, Arc<AtomicBool>>>);

/// The sole right to move one task or run forward. It lives in memory, so none outlives a crash.
pub(crate) struct Flight<'k> {
    kernel: &'k Kernel,
    id: Id,
    pub cancelled: Arc<AtomicBool>,
}

impl<'k> Flight<'k> {
    pub fn claim(kernel: &'k Kernel, id: Id) -> Option<Self> {
        match kernel.flights.0.lock().entry(id) {
            Entry::Occupied(_) => None,
            Entry::Vacant(free) => Some(Self { kernel, id, cancelled: free.insert(Arc::default()).clone() }),
        }
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        self.kernel.flights.0.lock().remove(&self.id);
        self.kernel.changed();
    }
}

impl Flights {
    pub fn contains(&self, id: Id) -> bool {
        self.0.lock().contains_key(&id)
    }

    pub fn count(&self) -> usize {
        self.0.lock().len()
    }

    pub fn cancel(&self, id: Id) {
        if let Some(cancelled) = self.0.lock().get(&id) {
            cancelled.store(true, Ordering::SeqCst);
        }
    }

    pub fn cancel_all(&self) {
        self.0.lock().values().for_each(|cancelled| cancelled.store(true, Ordering::SeqCst));
    }
}
