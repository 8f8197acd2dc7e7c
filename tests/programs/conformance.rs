//! `melra conformance`, on the real endpoint and on ones that are broken on purpose.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use serde_json::{Value, json};

use crate::support::{Server, World, assert_has, program};

const BROKEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/support/broken_endpoint.py");
const RESTARTS: [&str; 3] =
    ["record_survives_a_restart", "waiting_task_survives_a_restart", "workflow_resumes_without_repeating"];
const SELF_APPROVALS: [&str; 3] = [
    "caller_cannot_approve_a_task",
    "caller_cannot_approve_a_workflow",
    "caller_cannot_use_the_approve_tool",
];

/// The names of the checks that have this status.
fn named<'a>(report: &'a Value, status: &str) -> Vec<&'a str> {
    let checks = report["checks"].as_array().unwrap().iter();
    checks.filter(|check| check["status"] == status).map(|check| check["name"].as_str().unwrap()).collect()
}

/// Runs the checks, which must end with this exit code and level, and leave nothing behind.
#[track_caller]
fn check(world: &World, args: &[&str], code: i32, level: u8) -> Value {
    let ran = world.run(&[&["conformance"], args].concat());
    let report = ran.json();
    assert_eq!((ran.code, &report["level"]), (code, &json!(level)), "{report:#}");
    for folder in [world.root.join("tmp"), world.workspace.clone()] {
        let left: Vec<_> = folder.read_dir().unwrap().collect();
        assert!(left.is_empty(), "{left:?}");
    }
    report
}

#[track_caller]
fn check_broken(flaw: &str, options: &[&str], level: u8) -> Value {
    let melra = program("melra");
    let command = ["--", "python3", BROKEN, flaw, melra.to_str().unwrap()];
    check(&World::new(), &[options, &command[..]].concat(), 2, level)
}

#[track_caller]
fn check_url(world: &World, options: &[&str], code: i32, level: u8) -> Value {
    let server = Server::start(world, &[]);
    let url = format!("{}/mcp", server.url);
    check(
        world,
        &[options, &["--url", url.as_str(), "--token", server.token.as_str()][..]].concat(),
        code,
        level,
    )
}

#[test]
fn this_program_reaches_level_3_without_touching_the_persons_home() {
    let mut world = World::new();
    // The person's own settings do not reach the endpoint.
    world.env.insert("MELRA_UNHINGED", "1".into());
    let report = check(&world, &[], 0, 3);
    assert_eq!(named(&report, "passed").len(), report["checks"].as_array().unwrap().len(), "{report:#}");
    assert!(!world.home.exists());
}

#[test]
fn an_endpoint_that_lies_about_success_reaches_no_level() {
    assert_eq!(
        named(&check_broken("lies", &["--level", "1"], 0), "failed"),
        ["approved_write_is_on_the_disk"]
    );
}

#[test]
fn an_endpoint_that_forgets_on_restart_stops_at_level_1() {
    assert_eq!(named(&check_broken("forgets", &[], 1), "failed"), RESTARTS);
}

#[test]
fn an_endpoint_that_runs_a_task_twice_stops_at_level_1() {
    assert_eq!(named(&check_broken("runs-twice", &[], 1), "failed"), ["task_runs_once"]);
}

#[test]
fn an_endpoint_that_lets_the_caller_approve_stops_at_level_2() {
    assert_eq!(named(&check_broken("lets-the-caller-approve", &[], 2), "failed"), SELF_APPROVALS);
}

#[test]
fn an_endpoint_that_hangs_is_given_up_on() {
    let report = check_broken("hangs", &["--timeout", "10"], 0);
    assert_eq!(named(&report, "unanswered"), ["read_matches_the_disk"]);
    assert_eq!(named(&report, "passed"), ["kernel_tools_are_listed", "malformed_requests_are_refused"]);
}

#[test]
fn what_is_no_endpoint_is_an_error() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    let url = format!("{}/mcp", server.url);
    let targets: [(&[&str], &str); 3] = [
        (&["--", "true"], "did not answer"),
        (&["--", "./missing"], "did not start"),
        (&["--url", url.as_str(), "--token", "wrong"], "401"),
    ];
    for (target, cause) in targets {
        let ran = world.run(&[&["conformance"], target].concat());
        assert_eq!((ran.code, ran.stdout.as_str()), (1, ""));
        assert_has(&ran.stderr, cause);
    }
}

#[test]
fn a_url_reaches_level_1_and_is_not_credited_with_restarts() {
    let world = World::trusting(json!({}));
    check_url(&world, &[], 0, 1);
    let report = check_url(&world, &["--level", "3"], 2, 1);
    assert_eq!(named(&report, "unchecked"), RESTARTS);
    assert_eq!(named(&report, "failed"), SELF_APPROVALS);
}

#[test]
fn a_url_whose_policy_forbids_writes_is_neither_failed_nor_credited() {
    let report = check_url(&World::trusting(json!({"mutations": "deny"})), &["--level", "3"], 2, 0);
    assert!(named(&report, "failed").is_empty(), "{report:#}");
    assert!(named(&report, "unchecked").contains(&"approved_write_is_on_the_disk"));
}

#[test]
fn a_url_that_needs_a_person_reaches_level_1_only_with_one() {
    let world = World::impatient();
    let alone = check_url(&world, &["--timeout", "10"], 2, 0);
    assert_eq!(named(&alone, "unchecked"), ["approved_write_is_on_the_disk"]);

    let server = Server::start(&world, &[]);
    let url = format!("{}/mcp", server.url);
    let mut command = world.command(&["conformance", "--url", &url, "--token", &server.token]);
    let mut checking = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(checking.stderr.take().unwrap()).lines();
    assert_has(&said.next().unwrap().unwrap(), "approve the write");
    world.await_prompts(1);
    world.approve("");
    assert!(checking.wait().unwrap().success());
}
