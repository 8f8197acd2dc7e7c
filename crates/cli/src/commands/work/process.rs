//! Running one of the person's programs to its end, with input, while something else is kept alive.

use std::{
    io::{Read, Write},
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use melra_protocol::{Code, Fault, Result};

/// Bytes kept from the end of what it prints.
const KEPT: usize = 8 << 20;
const GLANCE: Duration = Duration::from_millis(20);
/// How long its output is read after it has exited, in case a child of its own holds the pipe open.
const LINGER: Duration = Duration::from_secs(1);

pub(super) struct Ran {
    pub status: ExitStatus,
    pub printed: Vec<u8>,
}

/// Calls `meanwhile` at every glance. If that fails, the program is killed.
pub(super) fn run(
    command: &mut Command,
    input: String,
    meanwhile: impl FnMut() -> Result<()>,
) -> Result<Ran> {
    let name = command.get_program().display().to_string();
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(|error| Fault::new(Code::ExecutorFailed, format!("{name} did not start: {error}")))?;
    let (stdin, stdout, (sender, chunks)) = (child.stdin.take(), child.stdout.take(), mpsc::sync_channel(16));
    // It need not read its input.
    thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
    thread::spawn(move || {
        let (Some(mut stdout), mut buffer) = (stdout, vec![0; 64 << 10]) else { return };
        while let Ok(read @ 1..) = stdout.read(&mut buffer)
            && sender.send(buffer[..read].to_vec()).is_ok()
        {}
    });
    follow(&mut child, &chunks, meanwhile).inspect_err(|_| _ = child.kill().and_then(|()| child.wait()))
}

fn follow(
    child: &mut Child,
    chunks: &Receiver<Vec<u8>>,
    mut meanwhile: impl FnMut() -> Result<()>,
) -> Result<Ran> {
    let (mut printed, mut exited_at) = (Vec::new(), None);
    loop {
        let received = chunks.recv_timeout(GLANCE);
        let closed = received == Err(RecvTimeoutError::Disconnected);
        printed.extend(received.unwrap_or_default());
        if printed.len() > 2 * KEPT {
            printed.drain(..printed.len() - KEPT);
        }
        if let Some(status) = child.try_wait().map_err(|error| Fault::new(Code::ExecutorFailed, error))? {
            if closed || exited_at.get_or_insert_with(Instant::now).elapsed() > LINGER {
                return Ok(Ran { status, printed });
            }
        } else if closed {
            thread::sleep(GLANCE);
        }
        meanwhile()?;
    }
}
