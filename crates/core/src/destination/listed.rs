//! A closed list of hosts and ports, which is all the network that a jail has.

use std::net::{IpAddr, SocketAddr};

use url::Host;

use super::{Destination, Refusal, Rules, is_within};

#[derive(Debug)]
struct Entry {
    destination: Destination,
    subdomains: bool,
}

#[derive(Debug)]
pub struct Listed(Vec<Entry>);

impl Listed {
    /// Each entry is `host`, for port 443, or `host:port`; `*.` before a name takes in its subdomains.
    /// The error is the first that is neither.
    pub fn parse(entries: &[String]) -> Result<Self, &str> {
        let parse = |entry: &str| {
            let bare = entry.strip_prefix("*.").unwrap_or(entry);
            let destination = Destination::of(&format!("https://{bare}")).ok()?;
            (!bare.contains(['/', '\\', '?', '#', '*']))
                .then_some(Entry { destination, subdomains: bare != entry })
        };
        entries.iter().map(|entry| parse(entry).ok_or(entry.as_str())).collect::<Result<_, _>>().map(Self)
    }

    /// The addresses to connect to. This machine and private networks are reached only where an entry
    /// spells them out, and never through a name that resolves there.
    pub fn admit(
        &self,
        destination: &Destination,
        is_own_port: impl Fn(u16) -> bool,
        resolve: impl FnOnce(&str) -> Vec<IpAddr>,
    ) -> Result<Vec<SocketAddr>, Refusal> {
        if !self.0.iter().any(|entry| entry.covers(destination)) {
            return Err(Refusal::Domain);
        }
        match destination.known_addresses() {
            Some(_) if is_own_port(destination.port) => Err(Refusal::OwnPort),
            Some(spelt) => Ok(spelt.into_iter().map(|it| SocketAddr::new(it, destination.port)).collect()),
            None => {
                let public = Rules { domains: vec!["*".into()], ..Rules::default() };
                public.admit(destination, is_own_port, resolve)
            }
        }
    }
}

impl Entry {
    fn covers(&self, other: &Destination) -> bool {
        self.destination.port == other.port
            && match (&self.destination.host, &other.host) {
                (Host::Domain(domain), Host::Domain(name)) if self.subdomains => is_within(name, domain),
                (listed, host) => listed == host,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PUBLIC: &str = "203.0.113.7";

    fn verdict(url: &str, answer: &str) -> Result<(), Refusal> {
        let entries = ["A.test", "*.b.test:8443", "localhost:81", "localhost:7000", "10.0.0.1"];
        let listed = Listed::parse(&entries.map(String::from)).unwrap();
        listed.admit(&Destination::of(url)?, |port| port == 7000, |_| vec![answer.parse().unwrap()]).map(drop)
    }

    #[test]
    fn an_entry_covers_one_port_and_subdomains_only_with_a_star() {
        for url in ["https://a.test", "https://x.b.test:8443", "http://localhost:81", "https://10.0.0.1"] {
            assert_eq!(verdict(url, PUBLIC), Ok(()), "{url}");
        }
        for url in ["http://a.test", "https://x.a.test", "https://xb.test:8443", "http://localhost:82"] {
            assert_eq!(verdict(url, PUBLIC), Err(Refusal::Domain), "{url}");
        }
    }

    #[test]
    fn a_listed_name_does_not_lead_inwards_and_our_own_ports_cannot_be_listed() {
        assert_eq!(verdict("https://a.test", "127.0.0.1"), Err(Refusal::Localhost));
        assert_eq!(verdict("https://a.test", "10.0.0.1"), Err(Refusal::Private));
        assert_eq!(verdict("http://localhost:7000", PUBLIC), Err(Refusal::OwnPort));
    }

    #[test]
    fn an_entry_that_is_not_a_host_is_named() {
        for entry in ["*", "https://a.test", "a.test/v1", "a.test:http", "me@a.test"] {
            assert_eq!(Listed::parse(&["b.test".into(), entry.into()]).unwrap_err(), entry);
        }
    }
}
