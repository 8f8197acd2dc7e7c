//! Lets the person reach a server that runs in a sandbox with no network.
//!
//! The host binds the port on its own loopback and hands the socket to the supervisor, which is inside.
//! Connections only ever go inwards.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    thread,
};

pub(super) fn forward(listener: TcpListener, port: u16) {
    let inside =
        [SocketAddr::from((Ipv4Addr::LOCALHOST, port)), SocketAddr::from((Ipv6Addr::LOCALHOST, port))];
    for outer in listener.incoming().flatten() {
        // A connection that cannot be carried is closed, as it would be by a server that is not up yet.
        let Ok(inner) = TcpStream::connect(&inside[..]) else { continue };
        _ = thread::Builder::new().spawn(move || {
            thread::scope(|scope| {
                scope.spawn(|| carry(&outer, &inner));
                carry(&inner, &outer);
            });
        });
    }
}

fn carry(mut from: &TcpStream, mut to: &TcpStream) {
    _ = to.set_nodelay(true);
    _ = io::copy(&mut from, &mut to);
    _ = to.shutdown(Shutdown::Write);
}
