//! Items among other items: creating them, linking them, and passing a change on to dependents.

use std::{
    collections::{BTreeSet, VecDeque},
    path::Path,
};

use melra_protocol::{
    Code, Fault, Id, Time,
    work::{Contract, Event, Happening, Name, NoteKind, Steps},
};

use super::{Applied, Item, Stage, Standing, not_found};

const DEPENDENCIES: usize = 100;

/// Where items are kept. If a command fails, its caller throws away all that it has put.
pub trait Book {
    type Error: From<Fault>;

    fn item(&self, id: Id) -> Result<Item, Self::Error>;
    fn dependents(&self, id: Id) -> Result<Vec<Id>, Self::Error>;
    /// Keeps an item, and appends its newest events.
    fn put(&mut self, item: &Item, events: &[Event]) -> Result<(), Self::Error>;
}

/// An item that is about to be created. Its contract has been checked.
#[derive(Debug, Clone)]
pub struct Draft {
    pub id: Id,
    pub goal: Option<Id>,
    pub role: Option<Name>,
    pub run: Option<Id>,
    pub contract: Contract,
    pub depends_on: Vec<Id>,
}

pub fn create<B: Book>(book: &mut B, workspace: &Path, draft: Draft, now: Time) -> Result<Item, B::Error> {
    let Draft { id, goal, role, run, contract, depends_on } = draft;
    let depends_on = Vec::from_iter(BTreeSet::from_iter(depends_on));
    let mut happenings = vec![Happening::Created { digest: contract.digest() }];
    happenings.extend(depends_on.iter().map(|on| Happening::DependencyAdded { on: *on }));
    let mut item = Item {
        id,
        workspace: workspace.into(),
        goal,
        role,
        run,
        contract,
        revision: 1,
        approved: false,
        superseded: None,
        upstream: upstream(book, workspace, &depends_on)?,
        depends_on,
        stage: Stage::Open,
        lease: None,
        claims: 0,
        claim_key: None,
        accepted: None,
        verification: None,
        open_steps: Steps::default(),
        handoff: None,
        events: 0,
        created_at: now,
        updated_at: now,
    };
    keep(book, &mut item, happenings, now).map(|()| item)
}

/// Runs a command on an item, and brings all that depends on it up to date.
pub fn apply<B: Book>(
    book: &mut B,
    id: Id,
    now: Time,
    command: impl FnOnce(&mut Item) -> Applied,
) -> Result<Item, B::Error> {
    let before = book.item(id)?;
    let mut item = before.clone();
    let happenings = command(&mut item)?;
    if item != before || !happenings.is_empty() {
        keep(book, &mut item, happenings, now)?;
    }
    let mut changed = VecDeque::from_iter((item.standing() != before.standing()).then_some(id));
    while let Some(source) = changed.pop_front() {
        for id in book.dependents(source)? {
            let mut dependent = book.item(id)?;
            let (state, standing) = (dependent.state(), dependent.standing());
            let found = upstream(book, &dependent.workspace, &dependent.depends_on)?;
            if std::mem::replace(&mut dependent.upstream, found) != found {
                let moved = (dependent.state() != state).then_some(Happening::DependenciesChanged);
                keep(book, &mut dependent, Vec::from_iter(moved), now)?;
                changed.extend((dependent.standing() != standing).then_some(id));
            }
        }
    }
    Ok(item)
}

/// Makes the item `id` wait for the item `on`.
pub fn depend<B: Book>(book: &mut B, id: Id, on: Id, now: Time) -> Result<Item, B::Error> {
    let refuse = |cause: String| Fault::new(Code::WorkGraphInvalid, cause);
    let item = book.item(id)?;
    if item.depends_on.contains(&on) {
        return Ok(item);
    }
    if item.depends_on.len() >= DEPENDENCIES {
        return Err(refuse(format!("An item has at most {DEPENDENCIES} dependencies")).into());
    }
    let added = upstream(book, &item.workspace, &[on])?;
    let (mut ahead, mut seen) = (vec![on], BTreeSet::new());
    while let Some(next) = ahead.pop() {
        if next == id {
            return Err(refuse(format!("Item {id} would wait on itself, through {on}")).into());
        }
        if seen.insert(next) {
            ahead.extend(book.item(next)?.depends_on);
        }
    }
    apply(book, id, now, |item| {
        if !matches!(item.stage, Stage::Open | Stage::Failed(_) | Stage::Blocked(_)) {
            return Err(item.conflict("given a dependency"));
        }
        item.depends_on.push(on);
        item.upstream = item.upstream.max(added);
        Ok(vec![Happening::DependencyAdded { on }])
    })
}

/// The worst standing among these items. Those of another workspace do not exist.
fn upstream<B: Book>(book: &B, workspace: &Path, dependencies: &[Id]) -> Result<Standing, B::Error> {
    let mut worst = Standing::Met;
    for id in dependencies {
        let dependency = book.item(*id)?;
        if dependency.workspace != workspace {
            return Err(not_found(*id).into());
        }
        worst = worst.max(dependency.standing());
    }
    Ok(worst)
}

fn keep<B: Book>(
    book: &mut B,
    item: &mut Item,
    happenings: Vec<Happening>,
    at: Time,
) -> Result<(), B::Error> {
    let (state, numbered) = (item.state(), (item.events + 1..).zip(happenings));
    let events: Vec<_> =
        numbered.map(|(sequence, happening)| Event { sequence, at, state, happening }).collect();
    for event in &events {
        if let Happening::Noted { note } = &event.happening
            && note.kind == NoteKind::Checkpoint
        {
            item.open_steps = note.next.clone();
        }
    }
    (item.events, item.updated_at) = (item.events + events.len() as i64, at);
    book.put(item, &events)
}
