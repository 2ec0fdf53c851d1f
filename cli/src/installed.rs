//! The coding agents that larkrein knows how to start, and which of them are on this computer.

use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

/// Each one's name in the configuration and its command, in the order of preference. All but dsh
/// speak ACP.
pub(crate) const KNOWN: &[(&str, &[&str])] = &[
    ("dsh", &["dsh"]),
    ("opencode", &["opencode", "acp"]),
    ("claude", &["claude-agent-acp"]),
    ("codex", &["codex-acp"]),
    ("qwen", &["qwen", "--acp"]),
    ("gemini", &["gemini", "--acp"]),
];

/// Where `program` would be run from: itself if it is a path, else its place on `PATH`.
pub(crate) fn locate(program: &str) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.is_file() && access(path, Access::EXEC_OK).is_ok();
    if program.contains('/') {
        return std::path::absolute(Path::new(program)).ok().filter(runs);
    }
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(runs)
}

/// The names of the known agents that are on `PATH`. None of them is started.
pub(crate) fn agents() -> impl Iterator<Item = &'static str> {
    KNOWN.iter().filter(|(_, command)| locate(command[0]).is_some()).map(|(name, _)| *name)
}
