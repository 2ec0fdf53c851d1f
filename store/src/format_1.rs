//! Format 1 had no journal, and kept audit lines in sled until their files were synced.

use crate::audit;
use crate::fault::{Fault, unreadable};
use crate::lines::LineWriter;

/// Starts the key of such a line; its position follows.
const AUDIT: u8 = b'a';

/// If this is cut short, the next opening does it again.
pub(crate) fn move_audit_lines(db: &sled::Db, trail: &mut LineWriter) -> Result<(), Fault> {
    let mut removals = sled::Batch::default();
    for entry in db.scan_prefix([AUDIT]) {
        let (key, line) = entry?;
        let position = u64::from_be_bytes(key[1..].try_into().map_err(|_| unreadable())?);
        trail.write(&audit::line_at(position, line.to_vec()))?;
        removals.remove(key);
    }
    trail.sync()?;
    Ok(db.apply_batch(removals)?)
}
