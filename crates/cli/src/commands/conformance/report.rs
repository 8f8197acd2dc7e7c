//! What a check can find, and the level that the findings add up to.

use std::{fmt::Display, io};

use melra_protocol::Fault;
use serde::Serialize;
use serde_json::Value;

pub(super) type Checked<T = ()> = Result<T, Miss>;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Passed,
    /// The check is of something optional, which the endpoint does not offer.
    NotApplicable,
    Failed,
    /// It could not be tried. That is no fault of the endpoint's, and no credit to it either.
    Unchecked,
    Unanswered,
}

/// Why a check did not pass.
pub(super) struct Miss {
    pub status: Status,
    pub detail: String,
}

impl Miss {
    /// A detail may quote the endpoint, so it is cut short.
    pub fn new(status: Status, detail: impl Display) -> Self {
        Self { status, detail: detail.to_string().chars().take(500).collect() }
    }

    pub fn failed(detail: impl Display) -> Self {
        Self::new(Status::Failed, detail)
    }

    pub fn unchecked(detail: impl Display) -> Self {
        Self::new(Status::Unchecked, detail)
    }
}

impl From<Fault> for Miss {
    fn from(fault: Fault) -> Self {
        Self::new(Status::Unanswered, fault.message)
    }
}

impl From<io::Error> for Miss {
    fn from(error: io::Error) -> Self {
        Self::unchecked(format!("The scratch folder cannot be used: {error}"))
    }
}

pub(super) fn require(holds: bool, otherwise: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(Miss::failed(otherwise)) }
}

/// `what` names the task, or the run, in a sentence.
pub(super) fn require_status(what: &str, task: &Value, status: &str) -> Checked {
    require(task["status"] == status, format!("{what} is {}, and should be {status}", task["status"]))
}

#[derive(Serialize)]
struct Finding {
    level: u8,
    name: &'static str,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Report {
    /// The highest level with nothing amiss in it or below it.
    pub level: u8,
    pub required: u8,
    checks: Vec<Finding>,
}

impl Report {
    pub fn new(required: u8) -> Self {
        Self { level: required, required, checks: Vec::new() }
    }

    pub fn add(&mut self, level: u8, name: &'static str, outcome: Checked) {
        let (status, detail) = match outcome {
            Ok(()) => (Status::Passed, None),
            Err(miss) => (miss.status, Some(miss.detail)),
        };
        if !matches!(status, Status::Passed | Status::NotApplicable) {
            self.level = self.level.min(level - 1);
        }
        self.checks.push(Finding { level, name, status, detail });
    }

    pub fn has_lost_the_endpoint(&self) -> bool {
        self.checks.iter().any(|check| check.status == Status::Unanswered)
    }
}
