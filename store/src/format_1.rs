//! Format 1 had no journal, and kept audit lines in sled until their files were synced.

use crate::audit;
use crate::fault::{Fault, unreadable};
use crate::lines::LineWriter;
use crate::sled_records::{Edits, SledRecords};

/// Starts the key of such a line; its position follows.
const AUDIT: u8 = b'a';

/// If this is cut short, the next opening does it again.
pub(crate) fn move_audit_lines(records: &SledRecords, trail: &mut LineWriter) -> Result<(), Fault> {
    let mut removals = Edits::new();
    records.scan(AUDIT, |key, line| {
        let position = u64::from_be_bytes(key[1..].try_into().map_err(|_| unreadable())?);
        removals.insert(key.to_vec(), None);
        Ok(trail.write(&audit::line_at(position, line.to_vec()))?)
    })?;
    trail.sync()?;
    records.write(removals)
}
