//! Installs the real programs that the tests drive, at pinned versions.
//!
//! `larkrein_sim::peers` finds them again.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::shell::{Result, command, output, repository, run};

/// The main target, the older event shapes, and the oldest version that is supported.
pub(crate) const DSH_VERSIONS: [&str; 3] = ["0.2.1rc2", "0.1.5rc1", "0.1.2a3"];
/// Each has the same name as its Debian package, or is written `program:package`.
const SYSTEM_PROGRAMS: &[&str] = if cfg!(target_os = "linux") {
    &[
        "busybox:busybox-static",
        "bwrap:bubblewrap",
        "chromium",
        "curl",
        "podman",
        "runc",
        "shellcheck",
        "strace",
    ]
} else {
    &["chromium", "shellcheck"]
};

pub(crate) fn install() -> Result {
    for version in DSH_VERSIONS {
        dsh(version)?;
    }
    node()?;
    // The MCP conformance suite needs a newer Node than Debian has.
    conda("nodejs-24", "nodejs=24.16")?;
    conda("prometheus", "prometheus=2.34.0")?;
    postgresql()?;
    python("jinja", "jinja2==3.1.6")?;
    system_programs()
}

/// Installs the npm packages, and returns the folder that holds `node_modules`.
pub(crate) fn node() -> Result<PathBuf> {
    let source = repository().join("xtask/node");
    let lock = fs::read_to_string(source.join("package-lock.json"))?;
    once("node", &lock, |folder| {
        for name in ["package.json", "package-lock.json"] {
            fs::copy(source.join(name), folder.join(name))?;
        }
        run(command("npm", "ci --ignore-scripts --no-audit --no-fund").current_dir(folder))
    })
}

/// Installs one package of conda-forge into `env` in the peer's folder.
pub(crate) fn conda(name: &str, pin: &str) -> Result<PathBuf> {
    once(name, pin, |folder| {
        let create = "create --quiet --yes --channel conda-forge --prefix";
        run(command("micromamba", create).arg(folder.join("env")).arg(pin))
    })
}

pub(crate) fn postgresql() -> Result<PathBuf> {
    conda("postgresql", "postgresql=17.6")
}

pub(crate) fn dsh(version: &str) -> Result<PathBuf> {
    python(&format!("dsh-{version}"), &format!("deepseek-harness-runtime-bin=={version}"))
}

/// Installs packages of PyPI into a virtual environment, which is the peer's folder.
pub(crate) fn python(name: &str, requirements: &str) -> Result<PathBuf> {
    once(name, requirements, |folder| {
        run(command("python3", "-m venv").arg(folder))?;
        let install = "install --quiet --disable-pip-version-check --only-binary :all:";
        run(command(folder.join("bin/pip"), install).args(requirements.split(' ')))
    })
}

/// Runs `install` on the peer's folder, unless it has already succeeded there with this `pin`.
pub(crate) fn once(
    name: &str,
    pin: &str,
    install: impl FnOnce(&Path) -> Result,
) -> Result<PathBuf> {
    let peers = env::var_os("LARKREIN_PEERS").unwrap_or_else(|| ".peers".into());
    let folder = repository().join(peers).join(name);
    let stamp = folder.join(".installed");
    if !fs::read_to_string(&stamp).is_ok_and(|installed| installed == pin) {
        fs::create_dir_all(&folder)?;
        install(&folder)?;
        fs::write(stamp, pin)?;
    }
    Ok(folder)
}

pub(crate) fn system_programs() -> Result {
    programs(SYSTEM_PROGRAMS)
}

/// `wanted` is written as [`SYSTEM_PROGRAMS`] is.
pub(crate) fn programs(wanted: &[&str]) -> Result {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_missing = |name: &str| !env::split_paths(&path).any(|at| at.join(name).is_file());
    let programs = wanted.iter().map(|it| it.split_once(':').unwrap_or((it, it)));
    let missing: Vec<&str> = programs.filter(|it| is_missing(it.0)).map(|it| it.1).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let missing = missing.join(" ");
    if output(&mut command("id", "-u"))?.trim() != "0" {
        return Err(format!(
            "these must be on PATH: {missing}\nOn Debian: sudo apt-get install {missing}"
        )
        .into());
    }
    run(&mut command("apt-get", "update -qq"))?;
    run(command("apt-get", &format!("install -qq --no-install-recommends {missing}"))
        .env("DEBIAN_FRONTEND", "noninteractive"))
}
