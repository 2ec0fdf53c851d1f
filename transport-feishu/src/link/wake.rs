//! Notices that the computer has slept: the wall clock runs on while the monotonic one stands.

use std::time::{Duration, Instant, SystemTime};

/// A smaller jump is the clock being corrected.
const SHORTEST_SLEEP: Duration = Duration::from_secs(3);
/// How often the clocks are compared where the system does not announce a jump.
const TICK: Duration = Duration::from_secs(5);

pub(super) struct Wake {
    wall: SystemTime,
    monotonic: Instant,
    #[cfg(target_os = "linux")]
    alarm: Option<linux::Alarm>,
}

impl Wake {
    pub(super) fn new() -> Self {
        Self {
            wall: SystemTime::now(),
            monotonic: Instant::now(),
            #[cfg(target_os = "linux")]
            alarm: linux::Alarm::new(linux::NEVER).ok(),
        }
    }

    /// Resolves after the next sleep.
    pub(super) async fn next(&mut self) {
        while !self.slept(SystemTime::now(), Instant::now()) {
            #[cfg(target_os = "linux")]
            if let Some(alarm) = &mut self.alarm
                && alarm.rings().await.is_ok()
            {
                continue;
            }
            tokio::time::sleep(TICK).await;
        }
    }

    fn slept(&mut self, wall: SystemTime, monotonic: Instant) -> bool {
        let passed = wall.duration_since(self.wall).unwrap_or_default();
        let awake = monotonic - self.monotonic;
        (self.wall, self.monotonic) = (wall, monotonic);
        passed >= awake + SHORTEST_SLEEP
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io;

    use rustix::io::Errno;
    use rustix::time::{
        Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
        timerfd_settime,
    };
    use tokio::io::AsyncReadExt;
    use tokio::net::unix::pipe::Receiver;

    /// Seconds since 1970, in the year 2242.
    pub(super) const NEVER: i64 = 1 << 33;

    /// A wall-clock timer, which the kernel cancels on resume and whenever the clock is set.
    pub(super) struct Alarm(Receiver);

    impl Alarm {
        pub(super) fn new(due: i64) -> io::Result<Self> {
            let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
            let timer = timerfd_create(TimerfdClockId::Realtime, flags)?;
            let once = Itimerspec {
                it_interval: Timespec::default(),
                it_value: Timespec { tv_sec: due, tv_nsec: 0 },
            };
            let flags = TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET;
            timerfd_settime(&timer, flags, &once)?;
            // Not a pipe, but read like one, and this way in needs no unsafe code.
            Receiver::from_owned_fd_unchecked(timer).map(Self)
        }

        pub(super) async fn rings(&mut self) -> io::Result<()> {
            match self.0.read(&mut [0; size_of::<u64>()]).await {
                Err(error) if Errno::from_io_error(&error) != Some(Errno::CANCELED) => Err(error),
                _ => Ok(()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn only_the_wall_clock_running_ahead_is_a_sleep() {
        let mut wake = Wake::new();
        let (wall, monotonic) = (wake.wall, wake.monotonic);
        let s = Duration::from_secs;
        for (wall_seconds, monotonic_seconds, slept) in [
            (90, 90, false),
            (181, 180, false),
            (3181, 190, true),
            (3191, 200, false),
            (0, 210, false),
        ] {
            let found = wake.slept(wall + s(wall_seconds), monotonic + s(monotonic_seconds));
            assert_eq!(found, slept, "at {monotonic_seconds} s");
        }
    }

    #[tokio::test]
    async fn a_sleep_is_reported_once() {
        let mut wake = Wake::new();
        wake.wall -= Duration::from_secs(3000);
        assert_eq!(wake.next().now_or_never(), Some(()));
        assert_eq!(wake.next().now_or_never(), None);
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn the_kernels_alarm_rings_once_and_then_waits() {
        let mut alarm = linux::Alarm::new(1).unwrap();
        tokio::time::timeout(Duration::from_secs(60), alarm.rings()).await.unwrap().unwrap();
        assert!(alarm.rings().now_or_never().is_none());
    }
}
