//! What must not compile. Each case's error is checked too, so that none fails for some other reason.

#[test]
fn no_adapter_runs_without_a_permit_and_no_agent_approves() {
    trybuild::TestCases::new().compile_fail("tests/forbidden/*.rs");
}
