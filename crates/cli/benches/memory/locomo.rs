//! Mean evidence coverage at 20 on LoCoMo (Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang, 2024).

use std::{collections::BTreeMap, fs, path::Path};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{McpClient, Site, call, recall};

/// The original file has more fields, which play no part.
#[derive(Deserialize)]
struct Sample {
    sample_id: String,
    conversation: Value,
    qa: Vec<Question>,
}

#[derive(Deserialize)]
struct Turn {
    dia_id: String,
    speaker: String,
    text: String,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    #[serde(default)]
    evidence: Vec<String>,
    category: u32,
}

pub fn run(path: &Path) {
    let file = fs::read(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
    let mut categories: BTreeMap<u32, Vec<f64>> = BTreeMap::new();
    for sample in serde_json::from_slice::<Vec<Sample>>(&file).unwrap() {
        let site = Site::new();
        let (mut client, mut scores) = (site.client(), Vec::new());
        store(&mut client, &sample.conversation);
        for asked in sample.qa.iter().filter(|asked| !asked.evidence.is_empty()) {
            let keys = recall(&mut client, &asked.question);
            let found = |id: &&String| keys.iter().any(|key| key.split(' ').next() == Some(id.as_str()));
            let score = asked.evidence.iter().filter(found).count() as f64 / asked.evidence.len() as f64;
            scores.push(score);
            categories.entry(asked.category).or_default().push(score);
        }
        report(&sample.sample_id, &scores);
    }
    for (category, scores) in &categories {
        report(&format!("category {category}"), scores);
    }
    report("mean evidence coverage at 20", &categories.into_values().flatten().collect::<Vec<_>>());
}

/// Puts each turn through the kernel's tools, since `remember` takes no speaker or episode.
fn store(client: &mut McpClient, conversation: &Value) {
    // The original also dates sessions that it does not have.
    for (episode, turns) in conversation.as_object().unwrap().iter().filter(|(_, value)| value.is_array()) {
        let date = conversation[format!("{episode}_date_time")].as_str().unwrap();
        for (sequence, turn) in Vec::<Turn>::deserialize(turns).unwrap().into_iter().enumerate() {
            let operation = json!({
                "kind": "memory",
                "action": "put",
                "key": format!("{} {}", turn.dia_id, turn.speaker),
                "value": format!("{date} {}", turn.text),
                "tags": [episode],
                "speaker": turn.speaker,
                "episodeId": episode,
                "sequence": sequence,
            });
            let task = call(client, "melra_plan", &json!({"goal": "Store a turn", "operation": operation}));
            let done = call(client, "melra_execute", &json!({"taskId": task["id"]}));
            assert_eq!(done["task"]["status"], "verified_success", "{done}");
        }
    }
}

fn report(name: &str, scores: &[f64]) {
    let mean = scores.iter().sum::<f64>() / scores.len() as f64;
    println!("{name:30} {mean:.3} over {} questions", scores.len());
}
