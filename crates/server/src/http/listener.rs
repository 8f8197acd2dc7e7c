//! One port, with a thread that serves a bounded number of connections.

use std::{
    io,
    net::{Ipv4Addr, TcpListener},
    sync::Arc,
    thread,
    time::Duration,
};

use axum::Router;
use futures_util::future::select;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use melra_kernel::adapter::OwnPorts;
use melra_protocol::{Code, Fault, Result, limits};
use tokio::sync::{Semaphore, oneshot};

use super::Site;
use crate::host::Host;

/// How long a connection may stay open without sending a whole request head.
const HEAD: Duration = Duration::from_secs(10);
const HEAD_BYTES: usize = 64 << 10;

pub(super) struct Listener {
    pub site: Arc<Site>,
    ports: OwnPorts,
    /// The thread ends when this is dropped.
    _running: oneshot::Sender<()>,
}

impl Listener {
    pub fn start(host: &Arc<Host>, port: u16, ports: OwnPorts) -> Result<Self> {
        let unavailable = |error: io::Error| {
            let cause = match error.kind() {
                io::ErrorKind::AddrInUse => format!("Another program is using port {port}"),
                _ => format!("Cannot listen on port {port}: {error}"),
            };
            Fault::new(Code::HttpPortUnavailable, cause)
        };
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(unavailable)?;
        let site = Arc::new(Site::new(host, socket.local_addr().map_err(unavailable)?.port())?);
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(unavailable)?;
        let (socket, router) = {
            let _inside = runtime.enter();
            let socket =
                socket.set_nonblocking(true).and_then(|()| tokio::net::TcpListener::from_std(socket));
            (socket.map_err(unavailable)?, site.router())
        };
        ports.insert(site.port);
        let (running, dropped) = oneshot::channel();
        thread::spawn(move || {
            runtime.block_on(async { drop(select(Box::pin(accept(socket, router)), dropped).await) });
            // Effects that have started run to their end, on threads of their own.
            runtime.shutdown_background();
        });
        Ok(Self { site, ports, _running: running })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.ports.remove(self.site.port);
    }
}

async fn accept(socket: tokio::net::TcpListener, router: Router) {
    let places = Arc::new(Semaphore::new(limits::CONNECTIONS));
    // With every place taken, further connections wait in the OS's queue.
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = socket.accept().await else {
            // Out of descriptors, most likely; trying again at once would only spin.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        _ = stream.set_nodelay(true);
        let served = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD)
            .max_buf_size(HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move { drop((served.await, place)) });
    }
}
