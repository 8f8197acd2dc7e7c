//! One client's connection: its frames, and a thread for each of its calls.

use std::{
    collections::HashMap,
    io::{self, BufReader, Write},
    os::unix::net::UnixStream,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::Arc,
    thread,
};

use melra_kernel::{Agent, Caller};
use melra_protocol::{
    Code, Fault, Result, VERSION, limits,
    settings::{Client, Settings},
};
use parking_lot::Mutex;
use serde_json::Value;

use super::{FRAME_BYTES, Host, Leaving, SUCCEEDED, calls};
use crate::{
    http::Lease,
    lines::{self, Line},
    socket::{AgentCall, Call, Frame, Reply, Role, endpoint},
};

struct Connection {
    host: Arc<Host>,
    replies: Mutex<UnixStream>,
    role: Role,
    /// Why it is served nothing but calls about the host itself.
    refusal: Option<Fault>,
    program: Option<PathBuf>,
    agent: Mutex<Option<(String, Agent)>>,
    callers: Mutex<HashMap<u64, Arc<Caller>>>,
    lease: Mutex<Option<Lease>>,
}

pub(super) fn accept(host: &Arc<Host>, number: u64, stream: UnixStream) {
    let (host, Ok(handle)) = (host.clone(), stream.try_clone()) else { return };
    // A connection that cannot be given a thread is closed, and its client told so by that.
    _ = thread::Builder::new().spawn(move || {
        host.update(|state| drop(state.connections.insert(number, handle)));
        _ = serve(&host, stream);
        host.update(|state| drop(state.connections.remove(&number)));
    });
}

fn serve(host: &Arc<Host>, stream: UnixStream) -> io::Result<()> {
    let (program, mut source) = (endpoint::program_behind(&stream)?, BufReader::new(stream.try_clone()?));
    let mut next = || match lines::read(&mut source, FRAME_BYTES) {
        Ok(Some(Line::Whole(line))) => serde_json::from_slice::<Frame>(&line).ok(),
        _ => None,
    };
    let Some(Frame::Hello { version, role }) = next() else { return Ok(()) };
    let crowded = host.state.lock().connections.len() > limits::CONNECTIONS;
    let refusal = match version.as_str() {
        VERSION => crowded.then(|| {
            Fault::new(Code::TooManyCalls, format!("The host has {} connections", limits::CONNECTIONS))
        }),
        other => Some(Fault::new(
            Code::HostVersionMismatch,
            format!("The host is version {VERSION}, and this is {other}"),
        )),
    };
    let (agent, callers, lease) = Default::default();
    let connection = Arc::new(Connection {
        host: host.clone(),
        replies: Mutex::new(stream),
        role,
        refusal,
        program,
        agent,
        callers,
        lease,
    });
    loop {
        match next() {
            Some(Frame::Call { id, call }) => connection.start(id, call),
            Some(Frame::HangUp { id }) => {
                connection.callers.lock().get(&id).into_iter().for_each(|caller| caller.hang_up())
            }
            Some(Frame::Hello { .. }) | None => break,
        }
    }
    // Calls that wait give up. An effect that has started runs to its end, on its own thread. Where it is
    // the host that leaves, they are still there to hear that, and to call the next.
    if !host.state.lock().closed {
        connection.callers.lock().values().for_each(|caller| caller.hang_up());
    }
    Ok(())
}

impl Connection {
    fn start(self: &Arc<Self>, id: u64, call: Call) {
        let busy = || {
            Fault::new(
                Code::TooManyCalls,
                format!("This connection has {} calls in flight", limits::CALLS_PER_CONNECTION),
            )
        };
        if self.callers.lock().len() >= limits::CALLS_PER_CONNECTION {
            return self.reply(id, Err(busy()));
        }
        let caller = Arc::new(calls::caller_for(&call));
        self.callers.lock().insert(id, caller.clone());
        let (this, busy_with_it) = (self.clone(), self.host.begin_call());
        let spawned = thread::Builder::new().spawn(move || {
            let result = catch_unwind(AssertUnwindSafe(|| this.answer(call, &caller)));
            this.finish(
                id,
                result.unwrap_or_else(|_| {
                    Err(Fault::new(Code::InternalError, "The host panicked during this call"))
                }),
            );
            drop(busy_with_it);
        });
        if spawned.is_err() {
            self.finish(id, Err(busy()));
        }
    }

    fn finish(&self, id: u64, result: Result<Value>) {
        self.callers.lock().remove(&id);
        let replaced = self.host.state.lock().leaving != Leaving::Now;
        self.reply(
            id,
            result.map_err(|fault| {
                if fault.code == Code::HostStopping && replaced { fault.about(SUCCEEDED) } else { fault }
            }),
        );
    }

    fn answer(&self, call: Call, caller: &Caller) -> Result<Value> {
        match (call, &self.role, &self.refusal) {
            (Call::Host(call), Role::Person, _) => calls::host(&self.host, call),
            (_, _, Some(refusal)) => Err(refusal.clone()),
            (Call::Person(call), Role::Person, _) => calls::person(&self.host, call, caller),
            (Call::Listen(offer), Role::Person, _) => {
                let lease = self.host.http.lease(&self.host, *offer)?;
                crate::json(self.lease.lock().insert(lease).address()?)
            }
            (Call::Agent { client, call }, Role::Agent { settings, tools }, _) => {
                calls::agent(&self.agent(client, settings)?, *tools, call, caller)
            }
            // The command line's other calls would lead past the jail's tool sets.
            (
                Call::Agent {
                    client,
                    call: call @ (AgentCall::Tool { .. } | AgentCall::GatewayTools { .. }),
                },
                Role::Jailed { settings, tools, .. },
                _,
            ) => calls::agent(&self.agent(client, settings)?, *tools, call, caller),
            (_, Role::Jailed { .. }, _) => {
                Err(Fault::new(Code::JailForbids, "A jailed program can only call tools"))
            }
            _ => Err(Fault::new(Code::InvalidInput, "This connection cannot make that call")),
        }
    }

    fn agent(&self, name: String, settings: &Settings) -> Result<Agent> {
        let operator = self.host.await_operator()?;
        let mut known = self.agent.lock();
        known.take_if(|(known, _)| *known != name);
        let client = match &self.role {
            Role::Jailed { program, .. } => Client::jailed(program),
            _ => Client { program: self.program.clone(), ..Client::named(&name) },
        };
        Ok(known.get_or_insert_with(|| (name, operator.connect(settings.clone(), client))).1.clone())
    }

    fn reply(&self, id: u64, result: Result<Value>) {
        if let Ok(mut line) = serde_json::to_vec(&Reply { id, result }) {
            line.push(b'\n');
            // A client that has gone finds the outcome in the store.
            _ = self.replies.lock().write_all(&line);
        }
    }
}
