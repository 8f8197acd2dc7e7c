//! Asks the policy.

use melra_core::policy::{Case, decide};
use melra_protocol::{
    Time,
    request::Request,
    task::{Decision, Outcome},
};

use super::classify::Resolved;
use crate::session::Context;

/// A request that the policy does not refuse. It may still need approval.
#[must_use]
pub(super) struct Authorized {
    pub resolved: Resolved,
    pub decision: Decision,
    _checked: (),
}

pub(super) struct Denied {
    pub decision: Decision,
    pub target: String,
}

pub(super) fn check(
    context: &Context<'_>,
    request: &Request,
    resolved: Resolved,
) -> Result<Authorized, Box<Denied>> {
    let observer = &context.kernel.adapters.observer;
    // Only grants look at these. A path that does not resolve is never read, so it reveals nothing.
    let watched = request.required_evidence.iter().filter(|_| !context.policy.capabilities.is_empty());
    let evidence_paths: Vec<_> = watched
        .filter_map(|predicate| {
            Some((predicate, observer.resolve(predicate.file()?, &context.confinement).ok()?))
        })
        .collect();
    let case = Case {
        request,
        class: &resolved.class,
        located: &resolved.located,
        evidence_paths: &evidence_paths,
        unhinged: context.confinement.unhinged,
        now: Time::now(),
    };
    match decide(&context.policy, case) {
        decision if decision.outcome == Outcome::Deny => {
            Err(Box::new(Denied { decision, target: resolved.class.target }))
        }
        decision => Ok(Authorized { resolved, decision, _checked: () }),
    }
}
