//! Which effects a standing approval may cover, and which rules the prompt offers for one.

use std::path::{Component, Path};

use melra_protocol::{
    Time,
    allowance::{PolicyAllowance, Scope},
    operation::{MemoryAction, Operation, TerminalOperation},
    receipt::Sandbox,
    request::Effect,
};

use crate::{
    classify::{self, Located, Program},
    command, pattern,
};

/// An effect that can be undone or is confined. No allowance applies to any other.
pub enum Candidate<'a> {
    Files(&'a [String]),
    /// A new record, which the person can delete.
    Memory,
    Command(&'a TerminalOperation, &'a Program),
}

impl<'a> Candidate<'a> {
    pub fn of(operation: &'a Operation, located: &'a Located, undoable: bool) -> Option<Self> {
        match operation {
            Operation::Memory(memory) => {
                (memory.action == MemoryAction::Put && memory.id.is_none()).then_some(Self::Memory)
            }
            Operation::File(_) => (undoable && !located.guarded).then_some(Self::Files(&located.paths)),
            // Feeding or stopping a job is allowed exactly where starting it would be.
            Operation::Terminal(terminal) => {
                let (launch, program) =
                    (located.job.as_deref().unwrap_or(terminal), located.program.as_ref()?);
                let class = classify::launch_class(launch, Some(program));
                let guards = matches!(program.sandbox, Sandbox::Bubblewrap | Sandbox::Seatbelt);
                (guards && class.traits.is_empty() && class.effect != Effect::Destructive)
                    .then_some(Self::Command(launch, program))
            }
            Operation::Browser(_)
            | Operation::Computer(_)
            | Operation::Http(_)
            | Operation::Mcp(_)
            | Operation::System(_) => None,
        }
    }

    pub fn is_covered_by(&self, scope: &Scope) -> bool {
        match (self, scope) {
            (Self::Files(paths), Scope::Files { under }) => {
                let folder: Vec<_> =
                    Path::new(under).components().filter(|part| *part != Component::CurDir).collect();
                paths.iter().all(|path| {
                    let parts: Vec<_> = Path::new(path).components().collect();
                    parts.len() > folder.len() && parts.starts_with(&folder)
                })
            }
            (Self::Command(launch, program), Scope::Command { command, args }) => {
                let named = program.trusted && command::name(&program.executable) == *command;
                let given = launch.arguments();
                (named || program.executable == *command)
                    && !classify::sets_variables(launch)
                    && given.len() >= args.len()
                    && args.iter().zip(given).all(|(wanted, given)| wanted == given)
            }
            (Self::Memory, Scope::Memory {}) | (Self::Command(..), Scope::AnyCommand {}) => true,
            _ => false,
        }
    }

    /// Rules that cover this effect, narrowest first.
    pub fn offers(&self) -> Vec<Scope> {
        let mut offers = match self {
            Self::Memory => vec![Scope::Memory {}],
            Self::Files(paths) => {
                let top = paths.first().and_then(|path| path.split_once('/')).map(|(top, _)| top);
                top.into_iter().chain(["."]).map(|under| Scope::Files { under: under.into() }).collect()
            }
            Self::Command(launch, program) => {
                let args = leading_words(&launch.arguments());
                vec![Scope::Command { command: program.executable.clone(), args }, Scope::AnyCommand {}]
            }
        };
        offers.retain(|scope| self.is_covered_by(scope));
        offers
    }

    /// The first of a policy file's allowances that covers this effect for this client.
    pub fn find_in<'p>(
        &self,
        listed: &'p [PolicyAllowance],
        client: &str,
        now: Time,
    ) -> Option<&'p PolicyAllowance> {
        listed.iter().find(|rule| {
            pattern::matches(&rule.client, client)
                && rule.valid_until.is_none_or(|until| now < until)
                && self.is_covered_by(&rule.allow)
        })
    }
}

/// The arguments that say what a command does: `test`, `-m pytest`, `run dev`.
fn leading_words(args: &[&str]) -> Vec<String> {
    let last = args.iter().position(|word| !word.starts_with('-') && !["run", "exec"].contains(word));
    args[..last.map_or(args.len(), |index| index + 1)].iter().map(|word| (*word).into()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn offers(mut operation: Value, sandbox: Sandbox) -> Vec<String> {
        (operation["kind"], operation["action"]) = ("terminal".into(), "run".into());
        let executable = format!("/bin/{}", operation["command"].as_str().unwrap());
        let program = Program { real: executable.clone(), executable, trusted: true, sandbox };
        let located = Located { program: Some(program), ..Located::default() };
        let operation = serde_json::from_value(operation).unwrap();
        Candidate::of(&operation, &located, false)
            .iter()
            .flat_map(Candidate::offers)
            .map(|o| o.to_string())
            .collect()
    }

    #[test]
    fn the_narrow_offer_names_what_the_command_does() {
        for (command, args, label) in [
            ("cargo", json!(["test", "-q"]), "Run cargo test …"),
            ("npm", json!(["run", "dev", "x"]), "Run npm run dev …"),
            ("python3", json!(["-m", "pytest", "a"]), "Run python3 -m pytest …"),
        ] {
            assert!(
                offers(json!({"command": command, "args": args}), Sandbox::Bubblewrap)[0].starts_with(label)
            );
        }
    }

    #[test]
    fn nothing_is_offered_for_what_is_not_confined() {
        for (operation, sandbox) in [
            (json!({"command": "npm", "args": ["install"]}), Sandbox::Bubblewrap),
            (json!({"command": "node", "network": true}), Sandbox::Bubblewrap),
            (json!({"command": "git", "args": ["reset", "--hard"]}), Sandbox::Bubblewrap),
            (json!({"command": "make"}), Sandbox::Landlock),
            (json!({"command": "make"}), Sandbox::Unconfined),
        ] {
            assert_eq!(offers(operation, sandbox), [""; 0]);
        }
    }

    #[test]
    fn a_folder_covers_what_is_inside_it_and_nothing_else() {
        let covered = |paths: &[&str], under: &str| {
            let paths: Vec<String> = paths.iter().map(|path| (*path).into()).collect();
            Candidate::Files(&paths).is_covered_by(&Scope::Files { under: under.into() })
        };
        assert!(covered(&["src/a"], "src") && covered(&["src/a"], "./src/") && covered(&["a"], "."));
        assert!(
            !covered(&["src2/a"], "src") && !covered(&["src"], "src") && !covered(&["src/a", "b"], "src")
        );
    }
}
