//! Where our control groups are, and what is written into a sandbox's own.

use std::path::{Path, PathBuf};

use super::{Limit, Limits, words};

const PERIOD_MICROSECONDS: u64 = 100_000;
/// Bubblewrap's two processes are in the group too.
const OWN_PROCESSES: u64 = 2;

/// A tree of control groups, and our place in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hierarchy {
    /// The group under which sandboxes get theirs.
    pub folder: PathBuf,
    /// Whether it is version 2.
    pub is_unified: bool,
    /// What it may be able to limit.
    pub limits: Vec<Limit>,
}

impl Hierarchy {
    /// Reads the texts of `/proc/self/cgroup` and `/proc/self/mountinfo`.
    pub fn find(own_groups: &str, mounts: &str) -> Vec<Self> {
        let locate = |line: &str| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let is_unified = controllers.is_empty();
            let folder = mounts.lines().rev().find_map(|mount| {
                let (place, kind) = mount.split_once(" - ")?;
                let (mut place, mut kind) = (place.split(' ').skip(3), kind.split(' '));
                let fits = match (kind.next()?, kind.nth(1)?) {
                    ("cgroup2", _) => is_unified,
                    ("cgroup", all) => {
                        controllers.split(',').all(|c| all.split(',').any(|it| it == c))
                    }
                    _ => false,
                };
                let below = Path::new(path).strip_prefix(place.next()?).ok().filter(|_| fits)?;
                Some(Path::new(place.next()?).join(below))
            })?;
            Some(Self { folder, is_unified, limits: Limit::controlled_by(controllers.split(',')) })
        };
        let mut found: Vec<_> = own_groups.lines().filter_map(locate).collect();
        // A controller that version 1 has is in no other tree.
        let taken: Vec<_> = found.iter().flat_map(|it| it.limits.clone()).collect();
        for unified in found.iter_mut().filter(|it| it.is_unified) {
            unified.limits = Limit::ALL.into_iter().filter(|it| !taken.contains(it)).collect();
        }
        found.retain(|it| !it.limits.is_empty());
        found
    }

    /// The file that a process writes `0` into to join a group. Version 1 can move a lone thread
    /// without the lock that a whole process waits milliseconds for.
    pub fn entrance(&self) -> &'static str {
        if self.is_unified { "cgroup.procs" } else { "tasks" }
    }

    /// The files of a new group with their contents, in order, and whether each must be accepted.
    /// Swap has no file where the kernel does not account for it.
    pub fn settings(&self, limits: &Limits) -> Vec<(&'static str, String, bool)> {
        let mut settings = Vec::new();
        for &(limit, amount) in limits.0.iter().filter(|(limit, _)| self.limits.contains(limit)) {
            let quota = amount * PERIOD_MICROSECONDS / 100;
            settings.extend(match (limit, self.is_unified) {
                (Limit::Memory, true) => vec![
                    ("memory.max", amount.to_string(), true),
                    ("memory.swap.max", "0".to_owned(), false),
                ],
                (Limit::Memory, false) => vec![
                    ("memory.limit_in_bytes", amount.to_string(), true),
                    ("memory.memsw.limit_in_bytes", amount.to_string(), false),
                    ("memory.swappiness", "0".to_owned(), false),
                ],
                (Limit::Cpu, true) => {
                    vec![("cpu.max", format!("{quota} {PERIOD_MICROSECONDS}"), true)]
                }
                (Limit::Cpu, false) => vec![("cpu.cfs_quota_us", quota.to_string(), true)],
                (Limit::Processes, _) => {
                    vec![("pids.max", (amount + OWN_PROCESSES).to_string(), true)]
                }
            });
        }
        settings
    }
}

/// The arguments of `systemd-run` that come before a command held to `limits`.
pub fn scope_arguments(limits: &Limits, is_root: bool) -> Vec<String> {
    let properties = limits.0.iter().map(|(limit, amount)| match limit {
        Limit::Memory => format!("-p MemoryMax={amount} -p MemorySwapMax=0"),
        Limit::Cpu => format!("-p CPUQuota={amount}%"),
        Limit::Processes => format!("-p TasksMax={}", amount + OWN_PROCESSES),
    });
    let (manager, properties) =
        (if is_root { "--system" } else { "--user" }, Vec::from_iter(properties).join(" "));
    words(&format!("{manager} --scope --quiet --collect --no-ask-password {properties} --"))
        .collect()
}
