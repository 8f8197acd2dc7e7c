//! The ends of an attempt that need no check: the holder's report, a retry, and a cancel.

use melra_protocol::{
    Id, Time,
    work::{Ending, Happening, Report},
};

use super::{Applied, Item, Stage, notes::noted};

impl Item {
    /// `done` is only a claim. The lease goes on, so that its holder can mend what verification finds.
    pub fn report(&mut self, lease: Id, report: &Report, now: Time) -> Applied {
        let (agent, ending) = (self.held(lease, now)?.agent.clone(), report.ending);
        let mut happenings: Vec<_> = report
            .remarks
            .iter()
            .map(|remark| Happening::Noted { note: noted(&agent, remark, now) })
            .collect();
        self.stage = match ending {
            Ending::Done => Stage::Submitted,
            Ending::Failed => Stage::Failed(format!("the attempt of {agent} failed")),
            Ending::Blocked => Stage::Blocked(format!("{agent} cannot go on")),
        };
        if ending != Ending::Done {
            self.lease = None;
        }
        happenings.push(Happening::Reported { agent, ending });
        Ok(happenings)
    }

    /// Opens the item to a new attempt, with its notes kept. One that is blocked only by a dependency
    /// opens when that does.
    pub fn retry(&mut self) -> Applied {
        self.check_unheld()?;
        if !matches!(self.stage, Stage::Failed(_) | Stage::Blocked(_) | Stage::Submitted) {
            return Err(self.conflict("retried"));
        }
        (self.stage, self.accepted) = (Stage::Open, None);
        Ok(vec![Happening::Retried])
    }

    /// Ends the item, and with it any lease.
    pub fn cancel(&mut self) -> Applied {
        match self.stage {
            Stage::Cancelled => Ok(Vec::new()),
            Stage::Verified => Err(self.conflict("cancelled")),
            _ => {
                (self.stage, self.lease) = (Stage::Cancelled, None);
                Ok(vec![Happening::Cancelled])
            }
        }
    }
}
