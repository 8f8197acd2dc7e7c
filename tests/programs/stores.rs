//! Stores that released versions made, with `tests/stores/make.py`, still hold all that they held.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::*;

/// What the version that made a store said of it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Account {
    workspace: PathBuf,
    key: String,
    files: BTreeMap<String, String>,
    answers: Vec<Answer>,
    /// The hash of the journal's last entry.
    head: String,
    oauth_token: String,
    undo: Undo,
}

#[derive(Deserialize)]
struct Answer {
    args: Vec<String>,
    stdin: String,
    says: Value,
}

#[derive(Deserialize)]
struct Undo {
    task: String,
    path: String,
    restores: String,
}

/// `now` without the fields that `then` lacks, since a later version may add some.
fn as_far_as(then: &Value, now: Value) -> Value {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            let known = now.into_iter().filter(|(name, _)| then.contains_key(name));
            known.map(|(name, value)| (name.clone(), as_far_as(&then[&name], value))).collect()
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            then.iter().zip(now).map(|(then, now)| as_far_as(then, now)).collect()
        }
        (_, now) => now,
    }
}

fn assert_whole(store: &Path, account: &Account) {
    let mut world = World::impatient();
    world.workspace.clone_from(&account.workspace);
    world.env.insert("MELRA_PAYLOAD_KEY", account.key.as_str().into());
    fs::copy(store, world.home.join("kernel.sqlite")).unwrap();
    for (name, content) in &account.files {
        world.put(name, content);
    }

    for Answer { args, stdin, says } in &account.answers {
        let ran = world.feed(&args.iter().map(String::as_str).collect::<Vec<_>>(), stdin);
        assert_eq!(ran.code, 0, "{}: {args:?}: {}{}", store.display(), ran.stdout, ran.stderr);
        let now = ran.stdout.parse().unwrap_or_else(|_| json!(ran.stdout));
        assert_eq!(as_far_as(says, now), *says, "{}: {args:?} {stdin}", store.display());
    }
    assert_has(&world.run(&["audit", "export"]).stdout, &account.head);

    let Undo { task, path, restores } = &account.undo;
    let server = Server::start(&world, &[]);
    assert_eq!(server.get_as(&account.oauth_token, &format!("/api/tasks/{task}"), &[]).status, 200);
    let mut undo = Terminal::open(&world, &["undo", task]);
    undo.agree("");
    undo.ends_with(0);
    assert_eq!(world.text(path), *restores);
    assert_eq!(world.run(&["audit", "verify"]).code, 0);
}

#[test]
fn a_store_that_a_release_made_says_the_same_of_everything_in_it() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stores")).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    let accounts: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "json")).collect();
    assert!(!accounts.is_empty(), "make a store with tests/stores/make.py");
    for path in accounts {
        let account: Account = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        // A store knows its workspace by path, so every run on this machine takes its turn in one folder.
        let turn = File::create(account.workspace.with_extension("lock")).unwrap();
        turn.lock().unwrap();
        _ = fs::remove_dir_all(&account.workspace);
        assert_whole(&path.with_extension("sqlite"), &account);
        fs::remove_dir_all(&account.workspace).unwrap();
    }
}
