//! Commands and background jobs. There is no shell: a command is a program and its arguments.

mod capture;
mod describe;
mod hint;
mod jobs;
mod process;
pub(crate) mod program;
pub(crate) mod service;
mod spec;
pub(crate) mod streams;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jobs::{Job, Jobs};
use melra_kernel::{
    Permit,
    adapter::{Adapter, Draft, Located, Prepared},
};
use melra_protocol::{
    Code, Fault, Output, Result,
    operation::{Kind, Operation, TerminalAction, TerminalOperation},
    output,
    request::Effect,
};
use process::Process;

use crate::sandbox::Launcher;

/// How often a running command looks whether its task was cancelled.
const GLANCE: Duration = Duration::from_millis(25);

pub(crate) struct Terminal {
    launcher: Launcher,
    jobs: Jobs,
}

impl Terminal {
    pub fn new(launcher: Launcher, on_job_end: Arc<dyn Fn() + Send + Sync>) -> Self {
        Self { launcher, jobs: Jobs::new(on_job_end) }
    }

    fn run(&self, permit: &Permit, launch: &TerminalOperation) -> Result<Output> {
        let (process, watch) = Process::start(&self.launcher, permit, launch)?;
        let mut interrupted = None;
        let deadline = launch.timeout_ms.map(|timeout| Instant::now() + timeout.millis());
        watch.follow(&process, deadline, Some(GLANCE), || {
            interrupted = permit.check().err();
            interrupted.is_some()
        });
        if let Some(mut fault) = interrupted {
            let set_aside = process.ending().and_then(|mut ending| ending.remove("setAside"));
            fault
                .message
                .extend(set_aside.map(|paths| format!(" Files that it created were set aside: {paths}")));
            return Err(fault);
        }
        let mut output = output! {"command": launch.command, "args": launch.args, "cwd": process.cwd};
        output.extend(process.ending().into_iter().flatten());
        output.extend(process.printed(launch.max_output_chars.count()));
        let succeeded = output["exitCode"] == 0 && output["timedOut"] == false;
        output.insert("success".into(), succeeded.into());
        Ok(output)
    }
}

impl Adapter for Terminal {
    fn kind(&self) -> Kind {
        Kind::Terminal
    }

    fn locate(&self, draft: Draft<'_>) -> Result<Located> {
        let terminal = terminal_of(draft.operation)?;
        if !terminal.action.launches() {
            let job = self.jobs.find(terminal, draft.confinement)?;
            return Ok(Located {
                program: Some(job.program.clone()),
                job: Some(Box::new(job.launch.clone())),
                ..Located::default()
            });
        }
        let program = program::find(terminal, draft.confinement, self.launcher.choose(draft.confinement))?;
        Ok(Located { program: Some(program), ..Located::default() })
    }

    fn prepare(&self, draft: Draft<'_>, located: &Located, effect: Effect) -> Result<Prepared> {
        let terminal = terminal_of(draft.operation)?;
        check_text(terminal)?;
        match (&located.program, terminal.action) {
            (Some(program), TerminalAction::Run | TerminalAction::Start) => {
                describe::launch(terminal, program, draft.confinement, effect)
            }
            (_, TerminalAction::Send | TerminalAction::Stop) => {
                describe::order(terminal, &*self.jobs.find(terminal, draft.confinement)?)
            }
            _ => Ok(Prepared::default()),
        }
    }

    fn perform(&self, permit: Permit) -> Result<Output> {
        let terminal = terminal_of(permit.operation())?;
        let job = || self.jobs.find(terminal, permit.confinement());
        let with_output = |job: &Job| {
            job.status().into_iter().chain(job.process.printed(terminal.max_output_chars.count()))
        };
        match terminal.action {
            TerminalAction::Run => self.run(&permit, terminal),
            TerminalAction::Start => self.jobs.start(&self.launcher, &permit, terminal),
            TerminalAction::Status => Ok(job()?.status()),
            TerminalAction::Output => Ok(with_output(&*job()?).collect()),
            TerminalAction::Send => {
                let (job, input) = (job()?, typed(terminal).unwrap_or_default());
                job.process.send(input.as_bytes())?;
                Ok(output! {"success": true, "sent": true, "bytes": input.len()}
                    .into_iter()
                    .chain(job.status())
                    .collect())
            }
            TerminalAction::Stop => {
                let job = job()?;
                Ok(output! {"stopped": job.process.stop()}.into_iter().chain(with_output(&job)).collect())
            }
        }
    }

    fn background_work(&self) -> usize {
        self.jobs.running().len()
    }

    fn shut_down(&self) {
        std::thread::scope(|scope| {
            for job in self.jobs.running() {
                scope.spawn(move || job.process.stop());
            }
        });
    }
}

fn terminal_of(operation: &Operation) -> Result<&TerminalOperation> {
    match operation {
        Operation::Terminal(terminal) => Ok(terminal),
        _ => Err(Fault::new(Code::InvalidInput, "That is not a terminal operation")),
    }
}

/// The input as the program receives it.
fn typed(terminal: &TerminalOperation) -> Option<String> {
    let input = terminal.input.as_deref()?;
    Some(if terminal.append_newline && !input.ends_with('\n') { format!("{input}\n") } else { input.into() })
}

fn check_text(terminal: &TerminalOperation) -> Result<()> {
    let variables = terminal.env.iter().flatten();
    if let Some((name, _)) = variables.clone().find(|(name, _)| name.is_empty() || name.contains(['=', '\0']))
    {
        return Err(Fault::new(Code::EnvironmentVariableNotAllowed, "That is no variable name")
            .about(name.split(['=', '\0']).next().unwrap_or_default()));
    }
    let mut texts = terminal
        .arguments()
        .into_iter()
        .chain(variables.map(|(_, value)| value.as_str()))
        .chain(terminal.input.as_deref());
    if texts.any(|text| text.contains('\0')) {
        return Err(Fault::new(
            Code::TerminalInputContainsNull,
            "An argument, a variable or the input has a NUL in it",
        ));
    }
    Ok(())
}
