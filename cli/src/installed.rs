//! The coding agents that larkrein knows how to start, and which of them are on this computer.

use std::path::PathBuf;

use larkrein_harness_adapter::find_program;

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
    find_program(program, std::env::var_os("PATH").iter().flat_map(std::env::split_paths))
}

/// The names of the known agents that are on `PATH`. None of them is started.
pub(crate) fn agents() -> impl Iterator<Item = &'static str> {
    KNOWN.iter().filter(|(_, command)| locate(command[0]).is_some()).map(|(name, _)| *name)
}
