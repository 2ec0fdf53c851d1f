//! What people wrote, one file for each body, so that it can really be erased.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use larkrein_core::Blob;

use crate::disk;
use crate::fault::Fault;
use crate::record::BodyFile;

/// Commits wait for the eraser only once it is this many commits behind.
const ERASER_BACKLOG: usize = 256;

pub(crate) struct Bodies {
    folder: PathBuf,
    handle: File,
    next_number: u64,
    eraser: Option<(SyncSender<Vec<PathBuf>>, JoinHandle<()>)>,
}

impl Bodies {
    pub(crate) fn open(folder: PathBuf) -> Result<Self, Fault> {
        let handle = File::open(&folder).map_err(|error| Fault::reading("bodies", error))?;
        let next_number = disk::numbered(&folder, "")?.last().map_or(0, |n| n.wrapping_add(1));
        let (queue, waiting) = mpsc::sync_channel(ERASER_BACKLOG);
        let thread = thread::Builder::new()
            .name("larkrein-eraser".into())
            .spawn(move || waiting.into_iter().flatten().for_each(erase))?;
        Ok(Self { folder, handle, next_number, eraser: Some((queue, thread)) })
    }

    pub(crate) fn read(&self, file: BodyFile) -> Result<Blob, Fault> {
        let name = || format!("bodies/{}", file.number);
        let bytes = fs::read(self.path(file.number)).map_err(|e| Fault::reading(&name(), e))?;
        if crc32fast::hash(&bytes) != file.checksum {
            return Err(Fault::Damaged(format!("{} has been altered", name())));
        }
        Ok(bytes.into())
    }

    /// Chooses the file for a new body.
    pub(crate) fn reserve(&mut self, body: &[u8]) -> BodyFile {
        let number = self.next_number;
        self.next_number = number.wrapping_add(1);
        BodyFile { number, checksum: crc32fast::hash(body) }
    }

    /// Makes all of `bodies` durable, or leaves none behind to fill the disk.
    pub(crate) fn write(&self, bodies: &[(BodyFile, Blob)]) -> io::Result<()> {
        if bodies.is_empty() {
            return Ok(());
        }
        bodies
            .iter()
            .try_for_each(|(file, body)| disk::write_synced(&self.path(file.number), body))
            .and_then(|()| self.handle.sync_all())
            .inspect_err(|_| bodies.iter().for_each(|(file, _)| erase(self.path(file.number))))
    }

    /// Erases `files` on another thread, so that no commit waits for it.
    pub(crate) fn discard(&self, files: &[BodyFile]) {
        if let Some((queue, _)) = &self.eraser
            && !files.is_empty()
        {
            let paths = files.iter().map(|file| self.path(file.number)).collect();
            queue.send(paths).expect("the eraser runs until its queue is dropped");
        }
    }

    /// Erases what a crash left: bodies written before their row, or outliving it.
    pub(crate) fn sweep(&self, live: &HashSet<u64>) -> io::Result<()> {
        let orphans = disk::numbered(&self.folder, "")?.into_iter().filter(|n| !live.contains(n));
        orphans.map(|number| self.path(number)).for_each(erase);
        Ok(())
    }

    fn path(&self, number: u64) -> PathBuf {
        self.folder.join(number.to_string())
    }
}

impl Drop for Bodies {
    /// The next opening reuses numbers, so no erasure may be left pending.
    fn drop(&mut self) {
        if let Some((queue, thread)) = self.eraser.take() {
            drop(queue);
            let _ = thread.join();
        }
    }
}

/// Unlinking alone would leave the bytes on the device.
fn erase(path: PathBuf) {
    let zeroed = File::options().write(true).open(&path).and_then(|mut file| {
        io::copy(&mut io::repeat(0).take(file.metadata()?.len()), &mut file)?;
        file.sync_data()
    });
    if let Err(error) = fs::remove_file(&path).and(zeroed)
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(%error, "could not erase a stored body");
    }
}
