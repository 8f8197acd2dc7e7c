//! Stops an agent from hammering a target that keeps failing.

use std::collections::HashMap;

use melra_protocol::{Code, Fault, Time, policy};

/// Targets remembered at once. Past that, the one that failed longest ago is forgotten.
const TARGETS: usize = 10_000;

#[derive(Debug, Default)]
pub struct Breaker {
    /// Faults in a row, and when the last one was.
    streaks: HashMap<String, (usize, Time)>,
}

impl Breaker {
    pub fn is_open(&self, target: &str, settings: policy::Breaker, now: Time) -> bool {
        self.streaks.get(target).is_some_and(|(faults, last)| {
            (1..=*faults).contains(&settings.threshold.count()) && now < last.plus(settings.cooldown_ms.get())
        })
    }

    /// Notes how an attempt ended. Only a fault of the target counts: asking for a file that is not
    /// there, or running tests that fail, says nothing against it.
    pub fn note(&mut self, target: &str, fault: Option<&Fault>, now: Time) {
        let Some(fault) = fault else {
            self.streaks.remove(target);
            return;
        };
        let counts = match fault.code {
            Code::Os => !matches!(
                fault.subject.as_deref(),
                Some("ENOENT" | "EEXIST" | "ENOTDIR" | "EISDIR" | "ENAMETOOLONG" | "EXDEV")
            ),
            code => {
                matches!(code, Code::TaskBudgetExhausted | Code::TerminalSandboxFailed | Code::AdapterCrashed)
            }
        };
        if counts {
            let faults = self.streaks.get(target).map_or(0, |(faults, _)| *faults);
            self.streaks.insert(target.into(), (faults + 1, now));
        }
        if self.streaks.len() > TARGETS {
            let oldest = self.streaks.values().map(|(_, last)| *last).min();
            self.streaks.retain(|_, (_, last)| Some(*last) != oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use melra_protocol::bounded::Int;

    use super::*;

    #[test]
    fn opens_at_the_threshold_until_the_cooldown_or_a_success() {
        let (settings, start) = (policy::Breaker::default(), Time::from_millis(0));
        let (mut breaker, fault) = (Breaker::default(), Fault::new(Code::Os, "x").about("EIO"));
        for _ in 0..3 {
            assert!(!breaker.is_open("a", settings, start));
            breaker.note("a", Some(&fault), start);
        }
        assert!(breaker.is_open("a", settings, start.plus(59_999)));
        assert!(!breaker.is_open("a", settings, start.plus(60_000)));
        assert!(!breaker.is_open("b", settings, start));
        assert!(!breaker.is_open("a", policy::Breaker { threshold: Int::fitted(0), ..settings }, start));
        breaker.note("a", None, start);
        assert!(!breaker.is_open("a", settings, start));
    }
}
