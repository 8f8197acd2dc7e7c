//! Random workflows, and what each should do, worked out with none of the scheduler's code.

use fastrand::Rng;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum How {
    Read,
    /// Recovery can settle it by looking.
    File,
    /// Only a person can settle it.
    Command,
    Failing,
}

/// One effect. Its name is its path or its argument, and is unique in the workflow.
#[derive(Clone)]
pub struct Step {
    pub name: String,
    pub how: How,
}

pub enum Shape {
    Operation { step: Step, approved: bool, compensation: Option<Step> },
    Condition { source: usize, holds: bool, when_true: Vec<Step>, when_false: Vec<Step> },
    Parallel(Vec<Vec<Step>>),
    Loop { body: Vec<Step>, iterations: usize, until: Option<bool> },
    Checkpoint,
    HumanInput,
    Delegation,
}

pub struct Model {
    /// Each node's shape, and the earlier nodes that it depends on.
    pub nodes: Vec<(Shape, Vec<usize>)>,
    pub policy: Value,
}

impl Step {
    fn request(&self) -> Value {
        let operation = match self.how {
            How::Read => json!({"kind": "file", "action": "read", "path": self.name}),
            How::File => json!({"kind": "file", "action": "write", "path": self.name, "content": ""}),
            How::Command => {
                json!({"kind": "terminal", "action": "run", "command": "make", "args": [self.name]})
            }
            How::Failing => {
                json!({"kind": "terminal", "action": "run", "command": "make", "args": [self.name, "fails"]})
            }
        };
        json!({"goal": "simulate", "operation": operation, "requiredEvidence": [predicate(true)]})
    }
}

fn predicate(holds: bool) -> Value {
    json!({"type": "result_equals", "path": "done", "value": holds})
}

impl Model {
    pub fn random(seed: u64) -> Self {
        let (mut random, mut names) = (Rng::with_seed(seed), 0..);
        let mut steps = |random: &mut Rng, least, most| {
            let how = |roll| {
                [How::Read, How::File, How::File, How::Command]
                    .get(roll % 4)
                    .copied()
                    .filter(|_| roll > 0)
                    .unwrap_or(How::Failing)
            };
            let count = random.usize(least..=most);
            (0..count)
                .map(|_| Step { name: format!("s{}", names.next().unwrap()), how: how(random.usize(..14)) })
                .collect::<Vec<_>>()
        };
        let mut nodes: Vec<(Shape, Vec<usize>)> = Vec::new();
        // Most are short: a workflow costs the square of its length, and most faults need few nodes.
        for index in 0..[1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4][random.usize(..12)] {
            let source = nodes.iter().position(|(shape, _)| matches!(shape, Shape::Operation { .. }));
            let shape = match (random.u8(..12), source) {
                (0..=2, Some(source)) => Shape::Condition {
                    source,
                    holds: random.bool(),
                    when_true: steps(&mut random, 0, 2),
                    when_false: steps(&mut random, 0, 1),
                },
                (3, _) => Shape::Parallel(vec![steps(&mut random, 1, 2), steps(&mut random, 1, 2)]),
                (4, _) => Shape::Loop {
                    body: steps(&mut random, 1, 2),
                    iterations: random.usize(1..=2),
                    until: random.bool().then(|| random.bool()),
                },
                (5, _) => Shape::Checkpoint,
                (6, _) => Shape::HumanInput,
                (7, _) => Shape::Delegation,
                _ => Shape::Operation {
                    step: steps(&mut random, 1, 1).remove(0),
                    approved: random.u8(..3) == 0,
                    compensation: steps(&mut random, 0, 1).pop(),
                },
            };
            nodes.push((shape, (0..index).filter(|_| random.bool()).collect()));
        }
        // With one lane at a time a seed replays exactly; with more, the OS picks the interleaving.
        let policy = json!({"approvalChannel": if random.bool() { "human" } else { "client" }, "maxParallel": if random.u8(..4) == 0 { 4 } else { 1 }});
        Self { nodes, policy }
    }

    /// A read, a file write and a command, one after another, on the human channel.
    pub fn chain() -> Self {
        let operation = |name: &str, how| Shape::Operation {
            step: Step { name: name.into(), how },
            approved: false,
            compensation: None,
        };
        let nodes = vec![
            (operation("read", How::Read), vec![]),
            (operation("file", How::File), vec![0]),
            (operation("command", How::Command), vec![1]),
        ];
        Self { nodes, policy: json!({}) }
    }

    pub fn definition(&self) -> Value {
        let requests = |steps: &[Step]| steps.iter().map(Step::request).collect::<Value>();
        let mut nodes = Vec::new();
        for (index, (shape, after)) in self.nodes.iter().enumerate() {
            let (id, mut after): (_, Vec<_>) =
                (format!("n{index}"), after.iter().map(|other| format!("n{other}")).collect());
            let mut node = match shape {
                Shape::Operation { step, approved, compensation } => {
                    if *approved {
                        nodes.push(json!({"id": format!("a{index}"), "type": "approval", "forNodeId": id}));
                        after.push(format!("a{index}"));
                    }
                    nodes.extend(compensation.iter().map(|it| json!({"id": format!("c{index}"), "type": "compensation", "forNodeId": id, "request": it.request()})));
                    json!({"type": "operation", "request": step.request()})
                }
                Shape::Condition { source, holds, when_true, when_false } => json!({
                    "type": "condition", "sourceNodeId": format!("n{source}"), "predicate": predicate(*holds),
                    "whenTrue": requests(when_true), "whenFalse": requests(when_false),
                }),
                Shape::Parallel(branches) => {
                    json!({"type": "parallel", "branches": branches.iter().map(|it| requests(it)).collect::<Value>()})
                }
                Shape::Loop { body, iterations, until } => {
                    json!({"type": "bounded_loop", "body": requests(body), "maxIterations": iterations, "until": until.map(predicate)})
                }
                Shape::Checkpoint => json!({"type": "checkpoint"}),
                Shape::HumanInput => json!({"type": "human_input", "prompt": "Go on?", "choices": ["yes"]}),
                Shape::Delegation => {
                    json!({"type": "delegation", "assignee": "a", "goal": "g", "requiredEvidence": [{"type": "file_exists", "path": "p"}]})
                }
            };
            (node["id"], node["dependsOn"]) = (id.into(), after.into());
            nodes.push(node);
        }
        json!({"schemaVersion": "1.0.0", "id": "00000000-0000-4000-8000-000000000000", "version": 1, "name": "simulated", "nodes": nodes})
    }

    /// The series of steps that a node runs, each in its order. `attested` says which steps a person
    /// settled: those have no output, so a predicate on it fails.
    pub fn lanes(&self, index: usize, attested: &dyn Fn(&str, usize) -> bool) -> Vec<Vec<&Step>> {
        match &self.nodes[index].0 {
            Shape::Operation { step, .. } => vec![vec![step]],
            Shape::Condition { source, holds, when_true, when_false } => {
                let holds = *holds && !attested(&self.lanes(*source, attested)[0][0].name, 0);
                vec![if holds { when_true } else { when_false }.iter().collect()]
            }
            Shape::Parallel(branches) => branches.iter().map(|branch| branch.iter().collect()).collect(),
            Shape::Loop { body, iterations, until } => {
                let ends = (0..*iterations)
                    .find(|round| *until == Some(true) && !attested(&body[body.len() - 1].name, *round));
                vec![
                    body.iter()
                        .cycle()
                        .take(body.len() * ends.map_or(*iterations, |round| round + 1))
                        .collect(),
                ]
            }
            Shape::Checkpoint | Shape::HumanInput | Shape::Delegation => Vec::new(),
        }
    }

    /// Whether it fails when nothing crashes.
    pub fn fails(&self) -> bool {
        (0..self.nodes.len())
            .flat_map(|index| self.lanes(index, &|_, _| false))
            .flatten()
            .any(|step| step.how == How::Failing)
    }
}
