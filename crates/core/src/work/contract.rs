//! Checking, editing and approving a contract.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    path::{Component, Path},
};

use melra_protocol::{
    Code, Fault, Result,
    work::{Contract, Happening, Prose},
};

use super::{Applied, Item};

/// The contract of an item that was given an objective or a contract. `place` leads to those two fields.
pub fn choose(objective: Option<Prose>, contract: Option<Contract>, place: &str) -> Result<Contract> {
    match (objective, contract) {
        (Some(objective), None) => Ok(Contract::bare(objective)),
        (Some(objective), Some(contract)) if objective != contract.objective => {
            Err(invalid(place, "objective", "it differs from the contract's; give one of them"))
        }
        (_, Some(contract)) => validate(&contract, &format!("{place}contract.")).map(|()| contract),
        (None, None) => Err(invalid(place, "objective", "give this, or a contract")),
    }
}

/// Refuses what the types let through and could not mean what it seems to.
pub(super) fn validate(contract: &Contract, place: &str) -> Result<()> {
    let refuse = |field: String, cause: &str| Err(invalid(place, &field, cause));
    for (list, paths) in [("scope", &contract.scope), ("exclusions", &contract.exclusions)] {
        for (index, path) in paths.iter().enumerate() {
            if let Some(cause) = flaw(path.as_str()) {
                return refuse(format!("{list}[{index}]"), cause);
            }
        }
    }
    let (mut commands, mut criteria) = (BTreeSet::new(), BTreeSet::new());
    if let Some(index) = contract.commands.iter().position(|command| !commands.insert(&command.id)) {
        return refuse(format!("commands[{index}].id"), "another command has this id");
    }
    for (index, criterion) in contract.criteria.iter().enumerate() {
        if !criteria.insert(&criterion.id) {
            return refuse(format!("criteria[{index}].id"), "another criterion has this id");
        }
        if let Some(unknown) = criterion.command_ids.iter().find(|id| !commands.contains(id)) {
            return refuse(
                format!("criteria[{index}].commandIds"),
                &format!("there is no command '{unknown}'"),
            );
        }
    }
    Ok(())
}

/// Why a path would not name what its author meant. As an exclusion, it would silently exclude nothing.
fn flaw(path: &str) -> Option<&'static str> {
    let is_inside = |step: Component<'_>| matches!(step, Component::Normal(_) | Component::CurDir);
    let lists = |braced: &str| braced.split_once('}').is_some_and(|(inside, _)| inside.contains(','));
    if path.starts_with("~/") || !Path::new(path).components().all(is_inside) {
        Some("give a path inside the workspace, without `..`")
    } else if path.contains(['*', '?', '\0']) || path.split('{').skip(1).any(lists) {
        Some("name a file or a folder; there are no wildcards")
    } else if path.contains('\\') {
        Some("put `/` between folders")
    } else if path.trim() != path {
        Some("it starts or ends with white space")
    } else {
        None
    }
}

fn invalid(place: &str, field: &str, cause: &str) -> Fault {
    Fault::new(Code::ContractInvalid, format!("at `{place}{field}`: {cause}"))
}

/// Whether a resolved, workspace-relative path may be changed, with all that lies beneath it.
pub fn in_scope(contract: &Contract, path: &str) -> bool {
    let path = steps(path);
    // An exclusion also guards the folders above it, and holds on a file system that ignores case.
    let meets = |excluded: &[&OsStr]| excluded.iter().zip(&path).all(|(a, b)| a.eq_ignore_ascii_case(b));
    contract.scope.iter().any(|entry| path.starts_with(&steps(entry)))
        && !contract.exclusions.iter().any(|entry| meets(&steps(entry)))
}

fn steps(path: &str) -> Vec<&OsStr> {
    Path::new(path).iter().filter(|step| *step != ".").collect()
}

impl Item {
    pub const fn is_approved(&self) -> bool {
        self.approved
    }

    pub fn awaits_approval(&self) -> bool {
        self.contract.grants_authority() && !self.approved
    }

    /// Replaces the contract. A lease goes on, but carries no authority until the new one is approved.
    pub fn edit(&mut self, contract: Contract) -> Applied {
        validate(&contract, "")?;
        if self.is_finished() {
            return Err(self.conflict("edited"));
        }
        if contract == self.contract {
            return Ok(Vec::new());
        }
        let old = std::mem::replace(&mut self.contract, contract);
        if self.approved {
            self.superseded = Some(old);
        }
        (self.revision, self.approved, self.accepted) = (self.revision + 1, false, None);
        Ok(vec![Happening::ContractEdited { revision: self.revision, digest: self.contract.digest() }])
    }

    /// Refuses to put the contract of finished work to a person.
    pub fn check_approvable(&self) -> Result<()> {
        if self.is_finished() { Err(self.conflict("approved")) } else { Ok(()) }
    }

    /// A person approves the revision that they were shown.
    pub fn approve(&mut self, revision: u32) -> Applied {
        self.check_approvable()?;
        self.check_revision(revision)?;
        (self.approved, self.superseded) = (true, None);
        Ok(vec![Happening::ContractApproved { revision, digest: self.contract.digest() }])
    }

    /// Takes the approval back, and leaves the contract as it is.
    pub fn revoke(&mut self) -> Applied {
        Ok(Vec::from_iter(std::mem::take(&mut self.approved).then_some(Happening::ApprovalRevoked)))
    }

    pub(super) fn check_revision(&self, revision: u32) -> Result<()> {
        if revision == self.revision {
            return Ok(());
        }
        Err(Fault::new(
            Code::ContractChanged,
            format!("The contract of item {} was edited meanwhile", self.id),
        ))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn contract(mut fields: Value) -> Contract {
        fields["objective"] = "o".into();
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn a_scope_covers_what_is_in_it_and_nothing_that_touches_an_exclusion() {
        let contract = contract(json!({"scope": ["./src/", "a.txt"], "exclusions": ["src/gen/keys"]}));
        for path in ["src", "src/gen", "src/gen/keys", "src/GEN/Keys/a", "src2/a", "a.txt.bak", "b"] {
            assert!(!in_scope(&contract, path), "{path}");
        }
        for path in ["src/a", "src/gen/other", "src/gen/keys2", "a.txt"] {
            assert!(in_scope(&contract, path), "{path}");
        }
    }

    #[test]
    fn an_exclusion_that_would_match_nothing_is_refused() {
        let is_refused =
            |path: &str| choose(None, Some(contract(json!({"exclusions": [path]}))), "").is_err();
        for path in ["src\\keys", " src/keys", "src/keys\r", "src/key?", "src/{a,b}", "~/keys"] {
            assert!(is_refused(path), "{path}");
        }
        for path in ["app/[id]", "{{name}}/a,b", "My Folder/a", "~draft"] {
            assert!(!is_refused(path), "{path}");
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        let command = json!({"id": "t", "executable": "make"});
        for (fields, place) in [
            (json!({"scope": ["a", "src/../.."]}), "`contract.scope[1]`"),
            (json!({"scope": ["/etc"]}), "`contract.scope[0]`"),
            (json!({"exclusions": ["*.lock"]}), "`contract.exclusions[0]`"),
            (json!({"commands": [command, command]}), "`contract.commands[1].id`"),
            (
                json!({"criteria": [{"id": "c", "description": "d", "commandIds": ["t"]}]}),
                "`contract.criteria[0].commandIds`",
            ),
        ] {
            let refusal = choose(None, Some(contract(fields)), "").unwrap_err();
            assert!(refusal.message.contains(place), "{refusal}");
        }
    }
}
