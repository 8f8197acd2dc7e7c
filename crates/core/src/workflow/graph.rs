//! The order of a definition's nodes, and whether it has one.

use std::collections::BTreeSet;

use melra_protocol::{
    Code, Fault, Result,
    workflow::{Definition, Node, NodeId, NodeKind},
};

/// Refuses a definition that could not run to its end, naming the node and the cause.
pub fn validate(definition: &Definition) -> Result<()> {
    let mut seen = BTreeSet::new();
    if let Some(node) = definition.nodes.iter().find(|node| !seen.insert(&node.id)) {
        return Err(Fault::new(Code::WorkflowNodeIdDuplicate, format!("Two nodes are called '{}'", node.id)));
    }
    definition.nodes.iter().try_for_each(|node| check_links(definition, node))?;

    let mut left: Vec<_> =
        definition.nodes.iter().map(|node| (&node.id, prerequisites(definition, node))).collect();
    let mut ordered = BTreeSet::new();
    while !left.is_empty() {
        let free: Vec<_> =
            left.extract_if(.., |(_, needs)| needs.is_subset(&ordered)).map(|(id, _)| id).collect();
        if free.is_empty() {
            let names: Vec<_> = left.iter().take(10).map(|(id, _)| format!("'{id}'")).collect();
            return Err(Fault::new(
                Code::WorkflowDependencyCycle,
                format!("These wait on each other, or on some that do: {}", names.join(", ")),
            ));
        }
        ordered.extend(free);
    }
    Ok(())
}

fn check_links(definition: &Definition, node: &Node) -> Result<()> {
    let id = &node.id;
    let refuse = |code, cause: String| Fault::new(code, format!("The node '{id}' {cause}")).about(id);
    for other in node.depends_on.iter() {
        match definition.node(other) {
            _ if other == id => {
                return Err(refuse(Code::WorkflowNodeSelfDependency, "depends on itself".into()));
            }
            None => {
                return Err(refuse(
                    Code::WorkflowDependencyMissing,
                    format!("depends on '{other}', which is no node"),
                )
                .about(format!("{id}:{other}")));
            }
            Some(found) if is_compensation(found) && !is_compensation(node) => {
                return Err(refuse(
                    Code::WorkflowDependsOnCompensation,
                    format!("depends on '{other}', which runs only after a failure"),
                ));
            }
            Some(_) => {}
        }
    }
    if node.kind.requests().iter().any(|request| request.idempotency_key.is_some()) {
        return Err(Fault::new(
            Code::InvalidInput,
            format!("The node '{id}' gives an idempotencyKey, and each step gets its own"),
        ));
    }
    if node.kind.requests().iter().any(|request| request.lease_token.is_some()) {
        return Err(Fault::new(
            Code::InvalidInput,
            format!("The node '{id}' gives a leaseToken, and a definition keeps none"),
        ));
    }
    let operation = |other: &NodeId, missing, wrong| match definition.node(other) {
        Some(found @ Node { kind: NodeKind::Operation(_), .. }) => Ok(found),
        Some(_) => Err(refuse(wrong, format!("names '{other}', which is not an operation"))),
        None => Err(refuse(missing, format!("names '{other}', which is no node"))),
    };
    match &node.kind {
        NodeKind::Approval(it) => {
            let target = operation(
                &it.for_node_id,
                Code::WorkflowApprovalTargetMissing,
                Code::WorkflowApprovalTargetMissing,
            )?;
            let precedes = target.depends_on.contains(id).then_some(());
            precedes.ok_or_else(|| {
                refuse(
                    Code::WorkflowApprovalMustPrecedeTarget,
                    format!("is not in the dependsOn of '{}'", target.id),
                )
            })
        }
        NodeKind::Compensation(it) => operation(
            &it.for_node_id,
            Code::WorkflowCompensationTargetMissing,
            Code::WorkflowCompensationTargetNotOperation,
        )
        .map(drop),
        NodeKind::Condition(it) => operation(
            &it.source_node_id,
            Code::WorkflowConditionSourceMissing,
            Code::WorkflowConditionSourceNotOperation,
        )
        .map(drop),
        _ => Ok(()),
    }
}

/// The nodes that must be done before this one starts: those that it names, and those that it implies.
///
/// An approval runs its target, so it also waits for all else that the target waits for.
pub(super) fn prerequisites<'a>(definition: &'a Definition, node: &'a Node) -> BTreeSet<&'a NodeId> {
    let mut needs: BTreeSet<_> = node.depends_on.iter().collect();
    match &node.kind {
        NodeKind::Condition(condition) => needs.extend([&condition.source_node_id]),
        NodeKind::Approval(approval) => {
            let before_target = definition
                .node(&approval.for_node_id)
                .into_iter()
                .flat_map(|target| target.depends_on.iter());
            for other in before_target.filter_map(|id| definition.node(id)) {
                match &other.kind {
                    NodeKind::Approval(twin) if twin.for_node_id == approval.for_node_id => {
                        needs.extend(other.depends_on.iter().filter(|id| **id != node.id));
                    }
                    _ => needs.extend([&other.id]),
                }
            }
        }
        _ => {}
    }
    needs
}

pub(super) const fn is_compensation(node: &Node) -> bool {
    matches!(node.kind, NodeKind::Compensation(_))
}
