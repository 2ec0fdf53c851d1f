//! The file that holds the master key.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use larkrein_core::guard::Keyring;

use crate::gateway::random;

/// The keys that come from the 64 hex digits in `path`. With `create`, a missing file is made.
///
/// # Errors
/// If it cannot be read, holds something else, or is open to other users.
pub fn master_key(path: &Path, create: bool) -> Result<Keyring, String> {
    let place = path.display();
    if create && !path.exists() {
        make(path).map_err(|error| format!("cannot make the master key {place}: {error}"))?;
    }
    let unreadable = |error| format!("cannot read the master key {place}: {error}");
    if fs::metadata(path).map_err(unreadable)?.permissions().mode() & 0o077 != 0 {
        return Err(format!("other users can read the master key; run: chmod 600 {place}"));
    }
    let mut key = [0; 32];
    hex::decode_to_slice(fs::read(path).map_err(unreadable)?.trim_ascii(), &mut key)
        .map_err(|_| format!("{place} must hold 64 hex digits, as from `openssl rand -hex 32`"))?;
    Ok(Keyring::new(key))
}

/// Linked into place whole, so that neither a crash nor a second process can leave another key.
fn make(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let draft = path.with_extension(hex::encode(random::<4>()));
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    writeln!(file, "{}", hex::encode(random::<32>()))?;
    file.sync_all()?;
    let linked = fs::hard_link(&draft, path);
    fs::remove_file(draft)?;
    linked.or_else(|error| if path.exists() { Ok(()) } else { Err(error) })?;
    File::open(folder)?.sync_all()
}
