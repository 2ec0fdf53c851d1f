//! Finds the real programs that `cargo xtask peers` installs for the tests.
//!
//! They live in the folder that `LARKREIN_PEERS` names, or in `.peers` at the top of the
//! repository. Each function panics, with the fix, when its peer is missing.

use std::env;
use std::path::{Path, PathBuf};

/// The `dsh` program of this PyPI version, such as `0.2.1rc2`.
pub fn dsh(version: &str) -> PathBuf {
    installed(folder().join(format!("dsh-{version}/bin/dsh")))
}

/// As npm names this system.
fn platform() -> String {
    let os = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
    let cpu = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    format!("{os}-{cpu}")
}

/// The `opencode` program.
pub fn opencode() -> PathBuf {
    installed(node_modules().join(format!("opencode-{}/bin/opencode", platform())))
}

/// Claude Code.
pub fn claude() -> PathBuf {
    installed(node_modules().join(format!("@anthropic-ai/claude-code-{}/claude", platform())))
}

/// Codex.
pub fn codex() -> PathBuf {
    let system = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-musl" };
    let program = format!("vendor/{}-{system}/bin/codex", env::consts::ARCH);
    installed(node_modules().join(format!("@openai/codex-{}/{program}", platform())))
}

/// The folder of npm packages, fit for `NODE_PATH`.
pub fn node_modules() -> PathBuf {
    installed(folder().join("node/node_modules"))
}

/// Node 24, for the packages that the system's may be too old for.
pub fn recent_node() -> PathBuf {
    installed(folder().join("nodejs-24/env/bin/node"))
}

/// The Prometheus server.
pub fn prometheus() -> PathBuf {
    installed(folder().join("prometheus/env/bin/prometheus"))
}

/// The Python of a virtual environment that has jinja2.
pub fn python_with_jinja() -> PathBuf {
    installed(folder().join("jinja/bin/python"))
}

/// The folder that holds PostgreSQL's `bin`.
pub fn postgresql() -> PathBuf {
    installed(folder().join("postgresql/env"))
}

/// A program of the benchmark's baselines, by its path in the peers' folder.
pub fn baseline(path: &str) -> PathBuf {
    installed(folder().join(path))
}

/// The `chromium` on `PATH`.
pub fn chromium() -> PathBuf {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join("chromium"))
        .find(|program| program.is_file())
        .expect("chromium is not on PATH: run `cargo xtask peers`")
}

fn folder() -> PathBuf {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("");
    repository.join(env::var_os("LARKREIN_PEERS").unwrap_or_else(|| ".peers".into()))
}

fn installed(path: PathBuf) -> PathBuf {
    assert!(path.exists(), "{} is missing: run `cargo xtask peers`", path.display());
    path
}
