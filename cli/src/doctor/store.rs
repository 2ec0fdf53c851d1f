//! Looks at the state folder and the bridge's store, and makes neither.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use larkrein_core::Status;
use larkrein_core::doctor::{self, Check, Daemon, Finding};
use rustix::fs::{Access, access, statvfs};

use crate::config::Config;

pub(super) fn folder(state_dir: &Path) -> Vec<Finding> {
    let nearest = state_dir.ancestors().find(|it| it.exists()).unwrap_or(state_dir);
    let is_writable = nearest.is_dir() && access(nearest, Access::WRITE_OK).is_ok();
    let mode = state_dir.metadata().ok().map(|it| it.permissions().mode());
    let free = statvfs(nearest).map(|it| it.f_bavail.saturating_mul(it.f_frsize));
    vec![
        doctor::state_folder(state_dir, mode, is_writable),
        doctor::disk(free.map_err(|error| error.to_string())),
    ]
}

/// Also gives the bridge's status, which is absent before the first run, or why it is not known.
pub(super) async fn open(
    config: &Config,
    daemon: &Daemon,
) -> (Option<Finding>, Result<Option<Status>, &'static str>) {
    let check = Check("store");
    let no_status = "the running larkrein gives no status";
    match (daemon, daemon.status()) {
        (_, Some(status)) => (Some(check.ok("in use by larkrein")), Ok(Some(status.clone()))),
        _ if config.is_replica() => (None, Err("only the replica that leads has the count")),
        (Daemon::Stopped, _) => match crate::status::stored(config).await {
            Ok(None) => (Some(check.ok("there is none yet")), Ok(None)),
            Ok(status) => (Some(check.ok("it opens, and every row is whole")), Ok(status)),
            Err(failure) => {
                let fix = "Do that, or move `store` out of the state folder to start afresh";
                (Some(check.failed(failure.message, fix)), Err("the count is in the store"))
            }
        },
        _ => (Some(check.unknown(no_status)), Err(no_status)),
    }
}
