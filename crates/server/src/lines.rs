//! Newline-delimited messages, which are read in bounded memory.

use std::io::{self, BufRead, Read, Write};

use serde::Serialize;

/// Bytes kept from each end of a line that is too long.
pub const ENDS: usize = 512;

pub enum Line {
    Whole(Vec<u8>),
    /// Its first and last bytes, joined. The rest has been skipped.
    TooLong(Vec<u8>),
}

/// The next line, or none at the end of the stream. `most` is at least twice [`ENDS`].
pub fn read(source: &mut impl BufRead, most: usize) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    if source.take(most as u64 + 1).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.len() <= most || line.ends_with(b"\n") {
        line.pop_if(|last| *last == b'\n');
        return Ok(Some(Line::Whole(line)));
    }
    loop {
        line.drain(ENDS..line.len() - ENDS);
        if line.ends_with(b"\n") || source.take(1 << 20).read_until(b'\n', &mut line)? == 0 {
            return Ok(Some(Line::TooLong(line)));
        }
    }
}

/// Sends a message as one write, so that those of several threads do not mix.
pub(crate) fn write(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line)
}
