//! A sandbox as a container. One argument list serves Podman and Docker.

use serde_json::Value;

use super::{ENTRY, Limit, Limits, Mount, NOBODY, WORK, words};

/// The program that runs containers, and what it can limit. Both run a container even when they
/// cannot apply a limit, so that must be known before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerEngine {
    /// `podman` or `docker`.
    pub program: &'static str,
    /// What it can enforce.
    pub limits: Vec<Limit>,
}

impl ContainerEngine {
    /// Reads what `program info --format '{{json .}}'` printed.
    pub fn from_info(program: &'static str, info: &str) -> Option<Self> {
        let info: Value = serde_json::from_str(info).ok()?;
        let limits = if info["host"].is_object() {
            let listed = info["host"]["cgroupControllers"].as_array().into_iter().flatten();
            Limit::controlled_by(listed.filter_map(Value::as_str))
        } else {
            info["ServerVersion"].as_str().filter(|version| !version.is_empty())?;
            let flags = Limit::ALL.into_iter().zip(["MemoryLimit", "CpuCfsQuota", "PidsLimit"]);
            flags.filter(|(_, flag)| info[flag] == true).map(|(limit, _)| limit).collect()
        };
        Some(Self { program, limits })
    }
}

/// What follows `run --name NAME`. The engine's own defaults for open files and for processes of a
/// user can be above the machine's hard limits, so both are given.
pub fn container_arguments(image: &str, limits: &Limits, mounts: &[Mount]) -> Vec<String> {
    let limits = limits.0.iter().map(|(limit, amount)| match limit {
        Limit::Memory => format!("--memory {amount} --memory-swap {amount}"),
        Limit::Cpu => format!("--cpus {}.{:02}", amount / 100, amount % 100),
        Limit::Processes => format!("--pids-limit {amount}"),
    });
    let limits = Vec::from_iter(limits).join(" ");
    let mut arguments = Vec::from_iter(words(&format!(
        "--rm --interactive --pull never --log-driver none --label larkrein=sandbox --stop-timeout 0 \
         --network none --read-only --cap-drop ALL --security-opt no-new-privileges \
         --user {NOBODY}:{NOBODY} --hostname sandbox --no-healthcheck \
         --ulimit nofile=1024:1024 --ulimit nproc=4096:4096 {limits} \
         --tmpfs /tmp:rw,exec,mode=1777 --tmpfs {WORK}:rw,exec,mode=1777 --workdir {WORK}"
    )));
    for Mount { host, inside } in mounts {
        // The value is a row of CSV.
        let field = |key, path: &std::path::Path| {
            format!("\"{key}={}\"", path.display().to_string().replace('"', "\"\""))
        };
        let fields = [field("source", host), field("target", inside)].join(",");
        arguments.extend(["--mount".to_owned(), format!("type=bind,readonly,{fields}")]);
    }
    arguments.extend(["--entrypoint", "/bin/sh", image, "-c", ENTRY].map(str::to_owned));
    arguments
}
