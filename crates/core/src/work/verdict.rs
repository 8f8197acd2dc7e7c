//! From what the checks found to whether the work is accepted.

use melra_protocol::{
    Code, Fault, Id, Result, Time,
    receipt::Strength,
    work::{Check, Ending, Fingerprint, Happening, Report, State, Verdict, Verification},
};

use super::{Applied, Item, Stage};

/// What the kernel saw of one revision of a contract, in one state of the workspace.
#[derive(Debug, Clone)]
pub struct Findings {
    pub revision: u32,
    pub fingerprint: Fingerprint,
    /// The contract's commands, in order, as far as they were run.
    pub checks: Vec<Check>,
    pub disturbed: Vec<String>,
    pub outside_scope: Vec<String>,
    /// Whether a person accepts the work, if one has just said.
    pub review: Option<bool>,
}

impl Item {
    /// Asking for a check of work that one holds is a claim that it is done.
    pub fn begin_verification(&mut self, lease: Option<Id>, now: Time) -> Applied {
        let mut happenings = Vec::new();
        match lease {
            Some(lease) if self.stage == Stage::Claimed => {
                happenings =
                    self.report(lease, &Report { ending: Ending::Done, remarks: Vec::new() }, now)?;
            }
            Some(lease) => self.held(lease, now).map(drop)?,
            None if self.stage == Stage::Claimed => self.check_unheld()?,
            None => {}
        }
        self.check_verifiable().map(|()| happenings)
    }

    pub fn check_verifiable(&self) -> Result<()> {
        if self.awaits_approval() && !self.is_finished() {
            let cause = format!("No person has approved the contract of item {}", self.id);
            return Err(Fault::new(Code::ContractNotApproved, cause));
        }
        match self.state() {
            State::Ready | State::Submitted | State::Verified => Ok(()),
            _ => Err(self.conflict("verified")),
        }
    }

    /// The latest verification, unless the contract or the workspace has changed since.
    pub fn current_verification(&self, workspace: &Fingerprint) -> Option<&Verification> {
        self.verification.as_ref().filter(|it| it.revision == self.revision && it.fingerprint == *workspace)
    }

    /// A person's rejection of the work, unless the item has since been submitted, retried or claimed anew.
    pub fn rejection(&self) -> Option<&Verification> {
        let last = self.verification.as_ref().filter(|it| it.revision == self.revision)?;
        let stands = match (&self.stage, &self.lease) {
            (Stage::Claimed, Some(lease)) => lease.claimed_at <= last.at,
            (Stage::Open | Stage::Failed(_), _) => self.updated_at <= last.at,
            _ => false,
        };
        (stands && last.verdict == Verdict::Failed && last.strength == Strength::Attested).then_some(last)
    }

    /// The checks that need not run again, because an unfinished verification of this very workspace got
    /// past them. So one that waits for a person, or outlasts its caller, goes on where it stopped.
    pub fn checks_passed(&self, workspace: &Fingerprint) -> Vec<Check> {
        let unfinished = self
            .current_verification(workspace)
            .filter(|it| it.verdict == Verdict::Inconclusive && it.disturbed.is_empty());
        let checks = unfinished.into_iter().flat_map(|it| &it.checks);
        checks.take_while(|check| check.verdict() == Verdict::Passed).cloned().collect()
    }

    /// Records a verification, whose receipt will have the id `receipt`.
    pub fn conclude(&mut self, findings: Findings, receipt: Id, now: Time) -> Applied {
        self.check_revision(findings.revision)?;
        self.check_verifiable()?;
        if let Some(accepted) = findings.review {
            self.accepted = accepted.then(|| findings.fingerprint.clone());
        }
        let reviewed = self.accepted.as_ref() == Some(&findings.fingerprint);
        let by_person = self.contract.needs_review();
        let settled = self.shortfall(&findings);
        let awaits_review = settled.is_none() && by_person && !reviewed;
        let (verdict, reason) = settled.unwrap_or_else(|| match (by_person, reviewed) {
            (false, _) => (Verdict::Passed, "every command exited 0".into()),
            (true, true) => (Verdict::Passed, "a person accepted the work".into()),
            (true, false) => (Verdict::Inconclusive, "it awaits a person's review".into()),
        });

        let is_held = self.lease.as_ref().is_some_and(|lease| now < lease.expires_at);
        match verdict {
            Verdict::Passed => (self.stage, self.lease) = (Stage::Verified, None),
            Verdict::Failed if is_held => self.stage = Stage::Claimed,
            // Where nobody has said that it is done, a failure is no news.
            Verdict::Failed if self.stage != Stage::Open => {
                (self.stage, self.lease) = (Stage::Failed(reason.clone()), None);
            }
            Verdict::Failed | Verdict::Inconclusive => {}
        }
        let Findings { revision, fingerprint, checks, disturbed, outside_scope, review } = findings;
        let attested = review == Some(false) || by_person && verdict == Verdict::Passed;
        self.verification = Some(Verification {
            verdict,
            reason: reason.clone(),
            strength: if attested { Strength::Attested } else { Strength::Observed },
            at: now,
            receipt_id: receipt,
            revision,
            fingerprint,
            checks,
            awaits_review,
            disturbed,
            outside_scope,
        });
        let reviewed = review.map(|accepted| Happening::Reviewed { accepted });
        Ok(reviewed.into_iter().chain([Happening::Checked { verdict, reason }]).collect())
    }

    /// What keeps the work from passing, apart from a review that is yet to come.
    fn shortfall(&self, findings: &Findings) -> Option<(Verdict, String)> {
        let first = |verdict: Verdict| {
            let check = findings.checks.iter().find(|check| check.verdict() == verdict)?;
            Some((verdict, format!("the command '{}' {}", check.command_id, check.detail)))
        };
        let rejected =
            (findings.review == Some(false)).then(|| (Verdict::Failed, "a person rejected the work".into()));
        let not_run = self.contract.commands.get(findings.checks.len());
        let not_run = not_run.map(|command| format!("the command '{}' has not run", command.id));
        let disturbed = findings.disturbed.first();
        let disturbed =
            disturbed.map(|path| format!("the workspace changed while the commands ran, at {path}"));
        rejected
            .or_else(|| first(Verdict::Failed))
            .or_else(|| first(Verdict::Inconclusive))
            .or_else(|| not_run.or(disturbed).map(|reason| (Verdict::Inconclusive, reason)))
    }
}
