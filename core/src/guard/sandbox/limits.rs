//! The limits that need the system's help, and what follows where it gives none.

use serde::Serialize;

use crate::guard::manifest::{Amount, Sandbox};

/// One thing that is limited. Time and output are limited by the gateway itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// Memory, with the files in the sandbox's own folders.
    Memory,
    /// The share of processors.
    Cpu,
    /// Processes and threads.
    Processes,
}

impl Limit {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Memory, Self::Cpu, Self::Processes];

    /// Its key in a tool's `sandbox`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Memory => "memory_mb",
            Self::Cpu => "cpu",
            Self::Processes => "processes",
        }
    }

    /// Those whose cgroup controllers are among `names`.
    pub fn controlled_by<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<Self> {
        Self::ALL
            .into_iter()
            .filter(|it| names.clone().any(|name| name == it.controller()))
            .collect()
    }

    /// The name of its cgroup controller.
    pub fn controller(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Cpu => "cpu",
            Self::Processes => "pids",
        }
    }
}

/// The limits that one sandbox is held to: bytes, hundredths of a processor, and processes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits(pub(super) Vec<(Limit, u64)>);

impl Limits {
    /// Of `sandbox`'s limits, those that are `enforceable`. A written one must be, and so must a
    /// default that is `vital`.
    pub(super) fn settle(
        sandbox: &Sandbox,
        enforceable: &[Limit],
        vital: &[Limit],
        fix: &str,
    ) -> Result<Self, String> {
        let (mut held, mut lacking) = (Vec::new(), Vec::new());
        for (limit, written, default, unit) in [
            (Limit::Memory, sandbox.memory_mb, 256.0, 1_048_576.0),
            (Limit::Cpu, sandbox.cpu, 0.5, 100.0),
            (Limit::Processes, sandbox.processes, 64.0, 1.0),
        ] {
            let (amount, is_needed) = match written {
                Amount::Unlimited => continue,
                Amount::Unstated => (default, vital.contains(&limit)),
                Amount::Of(amount) => (amount, true),
            };
            if enforceable.contains(&limit) {
                held.push((limit, (amount * unit).round() as u64));
            } else if is_needed {
                lacking.push(limit.key());
            }
        }
        if lacking.is_empty() {
            return Ok(Self(held));
        }
        Err(format!(
            "The sandbox cannot enforce {} here. {fix} To do without, write `{}: unlimited` in the \
             tool's `sandbox`.",
            lacking.join(", "),
            lacking.join(": unlimited, "),
        ))
    }

    /// Those of a tool that states none.
    pub fn defaults() -> Self {
        Self::settle(&Sandbox::default(), &Limit::ALL, &[], "").expect("all can be enforced")
    }

    /// Which there are.
    pub fn kinds(&self) -> impl Iterator<Item = Limit> {
        self.0.iter().map(|(limit, _)| *limit)
    }
}
