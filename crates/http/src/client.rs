//! A client that connects only to addresses which the policy has just admitted.

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use melra_core::destination::{Destination, Refusal, Rules};
use melra_kernel::adapter::{Confinement, OwnPorts};
use melra_protocol::{Code, Fault, VERSION};
use ureq::{
    Agent, Error,
    config::Config,
    http::Uri,
    tls::{RootCerts, TlsConfig},
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::{ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport},
    },
};

/// For looking up a name, and again for connecting.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// The checked client. It uses no proxy, follows no redirect, keeps no connection and never sends twice.
/// Once connected it waits for as long as its caller lets it.
pub fn agent(confinement: &Confinement) -> Agent {
    checked(confinement, None, Dispatch::default())
}

pub(crate) fn checked(confinement: &Confinement, timeout: Option<Duration>, dispatch: Dispatch) -> Agent {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange; aws-lc, which has, is a long C build"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(provider));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .proxy(None)
        .max_redirects(0)
        .max_idle_connections(0)
        .max_idle_connections_per_host(0)
        .http_status_as_error(false)
        .user_agent(format!("melra/{VERSION}"))
        .timeout_resolve(Some(CONNECT_TIMEOUT))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(timeout);
    let admission = Admission {
        rules: Rules::of(&confinement.policy, confinement.unhinged),
        own_ports: confinement.own_ports.clone(),
    };
    Agent::with_parts(config.build(), Watched { connector: DefaultConnector::default(), dispatch }, admission)
}

/// The client's only way from a URL to addresses.
#[derive(Debug)]
struct Admission {
    rules: Rules,
    own_ports: OwnPorts,
}

impl Resolver for Admission {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        let look_up = |_: &str| {
            let found = DefaultResolver::default().resolve(uri, config, timeout);
            found.map(|found| found.iter().map(SocketAddr::ip).collect()).unwrap_or_default()
        };
        let admitted = Destination::of(&uri.to_string())
            .and_then(|destination| {
                self.rules.admit(&destination, |port| self.own_ports.contains(port), look_up)
            })
            .map_err(|refusal| Error::Other(Box::new(refused(refusal))))?;
        let mut addresses = self.empty();
        admitted.into_iter().for_each(|address| addresses.push(address));
        Ok(addresses)
    }
}

/// Whether a request may have left. That is decided once: by its connection, or by its being called off.
#[derive(Debug, Clone, Default)]
pub(crate) struct Dispatch(Arc<OnceLock<bool>>);

impl Dispatch {
    /// Keeps the request from leaving, and says whether that was in time.
    pub fn call_off(&self) -> bool {
        !*self.0.get_or_init(|| false)
    }

    fn go_ahead(&self) -> bool {
        *self.0.get_or_init(|| true)
    }
}

/// Notes the moment when a connection stands, its TLS handshake done. Until then nothing has been sent.
#[derive(Debug)]
struct Watched {
    connector: DefaultConnector,
    dispatch: Dispatch,
}

impl Connector for Watched {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        details: &ConnectionDetails<'_>,
        chained: Option<()>,
    ) -> Result<Option<Self::Out>, Error> {
        let connected = self.connector.connect(details, chained)?;
        if self.dispatch.go_ahead() { Ok(connected) } else { Err(Error::ConnectionFailed) }
    }
}

pub(crate) fn refused(refusal: Refusal) -> Fault {
    let code =
        if refusal == Refusal::Unresolved { Code::HttpFailed } else { Code::HttpDestinationNotAllowed };
    Fault::new(code, refusal)
}

pub(crate) fn fault(error: Error) -> Fault {
    match error {
        Error::Timeout(_) => Fault::new(Code::HttpTimeout, "The server did not answer in time"),
        Error::Other(other) => {
            other.downcast::<Fault>().map_or_else(|it| Fault::new(Code::HttpFailed, it), |it| *it)
        }
        other => Fault::new(Code::HttpFailed, format!("The request failed: {other}")),
    }
}
