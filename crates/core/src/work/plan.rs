//! Checking a whole graph of items before any of it is created.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use melra_protocol::{
    Code, Fault, Id, Result,
    work::{Name, Plan},
};

use super::{Draft, choose};

pub(super) fn invalid(place: &str, cause: impl Display) -> Fault {
    Fault::new(Code::WorkGraphInvalid, format!("at `{place}`: {cause}"))
}

/// A plan's items by key, each after those that it depends on. With no `roles`, any is allowed.
pub fn drafts(
    plan: &Plan,
    goal: Id,
    roles: &[Name],
    mut fresh: impl FnMut() -> Id,
) -> Result<Vec<(Name, Draft)>> {
    let nodes: Vec<(&Name, &[Name])> = plan.tasks.iter().map(|task| (&task.key, &*task.depends_on)).collect();
    let ordered = order("tasks", &nodes)?;
    let ids: BTreeMap<&Name, Id> = plan.tasks.iter().map(|task| (&task.key, fresh())).collect();
    let drafts = ordered.into_iter().map(|index| {
        let task = &plan.tasks[index];
        if let Some(role) = task.role.as_ref().filter(|role| !roles.is_empty() && !roles.contains(role)) {
            let allowed: Vec<&str> = roles.iter().map(|role| role.as_str()).collect();
            let cause = format!("'{role}' is not one of the roles allowed, {}", allowed.join(", "));
            return Err(invalid(&format!("tasks[{index}].role"), cause));
        }
        let draft = Draft {
            id: ids[&task.key],
            goal: Some(goal),
            role: task.role.clone(),
            run: None,
            contract: choose(task.objective.clone(), task.contract.clone(), &format!("tasks[{index}]."))?,
            depends_on: task.depends_on.iter().map(|key| ids[key]).collect(),
        };
        Ok((task.key.clone(), draft))
    });
    drafts.collect()
}

/// The indexes of `nodes`, each a key and the keys that it waits for, with every one after those and
/// otherwise in the order given. It refuses a repeated key, a dangling dependency and a cycle.
pub(super) fn order<K: Ord + Display>(list: &str, nodes: &[(&K, &[K])]) -> Result<Vec<usize>> {
    let mut places: BTreeMap<&K, usize> = BTreeMap::new();
    for (index, (key, _)) in nodes.iter().enumerate() {
        if places.insert(*key, index).is_some() {
            return Err(invalid(&format!("{list}[{index}]"), format!("'{key}' names an earlier one too")));
        }
    }
    let mut dependents = vec![Vec::new(); nodes.len()];
    for (index, (_, needs)) in nodes.iter().enumerate() {
        for need in *needs {
            let dangling = || invalid(&format!("{list}[{index}].dependsOn"), format!("there is no '{need}'"));
            dependents[*places.get(need).ok_or_else(dangling)?].push(index);
        }
    }
    let mut unmet: Vec<usize> = nodes.iter().map(|(_, needs)| needs.len()).collect();
    let mut free: BTreeSet<usize> = (0..nodes.len()).filter(|index| unmet[*index] == 0).collect();
    let mut ordered = Vec::new();
    while let Some(index) = free.pop_first() {
        ordered.push(index);
        for dependent in &dependents[index] {
            unmet[*dependent] -= 1;
            free.extend((unmet[*dependent] == 0).then_some(*dependent));
        }
    }
    unmet.iter().position(|left| *left > 0).map_or(Ok(ordered), |index| {
        let cause = format!("'{}' waits on itself, or on some that do", nodes[index].0);
        Err(invalid(&format!("{list}[{index}].dependsOn"), cause))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn keys(tasks: &[(&str, &str, &[&str])]) -> Result<String> {
        let task = |(key, role, needs): &(&str, &str, &[&str])| json!({"key": key, "objective": "o", "role": role, "dependsOn": needs});
        let plan =
            serde_json::from_value(json!({"tasks": tasks.iter().map(task).collect::<Value>()})).unwrap();
        let id = Id::from_bytes([0; 16]);
        let drafted = drafts(&plan, id, &[Name::fitted("dev")], || id)?;
        Ok(drafted.iter().map(|(key, _)| key.as_str()).collect())
    }

    #[test]
    fn items_come_after_their_dependencies_and_otherwise_as_given() {
        assert_eq!(keys(&[("a", "dev", &["c", "c"]), ("b", "dev", &[]), ("c", "dev", &[])]).unwrap(), "bca");
    }

    #[test]
    fn an_unsound_plan_is_refused_with_its_place() {
        let refused = |tasks: &[(&str, &str, &[&str])], expected: &str| {
            let refusal = keys(tasks).unwrap_err();
            assert!(refusal.message.starts_with(expected), "{refusal}");
        };
        refused(&[("a", "dev", &[]), ("a", "dev", &[])], "at `tasks[1]`: 'a' names");
        refused(&[("a", "dev", &["x"])], "at `tasks[0].dependsOn`: there is no 'x'");
        refused(&[("a", "dev", &["a"])], "at `tasks[0].dependsOn`: 'a' waits on itself");
        refused(&[("a", "dev", &[]), ("b", "dev", &["c"]), ("c", "dev", &["b"])], "at `tasks[1].dependsOn`");
        refused(&[("a", "boss", &[])], "at `tasks[0].role`: 'boss'");
    }
}
