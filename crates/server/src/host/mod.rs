//! The one process that owns a home's store, and serves everything else over the socket.

mod calls;
mod connection;

use std::{
    collections::HashMap,
    net::Shutdown,
    os::unix::net::UnixStream,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use melra_kernel::{Config, Home, HomeLock, Key, Operator, adapter::Adapters};
use melra_protocol::{
    Code, Fault, Result, Time, VERSION,
    console::{HostKind, HostState, HostStatus},
    limits,
    settings::Settings,
};
use parking_lot::{Condvar, Mutex};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};

use crate::{environment, socket::endpoint};

/// A message, with room for the frame around it.
pub(crate) const FRAME_BYTES: usize = limits::MESSAGE_BYTES + (64 << 10);
/// The subject of a `host_stopping` that another host will follow, so that the call may simply be repeated.
pub(crate) const SUCCEEDED: &str = "replaced";
/// How long a call waits for the store to open.
const OPENING: Duration = Duration::from_secs(10);

/// What the socket can ask of a desktop app.
#[derive(Debug, Clone, Copy)]
pub enum Window {
    Console,
    Prompt,
}

/// Something that the thread which runs the host should look at.
#[derive(Default)]
pub struct Changes {
    generation: Mutex<u64>,
    changed: Condvar,
}

impl Changes {
    pub fn notify(&self) {
        *self.generation.lock() += 1;
        self.changed.notify_all();
    }

    /// Sleeps until there is a change later than `seen`, or until `deadline`, and updates `seen`.
    pub fn wait(&self, seen: &mut u64, deadline: Option<Instant>) {
        let mut generation = self.generation.lock();
        match deadline {
            Some(deadline) => _ = self.changed.wait_while_until(&mut generation, |now| now == seen, deadline),
            None => self.changed.wait_while(&mut generation, |now| now == seen),
        }
        *seen = *generation;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Leaving {
    No,
    OnceDrained,
    Now,
}

struct State {
    /// Absent while the store is being opened.
    opened: Option<Result<Operator>>,
    lock: Option<Arc<HomeLock>>,
    leaving: Leaving,
    connections: HashMap<u64, UnixStream>,
    /// Calls that have yet to be answered.
    calls: usize,
}

pub struct Host {
    home: Home,
    kind: HostKind,
    state: Mutex<State>,
    pub changes: Arc<Changes>,
    show: Box<dyn Fn(Window) + Send + Sync>,
}

impl Host {
    /// A host that is not yet serving. SIGINT and SIGTERM ask it to stop.
    pub fn new(home: Home, kind: HostKind, show: impl Fn(Window) + Send + Sync + 'static) -> Arc<Self> {
        let state =
            State { opened: None, lock: None, leaving: Leaving::No, connections: HashMap::new(), calls: 0 };
        let host = Arc::new(Self {
            home,
            kind,
            state: Mutex::new(state),
            changes: Arc::default(),
            show: Box::new(show),
        });
        // With SIGXFSZ caught, a file-size limit is an error to report rather than the host's death.
        if let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGXFSZ]) {
            let host = host.clone();
            thread::spawn(move || {
                signals.forever().filter(|signal| *signal != SIGXFSZ).for_each(|_| host.ask_to_stop())
            });
        }
        host
    }

    /// Takes the home's lock, unless another host has it, and says whether this host now does.
    pub fn acquire(&self) -> Result<bool> {
        let mut state = self.state.lock();
        if state.lock.is_none() {
            state.lock = self.home.lock_host()?.map(Arc::new);
        }
        Ok(state.lock.is_some())
    }

    /// Starts taking connections. Until [`Host::open`] has succeeded, their calls get its error.
    pub fn listen(self: &Arc<Self>) -> Result<()> {
        self.held_lock()?;
        let listener = endpoint::listen(&self.home).map_err(|error| {
            Fault::new(Code::HostUnavailable, format!("Cannot make the host's socket: {error}"))
        })?;
        let host = self.clone();
        thread::spawn(move || {
            for (number, stream) in (0..).zip(listener.incoming()) {
                match stream {
                    Ok(stream) => connection::accept(&host, number, stream),
                    // Out of descriptors, most likely; trying again at once would only spin.
                    Err(_) => thread::sleep(Duration::from_millis(100)),
                }
            }
        });
        Ok(())
    }

    /// Makes calls wait for the store, where they would get the last error.
    pub fn mark_opening(&self) {
        self.update(|state| state.opened = None);
    }

    /// Opens the store, and lets in the workspace that the person `named`. It can block on the keychain,
    /// and can be tried again if it fails.
    pub fn open(
        &self,
        adapters: impl FnOnce(Arc<dyn Fn() + Send + Sync>) -> Adapters,
        named: Option<Settings>,
    ) -> Result<()> {
        self.mark_opening();
        let notifier = || {
            let changes = self.changes.clone();
            move || changes.notify()
        };
        let opened = Key::from_environment().and_then(|key| {
            Operator::open(Config {
                home: self.home.clone(),
                lock: self.held_lock()?,
                kind: self.kind,
                key,
                adapters: adapters(Arc::new(notifier())),
                programs: ["melra", "melra-desktop"].into_iter().filter_map(environment::program).collect(),
                on_change: Box::new(notifier()),
            })
        });
        if let (Ok(operator), Some(settings)) = (&opened, named) {
            // If its policy is invalid, each call says so, and the person is asked once it is not.
            _ = operator.trust(settings);
        }
        self.update(|state| state.opened = Some(opened.clone()));
        opened.map(drop)
    }

    /// Records why the store cannot be opened yet, for the console and for clients.
    pub fn report(&self, fault: Fault) {
        self.update(|state| state.opened = Some(Err(fault)));
    }

    /// The person's handle, if the store is open.
    pub fn operator(&self) -> Result<Operator> {
        let opening = || {
            Fault::new(
                Code::KeyUnavailable,
                "The store is still opening; the keychain may be waiting to be unlocked",
            )
        };
        self.state.lock().opened.clone().unwrap_or_else(|| Err(opening()))
    }

    pub fn status(&self) -> HostStatus {
        let opened = self.state.lock().opened.clone();
        let (state, fault, kernel) = match opened {
            None => (HostState::Starting, None, None),
            Some(Err(fault)) => (HostState::Failed, Some(fault), None),
            Some(Ok(operator)) => (HostState::Ready, None, Some(operator.status())),
        };
        let home = self.home.path().to_string_lossy().into();
        HostStatus {
            version: VERSION.into(),
            pid: std::process::id(),
            kind: self.kind,
            home,
            state,
            fault,
            kernel: kernel.unwrap_or_default(),
        }
    }

    pub fn ask_to_stop(&self) {
        self.update(|state| state.leaving = Leaving::Now);
    }

    /// Serves until asked to stop, or until idle for `linger`, calling `on_change` whenever the status may
    /// have changed. It returns with every call answered and every command ended.
    pub fn run(&self, linger: Option<Duration>, mut on_change: impl FnMut()) {
        let (mut seen, mut idle_since) = (0, None);
        loop {
            on_change();
            let (operator, status) = (self.operator().ok(), self.status().kernel);
            let (leaving, connected) = {
                let state = self.state.lock();
                (state.leaving, !state.connections.is_empty())
            };
            let idle = !connected && status.pending + status.running == 0;
            idle_since = idle.then(|| idle_since.unwrap_or_else(Instant::now));
            let lapses = idle_since.zip(linger).map(|(since, linger)| since + linger);
            let may_leave = leaving == Leaving::OnceDrained || lapses.is_some_and(|at| at <= Instant::now());
            if leaving == Leaving::Now || may_leave && operator.as_ref().is_none_or(Operator::close_if_idle) {
                return self.shut_down(operator);
            }
            let expiry = operator
                .and_then(|operator| operator.next_expiry())
                .map(|at| Instant::now() + Time::now().until(at.plus(1)));
            self.changes.wait(&mut seen, lapses.into_iter().chain(expiry).min());
        }
    }

    fn shut_down(&self, operator: Option<Operator>) {
        if self.held_lock().is_ok() {
            endpoint::remove(&self.home);
        }
        operator.iter().for_each(Operator::close);
        // Frames that have arrived are still read and refused; a later one fails to send, and is sent anew.
        self.state.lock().connections.values().for_each(|stream| _ = stream.shutdown(Shutdown::Read));
        self.wait_until(Duration::from_secs(3), |state| state.connections.is_empty() && state.calls == 0);
    }

    fn wait_until(&self, patience: Duration, ready: impl Fn(&State) -> bool) {
        let (deadline, mut seen) = (Instant::now() + patience, 0);
        while !ready(&self.state.lock()) && Instant::now() < deadline {
            self.changes.wait(&mut seen, Some(deadline));
        }
    }

    /// [`Host::operator`], for a client that may have come while the store is opening.
    fn await_operator(&self) -> Result<Operator> {
        self.wait_until(OPENING, |state| state.opened.is_some() || state.leaving == Leaving::Now);
        self.operator()
    }

    fn held_lock(&self) -> Result<Arc<HomeLock>> {
        self.state
            .lock()
            .lock
            .clone()
            .ok_or_else(|| Fault::new(Code::HostRunning, "Another host serves this home"))
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changes.notify();
    }
}
