//! What the browser's proxy and a jail's have in common: reading a request, and carrying one that has
//! been let through. TLS passes unopened.

mod head;

use std::{
    io::{self, BufReader, Read, Write},
    net::{IpAddr, Shutdown, TcpStream, ToSocketAddrs},
    thread,
};

pub use head::{Head, WAIT, connect};

/// One tunnel, or one plain request.
pub struct Request<'c> {
    pub head: Head,
    /// The client, and whatever it has sent after the head.
    rest: BufReader<&'c TcpStream>,
}

impl<'c> Request<'c> {
    pub fn read(client: &'c TcpStream) -> io::Result<Self> {
        client.set_nodelay(true)?;
        client.set_read_timeout(Some(WAIT))?;
        let mut rest = BufReader::new(client);
        let head = Head::read(&mut rest)?;
        client.set_read_timeout(None)?;
        Ok(Self { head, rest })
    }

    pub fn tunnels(&self) -> bool {
        self.head.word(0) == "CONNECT"
    }

    /// Where it wants to go.
    pub fn url(&self) -> String {
        let target = self.head.word(1);
        if self.tunnels() { format!("https://{target}") } else { target.to_owned() }
    }

    /// Carries it to `server`, and the answer back, until both ends are done.
    pub fn carry(self, mut server: &TcpStream) -> io::Result<()> {
        let tunnels = self.tunnels();
        let Self { head, mut rest } = self;
        let mut client = *rest.get_ref();
        let length = if tunnels {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            u64::MAX
        } else {
            let (method, path) = (head.word(0), head.word(1).splitn(4, '/').nth(3).unwrap_or_default());
            server.write_all(&head.passed_on(format!("{method} /{path} HTTP/1.1").as_bytes()))?;
            head.content_length()
        };
        thread::scope(|scope| {
            scope.spawn(move || {
                _ = io::copy(&mut (&mut rest).take(length), &mut server);
                // A further request on this connection has not been checked, so it goes nowhere.
                _ = io::copy(&mut rest, &mut io::sink());
                _ = server.shutdown(Shutdown::Both);
            });
            _ = relay_answer(server, client, tunnels);
            client.shutdown(Shutdown::Write)
        })
    }
}

fn relay_answer(server: &TcpStream, mut client: &TcpStream, tunnels: bool) -> io::Result<u64> {
    let mut from_server = BufReader::new(server);
    let mut head_follows = !tunnels;
    while head_follows {
        let head = Head::read(&mut from_server)?;
        client.write_all(&head.passed_on(&head.start))?;
        head_follows = head.word(1).starts_with('1');
    }
    io::copy(&mut from_server, &mut client)
}

/// A name's addresses; none if it does not resolve.
pub fn resolve(name: &str) -> Vec<IpAddr> {
    (name, 0_u16).to_socket_addrs().into_iter().flatten().map(|it| it.ip()).collect()
}
