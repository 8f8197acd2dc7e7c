//! Resolves a request's names, and says what kind of effect it is.

use std::path::Path;

use melra_core::classify::{Classification, Located, classify};
use melra_protocol::{
    Code, Fault, Id, Result, limits,
    operation::{FileAction, Operation},
    request::Request,
    task::Status,
};

use crate::{
    adapter::{Draft, Earlier, Prepared},
    change::Change,
    session::Context,
    store::{Db, Payload, Stored},
};

pub(super) struct Resolved {
    pub located: Located,
    pub class: Classification,
    earlier: Option<Earlier>,
    /// Why its names do not resolve. The policy still judges it, and it fails at execute.
    unresolved: Option<Fault>,
}

pub(super) fn resolve(context: &Context<'_>, request: &Request) -> Resolved {
    let (operation, confinement) = (&request.operation, &context.confinement);
    let undone = match operation {
        Operation::File(file) if file.action == FileAction::Undo => file.task_id,
        _ => None,
    };
    let found =
        undone.map(|id| context.kernel.store.read(|db| earlier(db, &confinement.workspace, id))).transpose();
    let found = found.and_then(|earlier| {
        let draft = Draft { operation, confinement, earlier: earlier.as_ref() };
        Ok((context.kernel.adapter(operation.kind())?.locate(draft)?, earlier))
    });
    let unresolved = found.as_ref().err().cloned();
    let (located, earlier) = found.unwrap_or_default();
    Resolved { class: classify(operation, &located), located, earlier, unresolved }
}

impl Resolved {
    /// Exactly what the operation would do now.
    pub fn prepare(&self, context: &Context<'_>, operation: &Operation) -> Result<Prepared> {
        self.unresolved.clone().map_or(Ok(()), Err)?;
        let draft = Draft { operation, confinement: &context.confinement, earlier: self.earlier.as_ref() };
        context.kernel.adapter(operation.kind())?.prepare(draft, &self.located, self.class.effect)
    }
}

/// The change that a task made, with all that is needed to take it back.
pub(crate) fn earlier(db: Db<'_>, workspace: &Path, id: Id) -> Stored<Earlier> {
    let unavailable = |cause: &str| Fault::new(Code::UndoUnavailable, cause);
    let task = db.task_in(workspace, id)?;
    let change = db.payload::<Change>(&task, Payload::Change)?;
    let change = change
        .filter(|_| matches!(task.state.status, Status::VerifiedSuccess | Status::Partial))
        .ok_or_else(|| unavailable("That task completed no file effect, and only those can be undone"))?;
    if !change.is_undoable() {
        return Err(
            unavailable("What it replaced or deleted was too large, or of a kind, that is not kept").into()
        );
    }
    let dropped = || {
        unavailable(&format!(
            "The old content was kept for {} days, or until space ran out",
            limits::UNDO_DAYS
        ))
    };
    let needed = change.lost().into_iter().flat_map(|lost| lost.files());
    let contents = needed
        .map(|digest| Ok((digest, db.preimage(digest)?.ok_or_else(dropped)?)))
        .collect::<Stored<_>>()?;
    Ok(Earlier { change, contents })
}
