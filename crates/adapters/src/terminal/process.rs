//! One command under its supervisor: starting it, following it, and its ending.

use std::{
    fs::File,
    io::{self, Read, Write},
    net::{Ipv4Addr, TcpListener},
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{Child, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use melra_kernel::{
    Permit,
    adapter::{Confinement, credentials},
};
use melra_protocol::{
    Code, Fault, Output, Result, Time,
    operation::{TerminalAction, TerminalOperation},
    output,
    receipt::Sandbox,
};
use parking_lot::{Condvar, Mutex};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
};

use super::{capture::Capture, hint, spec, streams::Streams, typed};
use crate::{
    os::OrFault,
    sandbox::{
        Control, Launcher, Report, Spec,
        guard::{Guard, Swept, Vouched},
    },
};

const BUFFER: usize = 64 << 10;

pub(super) struct Process {
    pub pid: u32,
    /// Relative to the workspace.
    pub cwd: String,
    spec: Spec,
    control: Control,
    state: Mutex<State>,
    ended: Condvar,
}

struct State {
    input: Option<File>,
    printed: [Capture; 2],
    ending: Option<Ending>,
}

struct Ending {
    at: Time,
    code: Option<i32>,
    signal: Option<i32>,
    timed_out: bool,
    swept: Swept,
}

/// What the one thread that follows a process holds.
pub(super) struct Watch {
    supervisor: Child,
    outputs: Vec<Option<File>>,
    vouched: Arc<Vouched>,
}

impl Process {
    pub fn start(
        launcher: &Launcher,
        permit: &Permit,
        launch: &TerminalOperation,
    ) -> Result<(Arc<Self>, Watch)> {
        let confinement = permit.confinement();
        let mut spec = spec::build(permit, launch)?;
        // A repository that the policy adds, as a linked worktree needs, has hooks and config too.
        let guarded =
            spec.layout.write.iter().filter(|root| **root == confinement.workspace || root.ends_with(".git"));
        spec.guards = guarded.map(|root| Guard::survey(root)).collect();
        spec.guards.iter().for_each(|guard| guard.restrict(&mut spec.layout));

        let Streams { mut theirs, mut input, outputs } =
            Streams::open(spec.pty).or_fault("the command's streams")?;
        for port in spec.ports.iter().filter(|_| spec.sandbox == Sandbox::Bubblewrap && !spec.network) {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, *port));
            theirs.push(
                listener
                    .map_err(|error| {
                        Fault::new(Code::TerminalPortUnavailable, format!("Port {port}: {error}"))
                    })?
                    .into(),
            );
        }
        permit.check()?;
        let (supervisor, control) = supervised(launcher, &spec, confinement, launch, theirs)?;

        // A program that exits without reading its input is no fault of ours.
        _ = input.write_all(typed(launch).unwrap_or_default().as_bytes());
        if spec.pty && launch.action == TerminalAction::Run {
            // A terminal has no end to close. The first ^D ends a partial line, and the second the input.
            _ = input.write_all(b"\x04\x04");
        }
        let listens = launch.action == TerminalAction::Start && (launch.interactive || spec.pty);
        let most = launch.max_output_chars.count();
        let state = State {
            input: listens.then_some(input),
            printed: [Capture::new(most), Capture::new(most)],
            ending: None,
        };
        let process = Self {
            pid: supervisor.id(),
            cwd: confinement.shown(&spec.cwd),
            spec,
            control,
            state: Mutex::new(state),
            ended: Condvar::new(),
        };
        Ok((
            Arc::new(process),
            Watch {
                supervisor,
                outputs: outputs.into_iter().map(Some).collect(),
                vouched: launcher.vouched.clone(),
            },
        ))
    }

    pub fn ended_at(&self) -> Option<Time> {
        self.state.lock().ending.as_ref().map(|ending| ending.at)
    }

    /// How it ended, once it has.
    pub fn ending(&self) -> Option<Output> {
        let state = self.state.lock();
        let Ending { code, signal, timed_out, swept, .. } = state.ending.as_ref()?;
        let mut output = output! {"exitCode": code, "signal": signal.map(signal_name), "timedOut": timed_out};
        let failed = code.is_some_and(|code| code != 0);
        // A command that succeeds may well print such words as data, but not as a complaint.
        let printed: String =
            state.printed[usize::from(!failed)..].iter().map(|stream| stream.text(4000).0).collect();
        output.extend(
            hint::explain(&self.spec, failed, &printed).map(|hint| ("sandboxHint".into(), hint.into())),
        );
        for (field, paths) in [("setAside", &swept.set_aside), ("guardedChanged", &swept.changed)] {
            output.extend((!paths.is_empty()).then(|| (field.into(), paths.clone().into())));
        }
        Some(output)
    }

    /// What it has printed so far, in at most `most` characters a stream.
    pub fn printed(&self, most: usize) -> Output {
        let [(stdout, cut_out), (stderr, cut_err)] =
            self.state.lock().printed.each_ref().map(|stream| stream.text(most));
        output! {"stdout": credentials(&stdout), "stderr": credentials(&stderr), "truncated": cut_out || cut_err}
    }

    pub fn check_listening(&self) -> Result<()> {
        match &*self.state.lock() {
            State { ending: Some(_), .. } => {
                Err(Fault::new(Code::TerminalJobNotRunning, "The job has ended"))
            }
            State { input: None, .. } => {
                Err(Fault::new(Code::TerminalJobNotInteractive, "The job takes no input"))
            }
            _ => Ok(()),
        }
    }

    pub fn send(&self, bytes: &[u8]) -> Result<()> {
        self.check_listening()?;
        let written = self.state.lock().input.as_mut().map_or(Ok(0), |input| input.write(bytes)).unwrap_or(0);
        if written < bytes.len() {
            return Err(Fault::new(
                Code::TerminalJobNotReading,
                format!("The job took only {written} of {} bytes", bytes.len()),
            ));
        }
        Ok(())
    }

    /// Ends the whole tree, and says whether it is gone.
    pub fn stop(&self) -> bool {
        self.control.ask_to_stop();
        let mut state = self.state.lock();
        self.ended.wait_while_for(&mut state, |state| state.ending.is_none(), Duration::from_secs(10));
        state.ending.is_some()
    }
}

impl Watch {
    /// Collects output until the process has ended. It is stopped at `deadline`, or when `interrupted`
    /// says so, which is asked at least once in each `glance`.
    pub fn follow(
        mut self,
        process: &Process,
        deadline: Option<Instant>,
        glance: Option<Duration>,
        mut interrupted: impl FnMut() -> bool,
    ) {
        let (mut stopping, mut timed_out, mut buffer) = (false, false, vec![0; BUFFER]);
        loop {
            if !stopping {
                timed_out = deadline.is_some_and(|deadline| deadline <= Instant::now());
                stopping = timed_out || interrupted();
                if stopping {
                    process.control.ask_to_stop();
                }
            }
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let pause = left
                .into_iter()
                .chain(glance)
                .min()
                .filter(|_| !stopping)
                .and_then(|pause| Timespec::try_from(pause).ok());
            let outputs = self.outputs.iter().flatten().map(|output| PollFd::new(output, PollFlags::IN));
            let mut watched: Vec<_> =
                [PollFd::new(&process.control.0, PollFlags::IN)].into_iter().chain(outputs).collect();
            if poll(&mut watched, pause.as_ref()).is_ok() && !watched[0].revents().is_empty() {
                break;
            }
            self.collect(process, &mut buffer);
        }
        let report = process.control.receive();
        let (code, signal) = match report {
            Ok(Report::Ended { code, signal }) => (code, signal),
            _ => (None, Some(rustix::process::Signal::KILL.as_raw())),
        };
        // Bounded, since an unconfined command may have handed its streams to something that lives on.
        _ = (0..64).all(|_| self.collect(process, &mut buffer));
        let mut supervisor = self.supervisor;
        // Once the command's whole tree is gone, only ports make the sandbox's slow end worth waiting for.
        if matches!(report, Ok(Report::Ended { .. })) && process.spec.ports.is_empty() {
            _ = std::thread::Builder::new().spawn(move || supervisor.wait());
        } else {
            _ = supervisor.wait();
        }
        let mut swept = Swept::default();
        process.spec.guards.iter().for_each(|guard| guard.sweep(&self.vouched, &mut swept));
        let mut state = process.state.lock();
        (state.input, state.ending) =
            (None, Some(Ending { at: Time::now(), code, signal, timed_out, swept }));
        process.ended.notify_all();
    }

    /// Reads what is ready on each stream, and says whether there was any.
    fn collect(&mut self, process: &Process, buffer: &mut [u8]) -> bool {
        let mut any = false;
        for (index, output) in self.outputs.iter_mut().enumerate() {
            match output.as_mut().map(|stream| stream.read(buffer)) {
                Some(Ok(read @ 1..)) => {
                    process.state.lock().printed[index].push(&buffer[..read]);
                    any = true;
                }
                Some(Err(error))
                    if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
                _ => *output = None,
            }
        }
        any
    }
}

/// Starts a supervisor, hands it `theirs`, and returns once its command has started.
pub(super) fn supervised(
    launcher: &Launcher,
    spec: &Spec,
    confinement: &Confinement,
    launch: &TerminalOperation,
    theirs: Vec<OwnedFd>,
) -> Result<(Child, Control)> {
    let failed = |cause: &str| Fault::new(Code::TerminalSandboxFailed, cause.trim());
    let (ours, line) = UnixStream::pair().or_fault("the supervisor")?;
    let mut supervisor = launcher
        .command(spec, confinement)
        .ok_or_else(|| failed("The sandbox that was approved has stopped working"))?
        .stdin(OwnedFd::from(line))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()
        .map_err(|error| failed(&format!("The supervisor did not start: {error}")))
        .inspect_err(|_| launcher.forget())?;
    let control = Control(ours);
    let report = control.send_spec(spec, &theirs).and_then(|()| control.receive());
    drop(theirs);
    if !matches!(report, Ok(Report::Started)) {
        drop(control);
        let complaint = supervisor.wait_with_output().map(|ended| ended.stderr).unwrap_or_default();
        return Err(not_started(launch, report.ok()).unwrap_or_else(|| {
            launcher.forget();
            failed(&format!("The sandbox did not start: {}", String::from_utf8_lossy(&complaint)))
        }));
    }
    drop(supervisor.stderr.take());
    Ok((supervisor, control))
}

/// The fault of a supervisor that ran, but could not start its command.
fn not_started(launch: &TerminalOperation, report: Option<Report>) -> Option<Fault> {
    let Some(Report::NotStarted { errno, message }) = report else { return None };
    let command = launch.command.as_deref().unwrap_or_default();
    let unseen = "or its interpreter is not in the sandbox; the person can add its folder to sandbox.readPaths in the policy";
    Some(match errno.map(Errno::from_raw_os_error) {
        Some(Errno::NOENT) => {
            Fault::new(Code::TerminalCommandNotFound, format!("'{command}' {unseen}")).about(command)
        }
        Some(Errno::ACCESS) => {
            Fault::new(Code::TerminalCommandNotExecutable, format!("'{command}' {unseen}")).about(command)
        }
        Some(Errno::NOEXEC) => {
            Fault::new(Code::TerminalCommandNotExecutable, format!("'{command}' is no program"))
                .about(command)
        }
        _ => Fault::new(Code::TerminalSandboxFailed, format!("'{command}' could not be confined: {message}")),
    })
}

fn signal_name(number: i32) -> String {
    signal_hook::low_level::signal_name(number).map_or_else(|| format!("SIG{number}"), String::from)
}
