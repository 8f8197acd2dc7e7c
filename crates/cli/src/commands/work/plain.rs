//! The ledger in lines, for a person. Whoever prints them makes them visible.

use melra_protocol::work::{Claim, Detail, Event, GoalSummary, Happening, Rehearsal, Summary, Verification};
use serde_json::json;

pub(super) fn goal(summary: &GoalSummary) -> String {
    let counts: Vec<String> =
        summary.counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
    let counts = if counts.is_empty() { "no items".into() } else { counts.join(", ") };
    format!("{}  {}  ({counts})", summary.goal.id, summary.goal.title)
}

pub(super) fn item(item: &Summary) -> String {
    let role = item.role.as_ref().map(|role| format!("[{role}] "));
    let held = item.holder.as_ref().map(|it| format!("held by {} until {}", it.agent, it.expires_at));
    let remark = held.or_else(|| item.reason.clone()).map(|remark| format!("  ({remark})"));
    let (state, objective) = (item.state.as_str(), item.objective.as_str());
    format!(
        "{}  {state:<9}  {}{objective:.100}{}",
        item.id,
        role.unwrap_or_default(),
        remark.unwrap_or_default()
    )
}

pub(super) fn claim(claim: &Claim) -> [String; 2] {
    [item(&claim.summary), format!("  token: {}", json!(claim.token).as_str().unwrap_or_default())]
}

pub(super) fn detail(detail: &Detail) -> Vec<String> {
    let approval = if detail.summary.approved { "approved" } else { "not approved" };
    let checked = if detail.stale { "Verification (stale)" } else { "Verification" };
    let sections: [(String, Vec<String>); 6] = [
        (format!("Contract, revision {}, {approval}", detail.revision), detail.contract.terms()),
        ("Waits on".into(), strings(&detail.summary.depends_on)),
        ("Notes, as claimed".into(), strings(&detail.notes)),
        ("Effects, from receipts".into(), strings(&detail.effects)),
        ("Launches and verifications".into(), strings(&detail.receipts)),
        (checked.into(), detail.verification.iter().flat_map(verification).collect()),
    ];
    let mut lines = vec![item(&detail.summary)];
    for (title, body) in sections.into_iter().filter(|(_, body)| !body.is_empty()) {
        lines.extend([String::new(), title]);
        lines.extend(body.iter().map(|line| format!("  {line}")));
    }
    lines
}

pub(super) fn verification(found: &Verification) -> Vec<String> {
    let mut lines = vec![format!("{}: {} ({})", found.verdict, found.reason, found.strength)];
    for check in &found.checks {
        lines.push(format!("  {} {}", check.command_id, check.detail));
        lines.extend(check.output.lines().map(|line| format!("    {line}")));
    }
    lines.extend(found.outside_scope.iter().map(|path| format!("  changed outside the scope: {path}")));
    lines
}

pub(super) fn rehearsal(rehearsal: &Rehearsal) -> Vec<String> {
    let commands = rehearsal.commands.iter().map(|command| match &command.policy.detail {
        Some(refusal) => format!("{}: {}  (refused. {refusal})", command.id, command.line),
        None => format!("{}: {}", command.id, command.line),
    });
    let approval = rehearsal.awaits_approval.then(|| "A person must first approve the contract.".to_owned());
    let review = rehearsal.needs_review.then(|| "A person must review the work.".to_owned());
    commands.chain(approval).chain(review).collect()
}

pub(super) fn event(event: &Event) -> String {
    let more = match &event.happening {
        Happening::Claimed { agent, .. }
        | Happening::Released { agent }
        | Happening::LeaseExpired { agent } => agent.to_string(),
        Happening::Reported { agent, ending } => format!("{agent}: {ending}"),
        Happening::Noted { note } => format!("{} by {}: {}", note.kind, note.agent, note.text),
        Happening::EffectStarted { capability, target, .. } => format!("{capability} {target}"),
        Happening::Checked { verdict, reason } => format!("{verdict}: {reason}"),
        Happening::DependencyAdded { on } => on.to_string(),
        _ => String::new(),
    };
    format!(
        "{:>4}  {}  {:<9}  {} {more}",
        event.sequence,
        event.at,
        event.state.as_str(),
        event.happening.name()
    )
}

fn strings(values: &[impl ToString]) -> Vec<String> {
    values.iter().map(ToString::to_string).collect()
}
