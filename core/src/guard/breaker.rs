//! Stops calling a tool whose upstream keeps failing. Times are on a clock that never goes back.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Refusal, Status};

const FAILURES: usize = 5;
const WINDOW: Duration = Duration::from_secs(60);
const REST: Duration = Duration::from_secs(60);

/// One tool's breaker.
#[derive(Debug, Default)]
pub struct Breaker {
    failures: VecDeque<Duration>,
    open_until: Option<Duration>,
}

impl Breaker {
    /// Whether a call may start.
    ///
    /// # Errors
    /// While the breaker is open, or its probe is out.
    pub fn check(&self, now: Duration) -> Result<(), Refusal> {
        let Some(until) = self.open_until.filter(|until| *until > now) else { return Ok(()) };
        let reason = "The tool has failed repeatedly and is being given a rest.";
        Err(Refusal::new(Status::Unavailable, reason).retry_after(until - now))
    }

    /// Whether calls flow freely, so that none is a probe.
    pub fn is_closed(&self) -> bool {
        self.open_until.is_none()
    }

    /// Notes that a call starts, and says whether it is the one probe after a rest.
    pub fn start(&mut self, now: Duration, timeout: Duration) -> bool {
        self.open_until.as_mut().map(|until| *until = now + timeout + REST).is_some()
    }

    /// Notes how a call ended. A caller's mistake is not an upstream fault.
    pub fn finish(&mut self, now: Duration, is_probe: bool, is_fault: bool) {
        match self.open_until {
            Some(_) if is_probe => self.open_until = is_fault.then_some(now + REST),
            None if is_fault => {
                self.failures.retain(|at| now.saturating_sub(*at) < WINDOW);
                self.failures.push_back(now);
                if self.failures.len() == FAILURES {
                    *self = Self { failures: VecDeque::new(), open_until: Some(now + REST) };
                }
            }
            // A straggler from before it opened says nothing about the present.
            Some(_) | None => {}
        }
    }
}
