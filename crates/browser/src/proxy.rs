//! The browser's only way to the network.
//!
//! Every connection is judged by the destination check, and made to the very address that was judged.
//! TLS passes through unopened, so the browser verifies certificates itself. A password that only the
//! browser is told keeps other local processes from using it.

use std::{
    collections::HashMap,
    io::{self, Write},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use melra_adapters::proxy::{Request, WAIT, connect, resolve};
use melra_core::destination::{Destination, Refusal, Rules};
use melra_kernel::adapter::OwnPorts;
use melra_protocol::{Code, Digest, Fault};
use parking_lot::Mutex;
use uuid::Uuid;

use crate::patience::TICK;

/// Takes away the browser's rule that loopback needs no proxy.
pub(crate) const BYPASS_NOTHING: &str = "<-loopback>";
/// Where the browser's sign-in service is told to look. It is neither resolved nor reported.
pub(crate) const NOWHERE: &str = "accounts.invalid";
pub(crate) const USER: &str = "melra";

const CONNECTIONS: usize = 256;
/// Refusals remembered between two results.
const REFUSALS: usize = 20;
const CHALLENGE: &str = "HTTP/1.1 407 Proxy Authentication Required\r\n\
    Proxy-Authenticate: Basic realm=\"melra\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

pub(crate) struct Proxy {
    address: SocketAddr,
    pub password: String,
    gate: Arc<Gate>,
}

struct Gate {
    /// Hashed, so that the time a comparison takes says nothing.
    authorization: Digest,
    own_ports: OwnPorts,
    rules: Mutex<Rules>,
    refused: Mutex<Vec<(Destination, Fault)>>,
    connections: Mutex<HashMap<usize, Arc<TcpStream>>>,
    closed: AtomicBool,
}

impl Proxy {
    /// It lets nothing through until it is given rules.
    pub fn start(own_ports: &OwnPorts) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (address, password) = (listener.local_addr()?, Uuid::new_v4().to_string());
        own_ports.insert(address.port());
        let authorization = format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{password}")));
        let gate = Arc::new(Gate {
            authorization: Digest::of_bytes(authorization.as_bytes()),
            own_ports: own_ports.clone(),
            rules: Mutex::default(),
            refused: Mutex::default(),
            connections: Mutex::default(),
            closed: AtomicBool::new(false),
        });
        let accepting = gate.clone();
        thread::spawn(move || accept(&listener, &accepting));
        Ok(Self { address, password, gate })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Connections that other rules let through are cut.
    pub fn enforce(&self, rules: Rules) {
        let mut current = self.gate.rules.lock();
        if *current != rules {
            *current = rules;
            self.gate.cut_all();
        }
    }

    /// Why the last connection to a destination was not made, if it was not.
    pub fn take_refusal(&self, destination: &Destination) -> Option<Fault> {
        let mut refused = self.gate.refused.lock();
        let index = refused.iter().position(|(other, _)| other == destination)?;
        Some(refused.remove(index).1)
    }

    pub fn take_refusals(&self) -> Vec<(Destination, Fault)> {
        std::mem::take(&mut *self.gate.refused.lock())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.gate.closed.store(true, Ordering::SeqCst);
        self.gate.cut_all();
        // Wakes the thread that accepts.
        _ = TcpStream::connect_timeout(&self.address, WAIT);
        self.gate.own_ports.remove(self.address.port());
    }
}

fn accept(listener: &TcpListener, gate: &Arc<Gate>) {
    for (number, accepted) in listener.incoming().enumerate() {
        if gate.closed.load(Ordering::SeqCst) {
            return;
        }
        let Ok(browser) = accepted.map(Arc::new) else {
            thread::sleep(TICK);
            continue;
        };
        let mut connections = gate.connections.lock();
        if connections.len() < CONNECTIONS {
            connections.insert(number, browser.clone());
            let gate = gate.clone();
            thread::spawn(move || {
                _ = gate.serve(&browser);
                gate.connections.lock().remove(&number);
            });
        }
    }
}

impl Gate {
    fn cut_all(&self) {
        self.connections.lock().values().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    /// Serves one tunnel, or one plain request.
    fn serve(&self, mut browser: &TcpStream) -> io::Result<()> {
        let request = Request::read(browser)?;
        if request.head.field("proxy-authorization").map(Digest::of_bytes) != Some(self.authorization) {
            return browser.write_all(CHALLENGE.as_bytes());
        }
        match self.open(&request.url()) {
            Some(server) => request.carry(&server),
            None if request.tunnels() => browser.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n"),
            // An answer to a plain request would pass for the site's own, so that gets none.
            None => Ok(()),
        }
    }

    fn open(&self, url: &str) -> Option<TcpStream> {
        let destination = Destination::of(url).ok().filter(|_| url != format!("https://{NOWHERE}:443"))?;
        let rules = self.rules.lock().clone();
        let admitted =
            rules.admit(&destination, |port| self.own_ports.contains(port), resolve).map_err(fault);
        let opened = admitted.and_then(|addresses| {
            connect(&addresses).map_err(|error| {
                Fault::new(Code::BrowserNavigationFailed, format!("Cannot connect to {destination}: {error}"))
            })
        });
        let mut refused = self.refused.lock();
        refused.retain(|(other, _)| *other != destination);
        if let Err(fault) = &opened {
            if refused.len() == REFUSALS {
                refused.remove(0);
            }
            refused.push((destination, fault.clone()));
        }
        opened.ok()
    }
}

pub(crate) fn fault(refusal: Refusal) -> Fault {
    let code = match refusal {
        Refusal::Protocol => Code::BrowserProtocolNotAllowed,
        Refusal::Credentials => Code::BrowserUrlCredentialsNotAllowed,
        Refusal::Domain => Code::BrowserDomainNotAllowed,
        Refusal::Localhost | Refusal::Private | Refusal::OwnPort => Code::BrowserPrivateDestinationBlocked,
        Refusal::Unresolved => Code::BrowserNavigationFailed,
    };
    Fault::new(code, refusal)
}
