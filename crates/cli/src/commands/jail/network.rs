//! A jail's only way to the network: a proxy that connects to the listed hosts and to no other.
//!
//! It listens on the jail's own loopback, which no other process can reach, so it needs no password.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    net::{SocketAddr, TcpStream},
};

use melra_adapters::proxy::{Request, connect, resolve};
use melra_core::destination::{Destination, Listed, Refusal};
use melra_kernel::Home;
use melra_protocol::{Code, Fault, Result, console::HostStatus};
use melra_server::socket::{HostCall, Link, Role};
use parking_lot::Mutex;

/// Refusals that are kept to tell the person.
const REFUSALS: usize = 20;

pub(super) struct Network {
    home: Home,
    hosts: Listed,
    refused: Mutex<BTreeSet<String>>,
}

impl Network {
    pub fn new(home: Home, hosts: &[String]) -> Result<Self> {
        let hosts = Listed::parse(hosts).map_err(|entry| {
            Fault::new(Code::PolicyInvalid, format!("jails: '{entry}' is not a host, or a host and a port"))
        })?;
        Ok(Self { home, hosts, refused: Mutex::default() })
    }

    pub fn carry(&self, inmate: &TcpStream) -> io::Result<()> {
        let request = Request::read(inmate)?;
        let addresses = match Destination::of(&request.url()) {
            Ok(destination) => self.admit(&destination),
            Err(refusal) => Err(refusal.to_string()),
        };
        match addresses.map(|addresses| connect(&addresses)) {
            Ok(Ok(server)) => request.carry(&server),
            Ok(Err(error)) => answer(inmate, "502 Bad Gateway", &error.to_string()),
            Err(refusal) => answer(inmate, "403 Forbidden", &refusal),
        }
    }

    pub fn refusals(&self) -> BTreeSet<String> {
        self.refused.lock().clone()
    }

    fn admit(&self, destination: &Destination) -> Result<Vec<SocketAddr>, String> {
        self.hosts.admit(destination, |port| self.is_own_port(port), resolve).map_err(|refusal| {
            let why = match refusal {
                Refusal::Domain => "It is not among the jail's hosts in the policy".to_owned(),
                Refusal::Localhost => Refusal::Private.to_string(),
                other => other.to_string(),
            };
            let (said, mut refused) =
                (format!("{:.300}: {why}", destination.to_string()), self.refused.lock());
            if refused.len() < REFUSALS {
                refused.insert(said.clone());
            }
            said
        })
    }

    /// The host's HTTP server would be a second door. A host that cannot say is taken to be on the port.
    fn is_own_port(&self, port: u16) -> bool {
        let ask = |host: Link| host.call::<HostStatus>(HostCall::Status);
        match Link::open(&self.home, &Role::Person).and_then(|host| host.map(ask).transpose()) {
            Ok(Some(status)) => status.http.iter().any(|url| url.ends_with(&format!(":{port}"))),
            Ok(None) => false,
            Err(_) => true,
        }
    }
}

fn answer(mut inmate: &TcpStream, status: &str, cause: &str) -> io::Result<()> {
    let body = format!("melra jail: {cause}\n");
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
    inmate.write_all((head + &body).as_bytes())
}
