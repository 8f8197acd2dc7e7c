//! As much of HTTP/1.1 as passing a message on takes.

use std::{
    io::{self, BufRead, Read},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

/// How long a peer may take to connect, or to say what it wants.
pub const WAIT: Duration = Duration::from_secs(15);
const HEAD_BYTES: u64 = 256 << 10;
/// Fields that concern one hop alone.
const HOP_BY_HOP: [&str; 5] =
    ["connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"];

/// The head of a request or a response.
pub struct Head {
    pub start: Vec<u8>,
    fields: Vec<Vec<u8>>,
}

impl Head {
    pub fn read(source: &mut impl BufRead) -> io::Result<Self> {
        let mut source = Read::take(source, HEAD_BYTES);
        let mut next_line = || -> io::Result<Vec<u8>> {
            let mut line = Vec::new();
            source.read_until(b'\n', &mut line)?;
            if line.ends_with(b"\n") {
                Ok(line.trim_ascii_end().to_vec())
            } else {
                Err(io::ErrorKind::UnexpectedEof.into())
            }
        };
        let mut head = Self { start: next_line()?, fields: Vec::new() };
        loop {
            match next_line()? {
                line if line.is_empty() => return Ok(head),
                line => head.fields.push(line),
            }
        }
    }

    /// A word of the first line.
    pub fn word(&self, index: usize) -> &str {
        let word = self.start.split(|byte| *byte == b' ').nth(index);
        word.and_then(|word| str::from_utf8(word).ok()).unwrap_or_default()
    }

    pub fn field(&self, name: &str) -> Option<&[u8]> {
        self.fields.iter().find_map(|line| value_of(line, name))
    }

    pub fn content_length(&self) -> u64 {
        self.field("content-length").and_then(|it| str::from_utf8(it).ok()?.parse().ok()).unwrap_or(0)
    }

    /// The head for the next hop, whose connection serves this one message.
    pub fn passed_on(&self, start: &[u8]) -> Vec<u8> {
        let kept =
            self.fields.iter().filter(|line| HOP_BY_HOP.iter().all(|name| value_of(line, name).is_none()));
        let mut lines = vec![start];
        lines.extend(kept.map(Vec::as_slice));
        lines.push(b"Connection: close\r\n\r\n");
        lines.join(b"\r\n".as_slice())
    }
}

fn value_of<'l>(line: &'l [u8], name: &str) -> Option<&'l [u8]> {
    let (found, rest) = line.split_at_checked(name.len())?;
    rest.strip_prefix(b":").filter(|_| found.eq_ignore_ascii_case(name.as_bytes())).map(<[u8]>::trim_ascii)
}

/// Connects to the first of these addresses that answers.
pub fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut first_error = None;
    for address in addresses {
        match TcpStream::connect_timeout(address, WAIT) {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or_else(|| io::ErrorKind::AddrNotAvailable.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_is_passed_on_without_the_password_and_leaves_the_body_unread() {
        let mut sent =
            b"POST http://a/ HTTP/1.1\r\nPROXY-Authorization: x\r\nContent-Length: 2\r\n\r\nhi".as_slice();
        let head = Head::read(&mut sent).unwrap();
        assert_eq!((head.word(1), head.content_length(), sent), ("http://a/", 2, b"hi".as_slice()));
        assert_eq!(head.passed_on(b"POST /"), b"POST /\r\nContent-Length: 2\r\nConnection: close\r\n\r\n");
    }
}
