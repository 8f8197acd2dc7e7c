//! A policy file, and the judgement of whether saving it needs a person's approval.

use std::sync::LazyLock;

use melra_core::amendment::loosened;
use melra_protocol::{parse, policy::Policy, request::Request, task::Outcome};
use serde::de::DeserializeOwned;

use super::requests::judge;
use crate::seeds;

static POLICIES: LazyLock<Vec<Policy>> = LazyLock::new(|| parsed_seeds("policies"));
static REQUESTS: LazyLock<Vec<Request>> = LazyLock::new(|| parsed_seeds("requests"));

pub(super) fn check(input: &[u8]) -> bool {
    let Some(policy) = super::read::<Policy>(input) else { return false };
    assert!(loosened(&policy, &policy).is_empty(), "it is looser than itself");
    for other in POLICIES.iter() {
        assert_no_silent_widening(other, &policy);
        assert_no_silent_widening(&policy, other);
    }
    true
}

fn assert_no_silent_widening(old: &Policy, new: &Policy) {
    if loosened(old, new).is_empty() {
        let denies = |policy: &Policy, request: &Request| judge(policy, request).outcome == Outcome::Deny;
        let freed = REQUESTS.iter().find(|request| denies(old, request) && !denies(new, request));
        assert!(freed.is_none(), "going from {old:?} to {new:?} needs no approval, and allows {freed:?}");
    }
}

fn parsed_seeds<T: DeserializeOwned>(target: &str) -> Vec<T> {
    seeds(target).iter().filter_map(|seed| parse::file(seed).ok()).collect()
}
