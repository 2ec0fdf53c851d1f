//! Following `[access]` while the daemon runs. The file is looked at only when something happens.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use larkrein_core::Access;
use toml::Spanned;

use super::access::is_in_id;
use super::{Agent, Config, Source};

/// Changes whenever the file is written or replaced.
type Stamp = (u64, u64, i64, i64);

pub(crate) struct LiveAccess {
    path: PathBuf,
    access: Access,
    /// What the file allowed when it last had no fault.
    sound: Access,
    has_confined_agent: bool,
    /// Of the last reading that worked. A broken file is read again, since its fault may be a
    /// missing folder.
    read: Option<Stamp>,
    fault: Option<String>,
}

impl LiveAccess {
    /// `None` if there is no file to read again, or no agent that anyone could be admitted to.
    pub(crate) fn of(config: &Config) -> Option<Self> {
        let path =
            config.file.clone().filter(|path| path.is_file() && !config.agents.is_empty())?;
        let has_confined_agent = config.agents.values().any(Agent::is_confined);
        Some(Self {
            path,
            access: config.settings.access.clone(),
            sound: config.settings.access.clone(),
            has_confined_agent,
            read: None,
            fault: None,
        })
    }

    pub(crate) fn changed(&mut self) -> Option<Access> {
        let file = self.path.metadata().ok();
        let stamp = file.map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
        if stamp.is_some() && stamp == self.read {
            return None;
        }
        let loaded = match stamp {
            Some(_) => Config::load(Some(&self.path)).map_err(|failure| failure.message),
            None => Err(format!("{} is gone", self.path.display())),
        };
        let access = match loaded {
            Ok(config) => {
                (self.read, self.fault, self.sound) = (stamp, None, config.settings.access);
                self.sound.clone()
            }
            Err(fault) => {
                if self.fault.as_ref() != Some(&fault) {
                    tracing::error!("[access] allows nothing new until this is mended: {fault}");
                }
                (self.read, self.fault) = (None, Some(fault));
                self.still_listed()?
            }
        };
        (access != self.access).then(|| {
            let (people, groups) = (access.users.len(), access.groups.len());
            tracing::info!(people, groups, workspaces = access.roots.len(), "[access] has changed");
            if self.has_confined_agent && access.roots != self.access.roots {
                tracing::warn!("a confined agent sees the folders that were allowed when it started; restart larkrein, and a dsh that it started");
            }
            self.access = access.clone();
            access
        })
    }

    /// As much of the sound access as the faulty file still names, so that no fault can hide a
    /// removal. `None` if the file is gone or empty, as it is in the middle of a save.
    fn still_listed(&self) -> Option<Access> {
        let text = String::from_utf8_lossy(&std::fs::read(&self.path).ok()?).into_owned();
        let source = Source { path: self.path.clone(), text };
        let text = Some(without_comments(&source.text)).filter(|text| !text.trim().is_empty())?;
        let ids = |key| -> BTreeSet<&str> {
            value_of(&text, key).split(|c: char| !is_in_id(c)).collect()
        };
        let (users, groups) = (ids("allowed_open_ids"), ids("allowed_groups"));
        let folder = |typed: &str| {
            let path = source.path_of(&Spanned::new(0..0, typed.to_owned())).ok()?;
            let missing_root = || self.sound.roots.iter().find(|root| **root == path).cloned();
            path.canonicalize().ok().filter(|it| self.sound.allows(it)).or_else(missing_root)
        };
        let mut access = self.sound.clone();
        access.users.retain(|user| users.contains(user.as_str()));
        access.groups.retain(|group| groups.contains(group.as_str()));
        access.roots =
            value_of(&text, "allowed_workspaces").split(['"', '\'']).filter_map(folder).collect();
        access.default_workspace =
            self.sound.default_workspace.clone().filter(|it| access.allows(it));
        Some(access)
    }
}

/// A `#` within a word, as in a folder named `C#`, is taken for part of it.
fn without_comments(text: &str) -> String {
    let code = |line: &str| {
        let before = |at| line.split_at(at).0;
        let mut starts = line.match_indices('#').map(|(at, _)| before(at));
        starts.find(|it| !it.ends_with(char::is_alphanumeric)).unwrap_or(line).to_owned()
    };
    text.lines().map(code).collect::<Vec<_>>().join("\n")
}

/// From the `=` after `key` to the next one, in text that need not be TOML.
fn value_of<'a>(text: &'a str, key: &str) -> &'a str {
    text.split_once(key).and_then(|(_, rest)| rest.split(['=', '＝']).nth(1)).unwrap_or_default()
}
