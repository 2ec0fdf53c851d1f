//! Following `[access]` while the daemon runs. The file is looked at only when something happens.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use larkrein_core::Access;

use super::{Agent, Config};

/// Changes whenever the file is written or replaced.
type Stamp = (u64, u64, i64, i64);

pub(crate) struct LiveAccess {
    path: PathBuf,
    access: Access,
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
        // The whole file has to be right, so that half of a save cannot pass for an empty list.
        let loaded = match stamp {
            Some(_) => Config::load(Some(&self.path)).map_err(|failure| failure.message),
            None => Err(format!("{} is gone", self.path.display())),
        };
        let access = match loaded {
            Ok(config) => config.settings.access,
            Err(fault) => {
                if self.fault.as_ref() != Some(&fault) {
                    tracing::error!("[access] stays as it was until this is mended: {fault}");
                }
                (self.read, self.fault) = (None, Some(fault));
                return None;
            }
        };
        (self.read, self.fault) = (stamp, None);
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
}
