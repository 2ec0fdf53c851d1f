//! The records in sled, as of the last checkpoint.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::disk;
use crate::fault::Fault;
use crate::layout::patiently;
use crate::record::{SEAL, Seal};

/// sled reuses a segment once it has written, not synced, what replaces it. This keeps syncs less than
/// a segment apart, with room for the pages that an edit makes it write again.
const UNSYNCED_LIMIT_BYTES: usize = 32 << 10;
const EDIT_OVERHEAD_BYTES: usize = 256;

/// Records by their keys. `None` removes one.
pub(crate) type Edits = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

pub(crate) struct SledRecords {
    db: sled::Db,
    /// Our own handle to sled's log, because on Linux `flush` does not reach the disk.
    log: File,
}

impl SledRecords {
    pub(crate) fn create(store: &Path, seal: Seal) -> Result<(), Fault> {
        disk::create_folder(&store.join("sled"))?;
        disk::open(&store.join("sled/db"))?;
        Self::open(store)?.seal(seal)?;
        fs::set_permissions(store.join("sled/conf"), Permissions::from_mode(0o600))?;
        disk::sync(&store.join("sled/conf"))?;
        Ok(disk::sync(&store.join("sled"))?)
    }

    pub(crate) fn open(store: &Path) -> Result<Self, Fault> {
        let log = File::open(store.join("sled/db")).map_err(|e| Fault::reading("sled/db", e))?;
        // A killed process may have left a checkpoint that can be read but is not yet durable.
        log.sync_data()?;
        let folder = store.join("sled");
        // An opening that met a full disk or a kill leaves half a snapshot, which sled would then
        // take for a whole one and call corrupt.
        for entry in fs::read_dir(&folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "generating") {
                fs::remove_file(path)?;
            }
        }
        let config = sled::Config::new().path(folder).cache_capacity(1 << 20).flush_every_ms(None);
        Ok(Self { db: patiently(|| Ok(config.open()?))?, log })
    }

    pub(crate) fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Fault> {
        Ok(self.db.get(key)?.map(|bytes| bytes.to_vec()))
    }

    pub(crate) fn scan(
        &self,
        prefix: u8,
        mut take: impl FnMut(&[u8], &[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.db.scan_prefix([prefix]).try_for_each(|entry| {
            let (key, bytes) = entry?;
            take(&key, &bytes)
        })
    }

    /// Makes `edits` durable. A crash may leave only some of them: one batch would hold a copy of a
    /// page for each until it ends.
    pub(crate) fn write(&self, edits: Edits) -> Result<(), Fault> {
        let mut unsynced = 0;
        for (key, record) in edits {
            if unsynced > UNSYNCED_LIMIT_BYTES {
                self.sync()?;
                unsynced = 0;
            }
            unsynced += EDIT_OVERHEAD_BYTES + record.as_ref().map_or(0, Vec::len);
            match record {
                Some(record) => self.db.insert(key, record)?,
                None => self.db.remove(key)?,
            };
        }
        self.sync()
    }

    pub(crate) fn seal(&self, seal: Seal) -> Result<(), Fault> {
        self.db.insert([SEAL], seal.encode())?;
        self.sync()
    }

    pub(crate) fn sync(&self) -> Result<(), Fault> {
        self.db.flush()?;
        Ok(self.log.sync_data()?)
    }
}
