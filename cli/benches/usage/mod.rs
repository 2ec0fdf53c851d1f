//! What a daemon has used, from `/proc`.

use std::fs;
use std::process::Child;
use std::time::Duration;

/// `field` is `VmRSS` or `VmHWM`.
pub(crate) fn memory(daemon: &Child, field: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    let kib: f64 = line.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap();
    format!("{:.1} MiB", kib / 1024.0)
}

/// Of the daemon's own threads, in steps of 10 ms.
pub(crate) fn cpu(daemon: &Child) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{}/stat", daemon.id())).unwrap();
    let ticks = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap());
    Duration::from_millis(10 * ticks.sum::<u64>())
}
