//! Eight moments that matter, one test each, on a read, then a file write, then a command.

use std::sync::Barrier;

use melra_kernel::Caller;
use melra_protocol::{
    Code,
    task::Status,
    workflow::{NodeStatus, RunStatus},
};

use crate::{checkers::check, model::Model, play::Play};

/// A play that has just died, `later` points after the one with this label.
fn crashed_at<'m>(model: &'m Model, label: &str, later: usize) -> Play<'m> {
    let mut rehearsal = Play::new(model, Vec::new(), None);
    rehearsal.finish();
    let point =
        rehearsal.machine.state.lock().unwrap().points.iter().position(|point| point == label).unwrap();
    let mut play = Play::new(model, vec![point + later], None);
    while play.answer().and_then(|()| play.advance()).is_some() {}
    play
}

fn node(play: &mut Play<'_>, id: &str) -> NodeStatus {
    play.status().nodes[&id.parse().unwrap()].status
}

fn done_so_far(play: &Play<'_>) -> (usize, usize) {
    let state = play.machine.state.lock().unwrap();
    (state.reads, state.mutations.len())
}

/// Finishes the run, which must then have made each mutation once, with this many reads and prompts.
#[track_caller]
fn assert_finishes(model: &Model, mut play: Play<'_>, reads: usize, prompts: usize) {
    let record = play.finish();
    assert_eq!(check(model, &record), []);
    assert_eq!(
        (record.mutations, done_so_far(&play).0, play.approved.len()),
        (vec!["file".into(), "command".into()], reads, prompts)
    );
}

#[test]
fn a_restart_after_planning() {
    let model = Model::chain();
    let mut play = Play::new(&model, Vec::new(), None);
    let planned = play.status();
    play.restart();
    assert_eq!((play.status().nodes, done_so_far(&play)), (planned.nodes, (0, 0)));
    assert_finishes(&model, play, 1, 2);
}

#[test]
fn a_restart_between_nodes() {
    let model = Model::chain();
    let mut play = Play::new(&model, Vec::new(), None);
    play.advance();
    play.restart();
    assert_eq!(
        (node(&mut play, "n0"), node(&mut play, "n1")),
        (NodeStatus::VerifiedComplete, NodeStatus::Pending)
    );
    assert_finishes(&model, play, 1, 2);
}

#[test]
fn a_restart_after_approval() {
    let model = Model::chain();
    let mut play = Play::new(&model, Vec::new(), None);
    (0..2).for_each(|_| _ = play.advance());
    play.answer();
    play.restart();
    assert_eq!(
        (node(&mut play, "n1"), done_so_far(&play), play.approved.len()),
        (NodeStatus::AwaitingApproval, (1, 0), 1)
    );
    assert_finishes(&model, play, 1, 2);
}

#[test]
fn a_crash_after_the_adapter_and_before_the_receipt() {
    let model = Model::chain();
    let mut play = crashed_at(&model, "after file", 0);
    assert_eq!(node(&mut play, "n1"), NodeStatus::VerifiedComplete);
    let receipts = play.host().0.reader().record(play.approved[0]).unwrap().proof.receipts;
    assert_eq!(
        (receipts.len(), &receipts[0].observed_effect["recovery"]),
        (1, &"independent_reobservation".into())
    );
    assert_finishes(&model, play, 1, 2);
}

#[test]
fn a_crash_after_the_receipt_and_before_the_projection() {
    let model = Model::chain();
    let mut play = crashed_at(&model, "after command", 1);
    assert_eq!(play.status().status, RunStatus::VerifiedComplete);
    let events = play.host().0.reader().run_events(play.run.unwrap(), 0).unwrap();
    assert_eq!(serde_json::json!(events.last())["type"], "workflow.recovered");
    assert!(
        !play.host().0.reader().record(play.approved[1]).unwrap().proof.receipts[0]
            .observed_effect
            .contains_key("recovery")
    );
    assert_finishes(&model, play, 1, 2);
}

#[test]
fn an_interrupted_read() {
    let model = Model::chain();
    let mut play = crashed_at(&model, "after read", 0);
    let row = play.host().0.reader().activity(&Default::default(), None, 1).unwrap().rows.remove(0);
    assert_eq!(
        (row.status, row.error.as_deref()),
        (Status::Planned, Some("interrupted_read_ready_for_retry"))
    );
    assert_finishes(&model, play, 2, 2);
}

#[test]
fn an_interrupted_mutation() {
    let model = Model::chain();
    // A file effect that did not happen runs again under the approval that it had.
    assert_finishes(&model, crashed_at(&model, "before file", 0), 1, 2);

    // A command waits for a person, whether it happened or not. If it did not, it is approved afresh.
    for (label, happened, prompts) in [("after command", 2, 2), ("before command", 1, 3)] {
        let mut play = crashed_at(&model, label, 0);
        (0..3).for_each(|_| _ = play.advance());
        assert_eq!((play.status().status, done_so_far(&play).1), (RunStatus::RecoveryRequired, happened));
        assert_finishes(&model, play, 1, prompts);
    }
}

#[test]
fn two_racing_advances() {
    let model = Model::chain();
    for _ in 0..10 {
        let mut play = Play::new(&model, Vec::new(), None);
        while !play.status().status.is_finished() {
            play.answer();
            let (agent, id, start) = (play.host().1, play.run.unwrap(), Barrier::new(2));
            let race = || {
                start.wait();
                agent.advance(id, &[], &[], &Caller::impatient()).err().map(|fault| fault.code)
            };
            let refusals = std::thread::scope(|scope| {
                [scope.spawn(race), scope.spawn(race)].map(|racer| racer.join().unwrap())
            });
            assert!(
                matches!(
                    refusals,
                    [None, None | Some(Code::WorkflowLeaseHeld)] | [Some(Code::WorkflowLeaseHeld), None]
                ),
                "{refusals:?}"
            );
            play.known = None;
        }
        assert_finishes(&model, play, 1, 2);
    }
}
