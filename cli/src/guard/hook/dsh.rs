//! The plugin's line in the patch file of a dsh home, which applies to every profile.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use larkrein_harness_adapter::DSH_GATE_ID;

use super::{Folder, Hooked, Installation, inherited, read};
use crate::config::{Agent, Config};
use crate::failure::Failure;
use crate::save::Target;

/// The patch file of each configured dsh, or else of the user's own, and the line that it needs.
fn patches(config: &Config) -> BTreeMap<PathBuf, String> {
    let configured = config.agents.iter().filter_map(|(name, agent)| match agent {
        Agent::Dsh(settings) => Some((name.as_str(), settings.env.as_slice())),
        Agent::Acp(_) => None,
    });
    let mut agents: Vec<_> = configured.collect();
    if agents.is_empty() {
        agents.push((Hooked::Dsh.name(), &[]));
    }
    let patch = |(agent, env): (&str, &[(String, String)])| {
        let home = Hooked::Dsh.home(|name| {
            let set = env.iter().find(|(key, _)| key == name);
            set.map(|(_, value)| value.into()).or_else(|| inherited(name))
        });
        (home.join("cordis.patch.yml"), Folder::of(config).dsh_patch(agent))
    };
    agents.into_iter().map(patch).collect()
}

/// Works on the lines, so that the user's comments and dsh's own tags stay as they are.
fn edited(path: &Path, text: &str, ours: &str, wanted: bool) -> Result<String, Failure> {
    let is_ours = |line: &str| line.starts_with(r#"- {"insert""#) && line.contains(DSH_GATE_ID);
    let mut lines: Vec<_> = text.lines().filter(|it| !is_ours(it) && it.trim() != "[]").collect();
    let mut entries = lines
        .iter()
        .filter(|it| !it.trim_start().starts_with('#') && !matches!(it.trim(), "" | "---"));
    let (is_empty, is_list) =
        entries.clone().next().map_or((true, true), |it| (false, it.starts_with('-')));
    if !is_list || entries.any(|line| line.contains(DSH_GATE_ID)) {
        return Err(Failure::usage(format!(
            "{} is in a form that larkrein cannot edit; {} this entry yourself:\n{ours}",
            path.display(),
            if wanted { "add" } else { "remove" }
        )));
    }
    lines.extend(if wanted { Some(ours) } else { is_empty.then_some("[]") });
    Ok(lines.join("\n") + "\n")
}

/// Returns the files.
pub(super) fn set(config: &Config, wanted: bool) -> Result<Vec<PathBuf>, Failure> {
    if wanted {
        Folder::of(config).prepare()?;
    }
    let patches = patches(config);
    for (path, ours) in &patches {
        let text = read(path)?;
        let is_done = if wanted { text.contains(ours) } else { !text.contains(DSH_GATE_ID) };
        if !is_done {
            Target::prepare(path)?.write(&edited(path, &text, ours, wanted)?)?;
        }
    }
    Ok(patches.into_keys().collect())
}

pub(super) fn inspect(config: &Config) -> Result<Installation, Failure> {
    for (path, ours) in patches(config) {
        match read(&path)? {
            text if text.contains(&ours) => {}
            text if text.contains(DSH_GATE_ID) => return Ok(Hooked::Dsh.outdated()),
            _ => return Ok(Installation::Absent),
        }
    }
    Ok(Installation::Working)
}
