//! How long to wait before the next attempt to connect.

use std::time::Duration;

const LONGEST_UNITS: u32 = 60;
/// A connection that ends sooner counts as a failure, so a server that hangs up is not hammered.
const STEADY_UNITS: u32 = 10;

pub(super) struct Backoff {
    unit: Duration,
    units: u32,
}

impl Backoff {
    pub(super) fn new(unit: Duration) -> Self {
        Self { unit, units: 0 }
    }

    /// Almost nothing at first, since drops are routine, then doubling.
    pub(super) fn next_pause(&mut self) -> Duration {
        let full = if self.units == 0 { self.unit / 5 } else { self.unit * self.units };
        self.units = (self.units * 2).clamp(1, LONGEST_UNITS);
        // The jitter only shortens, which leaves part of the longest pause for connecting.
        full * fastrand::u32(50..=90) / 100
    }

    pub(super) fn connection_lasted(&mut self, time: Duration) {
        if time >= self.unit * STEADY_UNITS {
            self.units = 0;
        }
    }

    pub(super) fn slow_down(&mut self) {
        self.units = LONGEST_UNITS;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn pauses_start_near_zero_and_stay_under_a_minute_for_ever() {
        let mut backoff = Backoff::new(SECOND);
        let full = [200, 1000, 2000, 4000, 8000, 16_000, 32_000].into_iter().chain([60_000; 500]);
        for millis in full {
            let pause = backoff.next_pause().as_millis();
            assert!((millis / 2..=millis * 9 / 10).contains(&pause), "{pause} of {millis}");
        }
    }

    #[test]
    fn only_a_steady_connection_resets_the_pause() {
        let mut backoff = Backoff::new(SECOND);
        backoff.slow_down();
        backoff.connection_lasted(SECOND);
        assert!(backoff.next_pause() >= 30 * SECOND);
        backoff.connection_lasted(10 * SECOND);
        assert!(backoff.next_pause() < SECOND / 5);
    }
}
