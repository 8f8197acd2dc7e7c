//! Process 1 of a jail. When it exits, the kernel ends everything else in there.

use std::{
    io::{self, IsTerminal},
    net::{Ipv4Addr, TcpListener},
    os::{
        fd::{AsFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::{Command, ExitCode},
    thread,
};

use melra_protocol::jail::{DOOR_PORT, PROXY_PORT};
use rustix::{
    io::Errno,
    process::{self, Pid, Signal, WaitOptions},
    termios,
};

use super::{News, Order};
use crate::{
    sandbox::{Control, platform},
    terminal::streams::open_terminal,
};

/// Runs as a warden, taking orders on standard input. Like a supervisor, it has no authority of its own.
pub fn ward() -> ExitCode {
    match io::stdin().as_fd().try_clone_to_owned().and_then(|line| keep(&Control(line.into()))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn keep(control: &Control) -> io::Result<()> {
    platform::adopt_orphans()?;
    let listen = |port: u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map(OwnedFd::from);
    // Opened in here, the terminal has a name that the agent can look up.
    let (outer_end, terminal) = open_terminal()?;
    control.send_handles(&[listen(DOOR_PORT)?, listen(PROXY_PORT)?, outer_end, terminal.try_clone()?])?;
    let streams = control.receive_handles()?;
    let streams = streams.try_into().map_err(|_| io::Error::other("The launcher sent no streams"))?;
    let agent = start(control.receive()?, streams, &terminal)?;

    let orders = Control(control.0.try_clone()?);
    thread::spawn(move || {
        while let Ok(number) = orders.receive::<i32>() {
            _ = Signal::from_named_raw(number).map(|signal| process::kill_process_group(agent, signal));
        }
        // The launcher has died.
        std::process::exit(1)
    });
    loop {
        match process::wait(WaitOptions::UNTRACED) {
            Ok(Some((which, status))) if which == agent => {
                match status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)) {
                    Some(code) => return control.send(&News::Ended(code)),
                    None => control.send(&News::Stopped)?,
                }
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Starts the agent as a shell starts a job, so that Ctrl-C and Ctrl-Z work on it as usual.
fn start(order: Order, [stdin, stdout, stderr]: [OwnedFd; 3], terminal: &OwnedFd) -> io::Result<Pid> {
    let Order { executable, args, cwd, environment } = order;
    let interactive = stdin.is_terminal();
    if interactive {
        process::ioctl_tiocsctty(terminal)?;
    }
    platform::confine_jail()?;
    let mut command = Command::new(&executable);
    command.args(args).current_dir(cwd).env_clear().envs(environment).process_group(0);
    let spawned = command.stdin(stdin).stdout(stdout).stderr(stderr).spawn();
    let agent = Pid::from_child(&spawned.map_err(|error| {
        io::Error::other(format!("{} did not start in the jail: {error}", executable.display()))
    })?);
    if interactive {
        termios::tcsetpgrp(terminal, agent)?;
        // It was stopped if it touched the terminal before that.
        _ = process::kill_process_group(agent, Signal::CONT);
    }
    Ok(agent)
}
