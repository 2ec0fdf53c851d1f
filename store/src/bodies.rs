//! What people wrote, kept where it can really be erased: in the journal, where most bodies end,
//! and after a checkpoint in a file of its own.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use larkrein_core::Blob;

use crate::disk;
use crate::fault::Fault;
use crate::journal::{Journal, Place};
use crate::record::BodyFile;

/// Commits wait for the eraser only once it is this many commits behind.
const ERASER_BACKLOG: usize = 256;

pub(crate) struct Bodies {
    folder: PathBuf,
    handle: File,
    next_number: u64,
    in_journal: BTreeMap<u64, Place>,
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
        Ok(Self {
            folder,
            handle,
            next_number,
            in_journal: BTreeMap::new(),
            eraser: Some((queue, thread)),
        })
    }

    pub(crate) fn read(&self, file: BodyFile, journal: &Journal) -> Result<Blob, Fault> {
        let place = self.in_journal.get(&file.number);
        let name = || place.map_or_else(|| format!("bodies/{}", file.number), |_| "journal".into());
        let bytes = match place {
            Some(place) => journal.read(*place),
            None => fs::read(self.path(file.number)),
        };
        let bytes = bytes.map_err(|error| Fault::reading(&name(), error))?;
        if crc32fast::hash(&bytes) != file.checksum {
            return Err(Fault::Damaged(format!("{} has been altered", name())));
        }
        Ok(bytes.into())
    }

    /// Numbers a new body.
    pub(crate) fn reserve(&mut self, body: &[u8]) -> BodyFile {
        let number = self.next_number;
        self.next_number = number.wrapping_add(1);
        BodyFile { number, checksum: crc32fast::hash(body) }
    }

    pub(crate) fn note_in_journal(&mut self, number: u64, place: Place) {
        self.next_number = self.next_number.max(number.wrapping_add(1));
        self.in_journal.insert(number, place);
    }

    /// Gives each body in the journal a durable file, or leaves none behind to fill the disk.
    pub(crate) fn move_to_files(&mut self, journal: &Journal) -> io::Result<()> {
        let moved = std::mem::take(&mut self.in_journal);
        if moved.is_empty() {
            return Ok(());
        }
        moved
            .iter()
            .try_for_each(|(number, at)| {
                disk::write_synced(&self.path(*number), &journal.read(*at)?)
            })
            .and_then(|()| self.handle.sync_all())
            .inspect_err(|_| moved.keys().for_each(|number| erase(self.path(*number))))
    }

    /// Those with a file are erased on another thread, so that no commit waits for it.
    pub(crate) fn discard(&mut self, dead: Vec<BodyFile>, journal: &mut Journal) -> io::Result<()> {
        let mut paths = Vec::new();
        for BodyFile { number, .. } in dead {
            match self.in_journal.remove(&number) {
                Some(place) => journal.erase(place)?,
                None => paths.push(self.path(number)),
            }
        }
        if let Some((queue, _)) = &self.eraser
            && !paths.is_empty()
        {
            queue.send(paths).expect("the eraser runs until its queue is dropped");
        }
        Ok(())
    }

    /// Erases the files that a crash left without a row, and forgets such bodies in the journal.
    pub(crate) fn sweep(&mut self, live: &HashSet<u64>) -> io::Result<()> {
        self.in_journal.retain(|number, _| live.contains(number));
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
