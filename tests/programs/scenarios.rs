//! Runs the policy and safety scenarios in `tests/scenarios` through the real shim.
//! `docs/conformance.md` describes their fields.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::support::{Client, World, assert_ended};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scenario {
    name: String,
    policy: Value,
    #[serde(default)]
    files: BTreeMap<String, String>,
    #[serde(default)]
    links: BTreeMap<String, String>,
    request: Value,
    decision: Option<Map<String, Value>>,
    #[serde(default)]
    meanwhile: Meanwhile,
    approval: Option<Approval>,
    refusal: Option<String>,
    status: Option<String>,
    #[serde(default)]
    error: String,
    changes: BTreeMap<String, Option<String>>,
}

/// What the person does between plan and execute.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Meanwhile {
    policy: Option<Value>,
    files: BTreeMap<String, String>,
}

/// What is sent in place of the task's own challenge.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Approval {
    None,
    Wrong,
}

/// The user's files and links, and of MELRA's home only the policy.
fn disk(world: &World) -> BTreeMap<PathBuf, String> {
    let (mut found, mut ahead) = (BTreeMap::new(), vec![world.user.clone(), world.home.join("policy.json")]);
    while let Some(path) = ahead.pop() {
        if let Ok(target) = path.read_link() {
            found.insert(path, format!("-> {}", target.display()));
        } else if path.is_file() {
            let content = fs::read_to_string(&path).unwrap();
            found.insert(path, content);
        } else if path != world.home {
            ahead.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        }
    }
    found
}

fn lay_out(world: &World, policy: Option<&Value>, files: &BTreeMap<String, String>) {
    if let Some(policy) = policy {
        world.set_policy(policy.to_string());
    }
    for (name, content) in files {
        world.put(name, content);
    }
}

fn play(scenario: Scenario) {
    let world = World::new();
    lay_out(&world, Some(&scenario.policy), &scenario.files);
    for (name, target) in &scenario.links {
        symlink(target, world.path(name)).unwrap();
    }
    let (mut client, before) = (world.client(), disk(&world));

    let task = match &scenario.decision {
        None => {
            client.assert_refused("melra_plan", scenario.request, scenario.refusal.as_ref().unwrap());
            None
        }
        Some(decision) => {
            let task = client.plan(scenario.request);
            for (field, value) in decision {
                assert_eq!(&task["policyDecision"][field], value, "{task}");
            }
            Some(task)
        }
    };
    assert_eq!(disk(&world), before, "planning changed the disk");
    let Some(task) = task else { return };

    lay_out(&world, scenario.meanwhile.policy.as_ref(), &scenario.meanwhile.files);
    let mut expected = disk(&world);
    let mut arguments = Client::echoing(&task);
    match scenario.approval {
        Some(Approval::None) => arguments = json!({"taskId": task["id"]}),
        Some(Approval::Wrong) => arguments["approval"]["phrase"] = "APPROVE".into(),
        None => {}
    }
    if let Some(code) = &scenario.refusal {
        client.assert_refused("melra_execute", arguments, code);
    } else if let Some(status) = &scenario.status {
        assert_ended(&client.call("melra_execute", arguments), status, &scenario.error);
    }
    for (name, content) in scenario.changes {
        match content {
            Some(content) => expected.insert(world.path(&name), content),
            None => expected.remove(&world.path(&name)),
        };
    }
    assert_eq!(disk(&world), expected);
}

#[test]
fn every_scenario_ends_as_it_says() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scenarios");
    let scenarios = folder.read_dir().unwrap().flat_map(|file| {
        serde_json::from_slice::<Vec<Scenario>>(&fs::read(file.unwrap().path()).unwrap()).unwrap()
    });
    let scenarios: Vec<_> = scenarios.collect();
    assert!(scenarios.len() >= 42, "only {} scenarios were found", scenarios.len());
    // Each has a thread of its name, so that a failure says which it was and the rest still run.
    let failed = scenarios.into_iter().filter_map(|scenario| {
        let name = scenario.name.clone();
        let playing = std::thread::Builder::new().name(name.clone()).spawn(move || play(scenario));
        playing.unwrap().join().is_err().then_some(name)
    });
    assert_eq!(failed.collect::<Vec<_>>(), Vec::<String>::new());
}
