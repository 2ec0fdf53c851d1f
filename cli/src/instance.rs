//! One larkrein for each app on a computer, whatever its state folder: Feishu hands each event to
//! only one connection, so two copies would each miss half of the messages.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;

use larkrein_core::InstallKey;

use crate::config::Config;
use crate::failure::Failure;

/// The claim lasts until the returned file is closed.
pub(crate) fn claim(config: &Config, app_id: &str) -> Result<File, Failure> {
    lock(config, app_id, File::try_lock)
}

/// A claim that replicas have together, since they agree among themselves on who connects.
#[cfg(feature = "postgres")]
pub(crate) fn share(config: &Config, app_id: &str) -> Result<File, Failure> {
    lock(config, app_id, File::try_lock_shared)
}

fn lock(
    config: &Config,
    app_id: &str,
    try_lock: fn(&File) -> Result<(), TryLockError>,
) -> Result<File, Failure> {
    let app = format!("{} {app_id}", config.feishu.base_url.as_deref().unwrap_or_default());
    let name = InstallKey::new([0; 32]).hex("app", &app, 16);
    let path = std::env::temp_dir()
        .join(format!("larkrein-{}-{name}.lock", rustix::process::getuid().as_raw()));
    let claim = || -> io::Result<Result<File, String>> {
        let no_symlink = rustix::fs::OFlags::NOFOLLOW.bits().cast_signed();
        let mut options = File::options();
        let mut file = options
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .custom_flags(no_symlink)
            .open(&path)?;
        match try_lock(&file) {
            Ok(()) => {
                file.set_len(0)?;
                // On a full disk the lock still holds; only its note is missing.
                let _ = write!(
                    file,
                    "process {}, state folder {}",
                    std::process::id(),
                    config.state_dir.display()
                );
                Ok(Ok(file))
            }
            Err(TryLockError::WouldBlock) => {
                let mut first = String::new();
                file.read_to_string(&mut first).map(|_| Err(first))
            }
            Err(TryLockError::Error(error)) => Err(error),
        }
    };
    let claimed = claim().map_err(|error| {
        Failure::failed(format!(
            "cannot lock {}: {error}. Point TMPDIR at a folder that you can write to",
            path.display()
        ))
    })?;
    claimed.map_err(|first| {
        Failure::failed(format!(
            "another larkrein is running for this Feishu app ({first}). Feishu gives each message to only one of them, so stop that one first"
        ))
    })
}
