//! The record, as the person sees it: with the real goal, arguments and diff.

use melra_protocol::{
    Fault, Id, Output, Result, Time,
    console::{Audit, CheckedReceipt, Row, TaskDetail, Undo},
    operation::Operation,
    question::Preview,
    request::Request,
    settings::{Client, Settings},
    task::{Proof, Status, Task},
    text::{command_line, visible, visible_lines},
};

use super::Operator;
use crate::{
    Caller,
    audit::{Line, SignedHead, Verifier},
    desk::Topic,
    pipeline, recovery,
    store::{Db, Payload, Stored, TaskRecord},
    view,
};

/// Rows read under one hold of the store, so that agents get their turns in between.
const PAGE: u32 = 200;

impl Operator {
    /// Tasks planned before the one at `before`, newest first.
    pub fn activity(&self, before: Option<i64>, limit: u32) -> Result<Vec<Row>> {
        let ids =
            self.kernel.store.read(|db| db.recent_tasks(before.unwrap_or(i64::MAX), limit.min(5 * PAGE)))?;
        // A damaged task is left out here, and named by the audit.
        Ok(ids
            .into_iter()
            .flat_map(|id| self.kernel.store.read(|db| db.task(id)))
            .map(|task| row(&task))
            .collect())
    }

    pub fn detail(&self, id: Id) -> Result<TaskDetail> {
        let task = self.task(id)?;
        let asked = self
            .kernel
            .desk
            .find(|asked| asked.topic == Topic::Effect(id), |asked| asked.question.preview.clone());
        self.kernel.store.read(|db| {
            let receipts = task.state.receipts.iter().map(|id| {
                let found = db.receipt(*id)?;
                Ok(CheckedReceipt { id: found.id, intact: found.intact, receipt: found.value })
            });
            Ok(TaskDetail {
                row: row(&task),
                preview: asked.or(db.payload(&task, Payload::Preview)?).unwrap_or_else(|| describe(&task)),
                goal: visible(&task.plan.request.goal),
                principal: task.plan.request.identity.as_ref().map(|identity| visible(&identity.to_string())),
                decision: task.state.decision.clone(),
                fault: task
                    .state
                    .fault
                    .clone()
                    .map(|fault| Fault { message: visible(&fault.message), ..fault }),
                output: db.payload(&task, Payload::Output)?.as_ref().and_then(printed),
                undo: undo(db, &task),
                receipts: receipts.collect::<Stored<_>>()?,
                certificate: task
                    .state
                    .certificate
                    .map(|id| db.certificate(id))
                    .transpose()?
                    .and_then(|found| found.trusted().ok()),
            })
        })
    }

    /// A task of any workspace with its receipts, redacted as agents see them.
    pub fn inspect(&self, id: Id) -> Result<(Task, Proof)> {
        let task = self.task(id)?;
        self.kernel.store.read(|db| Ok((view::task(db, &task)?, view::proof(db, &task)?)))
    }

    pub fn cancel(&self, id: Id) -> Result<()> {
        pipeline::cancel(&self.kernel, id, None).map(drop)
    }

    /// The request that takes a task back, and the settings to send it under. It is an ordinary effect.
    pub fn undo_request(&self, id: Id) -> Result<(Settings, Request)> {
        let task = self.task(id)?;
        Ok((Settings { unhinged: false, ..task.origin.settings.clone() }, pipeline::undo_request(&task)?))
    }

    /// Asks for a task to be taken back, waits for the prompt's answer, and returns the undo's own task.
    pub fn undo(&self, id: Id) -> Result<Id> {
        let (settings, request) = self.undo_request(id)?;
        let agent = self.connect(settings, Client { name: "The MELRA console".into(), program: None });
        let (task, patient) = (agent.submit(request, &Caller::impatient())?.task, Caller::default());
        if let (Status::AwaitingApproval, Some(challenge)) = (task.status, &task.approval) {
            self.await_answer(self.question(Some(challenge.approval_id))?.id, &patient);
            agent.join(task.id, None, &patient)?;
        }
        Ok(task.id)
    }

    pub fn journal_head(&self) -> Result<SignedHead> {
        Ok(self.kernel.store.head()?.0)
    }

    /// The next entries after `after`, up to and including `through`.
    pub fn journal(&self, after: i64, through: i64) -> Result<Vec<Line>> {
        let mut page = self.kernel.store.read(|db| db.journal_page(after, PAGE))?;
        page.retain(|line| line.seq <= through);
        Ok(page)
    }

    /// Checks the journal against its signed head, and every task, receipt and certificate against it.
    pub fn audit(&self) -> Result<Audit> {
        let (head, stored_receipts) = self.kernel.store.head()?;
        let (mut verifier, mut after) = (Verifier::default(), i64::MIN);
        while let page @ [.., last] = self.journal(after, head.seq)?.as_slice() {
            for line in page {
                verifier.feed(line);
                let planned = line.entry["taskId"].as_str().filter(|_| line.entry["event"] == "planned");
                if let Some(id) = planned.and_then(|id| id.parse().ok())
                    && self.kernel.store.read(|db| db.task(id)).is_err()
                {
                    verifier.problem(format!("task {id} is missing or was altered"));
                }
                let started = line.entry["runId"].as_str().filter(|_| line.entry["stateVersion"] == 2);
                if let Some(id) = started.and_then(|id| id.parse().ok())
                    && self
                        .kernel
                        .store
                        .read(|db| db.workflow(id))
                        .and_then(|run| self.kernel.check_history(&run))
                        .is_err()
                {
                    verifier.problem(format!("workflow run {id} is missing or was altered"));
                }
            }
            after = last.seq;
        }
        if stored_receipts > verifier.receipts() {
            verifier.problem("the store holds receipts that the journal does not vouch for".into());
        }
        Ok(verifier.finish(Some(&head), &head.public_key))
    }

    fn task(&self, id: Id) -> Result<TaskRecord> {
        recovery::refresh(&self.kernel, self.kernel.store.read(|db| db.task(id))?)
    }
}

pub(super) fn row(task: &TaskRecord) -> Row {
    let state = &task.state;
    Row {
        seq: task.seq,
        task_id: state.id,
        status: state.status,
        capability: task.operation().capability(),
        target: visible(&subject(task.operation()).unwrap_or_else(|| task.plan.target.clone())),
        client: visible(&task.origin.client.to_string()),
        workspace: visible(&task.workspace().to_string_lossy()),
        effect: state.decision.effect,
        created_at: state.created_at,
        updated_at: state.updated_at,
        expired: state.has_expired(Time::now()),
        channel: state.channel.clone(),
        error: state.fault.as_ref().map(|fault| visible(&fault.token())),
    }
}

/// What an operation acts on, where that says more than its target does.
fn subject(operation: &Operation) -> Option<String> {
    match operation {
        Operation::File(file) => Some(file.path.to_string()),
        Operation::Terminal(terminal) if terminal.action.launches() => {
            Some(command_line(terminal.command.as_deref().into_iter().chain(terminal.arguments())))
        }
        Operation::Terminal(_) | Operation::System(_) => None,
    }
}

/// An operation in a few words: "Read a.txt".
pub(super) fn headline(operation: &Operation) -> String {
    let (initial, rest) = operation.action().split_at(1);
    subject(operation).map_or_else(
        || operation.capability(),
        |subject| format!("{}{rest} {subject}", initial.to_uppercase()),
    )
}

/// A preview for a task that its adapter never described.
pub(super) fn describe(task: &TaskRecord) -> Preview {
    let mut preview = Preview::titled(&headline(task.operation()));
    if let Operation::File(file) = task.operation() {
        let given = [
            ("Destination", file.destination.as_deref()),
            ("Pattern", file.pattern.as_deref()),
            ("Files", file.glob.as_deref()),
        ];
        given
            .into_iter()
            .filter_map(|(label, value)| Some((label, value?)))
            .for_each(|(label, value)| preview.fact(label, value));
    }
    if let Some(detail) = &task.state.decision.detail {
        preview.fact("Refused", detail);
    }
    preview
}

fn printed(output: &Output) -> Option<String> {
    let streams = ["stdout", "stderr"].iter().filter_map(|stream| output.get(*stream)?.as_str());
    Some(visible_lines(&streams.collect::<String>())).filter(|text| !text.is_empty())
}

fn undo(db: Db<'_>, task: &TaskRecord) -> Undo {
    let changed_files = matches!(task.operation(), Operation::File(_))
        && !task.is_repeatable()
        && matches!(task.state.status, Status::VerifiedSuccess | Status::Partial);
    match changed_files.then(|| pipeline::earlier(db, task.workspace(), task.id())) {
        None => Undo::None,
        Some(Ok(_)) => Undo::Available,
        Some(Err(error)) => Undo::Unavailable { reason: Fault::from(error).message },
    }
}
