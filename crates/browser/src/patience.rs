//! How long anything here may wait, and what cuts that short.

use std::{
    thread,
    time::{Duration, Instant},
};

use melra_kernel::Permit;
use melra_protocol::{Code, Fault, Result, operation::BrowserOperation};

/// How often a wait looks at what it is waiting for, and at whether it is cancelled.
pub(crate) const TICK: Duration = Duration::from_millis(10);
/// Added to `timeoutMs` for the browser's own work, so that a short timeout bounds only the page.
const MARGIN: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(crate) struct Patience<'a> {
    permit: Option<&'a Permit>,
    began: Instant,
    span: Duration,
}

impl<'a> Patience<'a> {
    pub fn for_action(operation: &BrowserOperation, permit: Option<&'a Permit>) -> Self {
        Self { permit, began: Instant::now(), span: operation.timeout_ms.millis() + MARGIN }
    }

    /// For `span` from now.
    pub fn lasting(self, span: Duration) -> Self {
        Self { began: Instant::now(), span, ..self }
    }

    /// For as long again, from now.
    pub fn renewed(self) -> Self {
        self.lasting(self.span)
    }

    pub fn is_spent(self) -> bool {
        self.began.elapsed() >= self.span
    }

    /// Fails once the task is cancelled or out of its budget.
    pub fn check_permit(self) -> Result<()> {
        self.permit.map_or(Ok(()), Permit::check)
    }

    pub fn check(self, awaited: &str) -> Result<()> {
        self.check_permit()?;
        if self.is_spent() {
            let cause = format!("Gave up after {} ms of waiting for {awaited}", self.span.as_millis());
            return Err(Fault::new(Code::BrowserTimeout, cause));
        }
        Ok(())
    }

    pub fn pause(self, span: Duration) -> Result<()> {
        let end = Instant::now() + span;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            self.check_permit()?;
            thread::sleep(left.min(TICK));
        }
        Ok(())
    }

    pub fn wait_for<T>(self, awaited: &str, mut found: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        loop {
            if let Some(value) = found()? {
                return Ok(value);
            }
            self.check(awaited)?;
            thread::sleep(TICK);
        }
    }
}
