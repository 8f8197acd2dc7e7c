//! A workflow's definition, and the check of its graph.

use std::collections::BTreeSet;

use melra_core::workflow::validate;
use melra_protocol::workflow::Definition;

pub(super) fn check(input: &[u8]) -> bool {
    let Some(definition) = super::read::<Definition>(input).filter(|it| validate(it).is_ok()) else {
        return false;
    };
    // A repeated id, a missing dependency or a cycle each leave this short of a node to take next.
    let mut done = BTreeSet::new();
    while done.len() < definition.nodes.len() {
        let next = definition
            .nodes
            .iter()
            .find(|node| !done.contains(&node.id) && node.depends_on.iter().all(|id| done.contains(id)));
        done.insert(next.expect("a valid definition can run to its end").id.clone());
    }
    true
}
