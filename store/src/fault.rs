//! What can go wrong, and what to tell the person who has to put it right.

use std::io::{self, ErrorKind};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::thread;

use larkrein_core::ports::StoreError;

/// The name of the thread that owns sled.
pub(crate) const THREAD: &str = "larkrein-store";

#[derive(Debug)]
pub(crate) enum Fault {
    Io(io::Error),
    /// With the cause, as a clause.
    Damaged(String),
    NewerFormat(u64),
    /// With the holder's process id, if known.
    InUse(Option<u64>),
}

impl Fault {
    pub(crate) fn damaged(cause: &str) -> Self {
        Self::Damaged(cause.to_owned())
    }

    /// The error of reading `name`, which every sound store has.
    pub(crate) fn reading(name: &str, error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::Damaged(format!("{name} is missing")),
            _ => error.into(),
        }
    }

    pub(crate) fn explain(self, state_dir: &Path) -> StoreError {
        let (folder, store) = (state_dir.display(), crate::layout::store(state_dir));
        match self {
            Self::Io(error) => match error.kind() {
                ErrorKind::PermissionDenied
                | ErrorKind::ReadOnlyFilesystem
                | ErrorKind::NotADirectory
                | ErrorKind::AlreadyExists => StoreError::Unusable(format!(
                    "cannot keep state in {folder}: {}. Make it a folder that this user can \
                     write to, or choose another state_dir",
                    error.kind()
                )),
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                    StoreError::Unavailable(format!(
                        "there is no room to keep state in {folder}. Free some space on that disk"
                    ))
                }
                _ => StoreError::Unavailable(format!(
                    "cannot keep state in {folder}: {error}. Check that disk"
                )),
            },
            Self::Damaged(cause) => StoreError::Unusable(format!(
                "the store in {} is damaged: {cause}. Restore that folder from a backup, or move \
                 it aside to start afresh, which forgets the bridge's chat bindings and unfinished \
                 messages, or the guard's keys and vault",
                store.display()
            )),
            Self::NewerFormat(format) => StoreError::Unusable(format!(
                "the store in {} has format {format}, from a newer larkrein. Upgrade larkrein, \
                 or choose another state_dir",
                store.display()
            )),
            Self::InUse(holder) => StoreError::Unusable(format!(
                "another larkrein{} is using {folder}. Stop it, or choose another state_dir",
                holder.map(|id| format!(" (process {id})")).unwrap_or_default()
            )),
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<sled::Error> for Fault {
    fn from(error: sled::Error) -> Self {
        use ErrorKind::{InvalidData, InvalidInput, NotFound, UnexpectedEof};
        match error {
            sled::Error::Io(error) if error.to_string().contains("could not acquire lock") => {
                Self::InUse(None)
            }
            sled::Error::Io(error)
                if !matches!(
                    error.kind(),
                    InvalidData | InvalidInput | NotFound | UnexpectedEof
                ) =>
            {
                Self::Io(error)
            }
            _ => unreadable(),
        }
    }
}

pub(crate) fn unreadable() -> Fault {
    Fault::damaged("its database cannot be read")
}

/// Runs `work`, taking a panic for what it means in sled: damage.
pub(crate) fn contain<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(unreadable()))
}

/// Wraps the process's panic hook so that it does not print sled's panics on a damaged store. They
/// dump whole pages, which bury the error that helps. That error is returned either way.
pub fn hush_sled_panics() {
    let earlier = panic::take_hook();
    panic::set_hook(Box::new(move |panic| match thread::current().name() {
        Some(name) if name == THREAD || name.starts_with("sled-io-") => {
            tracing::debug!(at = ?panic.location(), "the store caught a panic");
        }
        _ => earlier(panic),
    }));
}
