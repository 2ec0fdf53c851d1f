//! Where larkrein's own things are, for the rules that keep coding agents off them.

use std::path::{Path, PathBuf};

use larkrein_core::guard::Places;

/// An agent's variable for its folder, the default under home, and the files there that install the gate.
const AGENT_SETTINGS: [(&str, &str, &[&str]); 3] = [
    ("CLAUDE_CONFIG_DIR", ".claude", &["settings.json"]),
    ("CODEX_HOME", ".codex", &["hooks.json", "config.toml"]),
    ("DSH_HOME", ".dsh", &["cordis.patch.yml", "profiles"]),
];

/// With no workspaces. `own` are the configured files and folders.
pub(super) fn places(own: Vec<PathBuf>) -> Places {
    let home = dirs::home_dir().unwrap_or_default();
    let settings = AGENT_SETTINGS.iter().flat_map(|(variable, default, files)| {
        let folders = std::env::var_os(variable).map(PathBuf::from).filter(|it| it.is_absolute());
        let folders = folders.into_iter().chain([home.join(default)]);
        folders.flat_map(|folder| files.iter().map(move |file| folder.join(file)))
    });
    let installed = settings.chain(std::env::current_exe()).collect();
    Places { home, workspaces: Vec::new(), own, installed }
}

/// The configuration file or, where it has a folder to itself, that folder.
pub(super) fn configuration(file: &Path) -> &Path {
    let default = dirs::config_dir().map(|folder| folder.join("larkrein"));
    file.parent().filter(|folder| Some(*folder) == default.as_deref()).unwrap_or(file)
}
