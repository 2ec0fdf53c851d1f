//! This computer: the daemon, who is admitted, the state folder, its disk and the sandbox.

use std::path::Path;

use super::{Check, Finding};
use crate::{Access, Status};

const MIB: u64 = 1 << 20;
/// The store grows by segments, and an attachment can have 30 MB.
const LEAST_FREE_BYTES: u64 = 64 * MIB;
const AMPLE_FREE_BYTES: u64 = 1024 * MIB;

/// Whether larkrein runs on this state folder.
#[derive(Clone, Debug)]
pub enum Daemon {
    /// It does not.
    Stopped,
    /// It does, as this process. A guard alone has no status.
    Running(u32, Option<Box<Status>>),
    /// It does, but gives no status, for this reason.
    Ailing(String),
}

impl Daemon {
    /// What its bridge says.
    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Running(_, status) => status.as_deref(),
            Self::Stopped | Self::Ailing(_) => None,
        }
    }

    /// Being stopped is no failure, since doctor is also run before the first start.
    pub fn finding(&self) -> Finding {
        let check = Check("daemon");
        match self {
            Self::Running(pid, _) => check.ok(format!("running (process {pid})")),
            Self::Stopped => {
                check.warning("not running", "Run `larkrein`, or `larkrein service install`")
            }
            Self::Ailing(why) => check.failed(why, "Read its log, and restart it"),
        }
    }
}

/// For a configuration with agents.
pub fn access(access: &Access) -> Finding {
    let (check, people, folders) = (Check("access"), access.users.len(), access.roots.len());
    match (people, folders) {
        (0, _) => check.failed("no one is allowed", "Run `larkrein setup --pair`"),
        (_, 0) => check.failed("no folder is allowed", "Run `larkrein setup --workspace DIR`"),
        _ => check.ok(format!("{people} person(s) in {folders} folder(s)")),
    }
}

/// `mode` is the folder's, if it exists; otherwise `is_writable` is about where it would be made.
pub fn state_folder(path: &Path, mode: Option<u32>, is_writable: bool) -> Finding {
    let (check, path) = (Check("state folder"), path.display());
    match mode {
        _ if !is_writable => check.failed(
            format!("{path} is not a folder that can be written to"),
            "Correct its owner, or choose another state_dir",
        ),
        Some(mode) if mode & 0o077 != 0 => {
            check.warning(format!("other users can enter {path}"), format!("chmod 700 {path}"))
        }
        Some(_) => check.ok(path),
        None => check.ok(format!("{path} will be made at the first start")),
    }
}

/// The space that is left for the state folder.
pub fn disk(free_bytes: Result<u64, String>) -> Finding {
    let (check, fix) = (Check("disk"), "Free some space, or move state_dir to another disk");
    let found = |bytes| format!("{} MiB free", bytes / MIB);
    match free_bytes {
        Err(why) => check.unknown(why),
        Ok(bytes @ ..LEAST_FREE_BYTES) => check.failed(found(bytes), fix),
        Ok(bytes @ ..AMPLE_FREE_BYTES) => check.warning(found(bytes), fix),
        Ok(bytes) => check.ok(found(bytes)),
    }
}

/// `started` has the backend of a tool's sandbox, and the limits that it lacks.
#[cfg(feature = "guard")]
pub fn sandbox(
    tool: &str,
    started: Result<(&str, &[crate::guard::sandbox::Limit]), &str>,
) -> Finding {
    let name = format!("sandbox {tool}");
    let check = Check(&name);
    match started {
        Ok((backend, [])) => check.ok(format!("starts in {backend}, with every limit")),
        Ok((backend, unlimited)) => check.warning(
            format!("starts in {backend}, with no limit on {}", format!("{unlimited:?}").to_lowercase()),
            "Unless the manifest says `unlimited`, this shell lacks control groups; `larkrein service install` gives larkrein its own",
        ),
        Err(cause) => check.failed(cause, "Do that, or change the tool's `sandbox`; until then its calls are refused"),
    }
}
