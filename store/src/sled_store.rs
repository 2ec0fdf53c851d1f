//! The `Store` port, served by the one thread that owns sled.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use async_trait::async_trait;
use larkrein_core::ports::{Batch, Store, StoreError, Stored, Write};
use tokio::sync::oneshot;

use crate::audit::{self, Trail};
use crate::database::Database;
use crate::fault::Fault;
use crate::keeper::Keeper;
use crate::layout;
use crate::loaded::Loaded;

/// How long an erasure waits for a commit whose sync it can share.
const SETTLE_AFTER: Duration = Duration::from_millis(100);

/// The durable [`Store`]. Dropping it waits until bodies are erased and the lock is free.
///
/// sled panics on some kinds of damage. The store reports those as [`StoreError::Unusable`];
/// [`hush_sled_panics`](crate::hush_sled_panics) keeps them off standard error.
#[derive(Debug)]
pub struct SledStore {
    requests: Sender<Request>,
    thread: Option<JoinHandle<()>>,
}

type Reply<T> = oneshot::Sender<Result<T, StoreError>>;

enum Request {
    Load(Reply<Loaded>),
    Commit(Vec<Write>, Reply<()>),
    Close,
}

impl SledStore {
    /// Claims the store in `state_dir`. The first `load` makes it, or checks it for damage.
    ///
    /// If another process has it, this blocks for three seconds and then fails, naming that one.
    pub fn open(state_dir: &Path) -> Result<Self, StoreError> {
        let (requests, waiting) = mpsc::channel();
        let folder = audit::folder(state_dir);
        let trail = Trail::new(folder.clone());
        let serve = move |keeper: &mut Keeper| Owner { keeper, trail }.serve(&waiting);
        Ok(Self { requests, thread: Some(Keeper::start(state_dir, folder, serve)?) })
    }

    async fn ask<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Result<T, StoreError> {
        let (reply, answer) = oneshot::channel();
        let _ = self.requests.send(request(reply));
        answer.await.unwrap_or_else(|_| {
            Err(StoreError::Unusable("the store has stopped. Start larkrein again".into()))
        })
    }
}

/// Loads the store in `state_dir` while the daemon is down, and lets go of it again.
///
/// Gives `None`, and makes nothing, if there is no store yet. Fails as [`SledStore::open`] does
/// if the daemon is up after all.
pub async fn read_stored(state_dir: &Path) -> Result<Option<Stored>, StoreError> {
    match layout::store(state_dir).try_exists() {
        Ok(true) => SledStore::open(state_dir)?.load().await.map(Some),
        Ok(false) => Ok(None),
        Err(error) => Err(Fault::Io(error).explain(state_dir)),
    }
}

#[async_trait]
impl Store for SledStore {
    async fn load(&self) -> Result<Stored, StoreError> {
        self.ask(Request::Load).await.map(Loaded::unpack)
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<(), StoreError> {
        self.ask(|reply| Request::Commit(writes, reply)).await
    }
}

impl Drop for SledStore {
    fn drop(&mut self) {
        let _ = self.requests.send(Request::Close);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Owner<'a> {
    keeper: &'a mut Keeper,
    trail: Trail,
}

impl Owner<'_> {
    fn serve(mut self, requests: &Receiver<Request>) {
        loop {
            let patience = if self.keeper.is_settled() { Duration::MAX } else { SETTLE_AFTER };
            match requests.recv_timeout(patience) {
                Ok(Request::Load(reply)) => drop(reply.send(self.load())),
                Ok(Request::Commit(writes, reply)) => drop(reply.send(self.commit(writes))),
                Err(RecvTimeoutError::Timeout) => drop(self.keeper.with(Database::settle)),
                Ok(Request::Close) | Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn load(&mut self) -> Result<Loaded, StoreError> {
        let loaded = self.keeper.load()?;
        self.keeper.with(|_| Ok(self.trail.find_end()?))?;
        Ok(loaded)
    }

    fn commit(&mut self, writes: Vec<Write>) -> Result<(), StoreError> {
        if self.keeper.is_unopened() {
            self.load()?;
        }
        let batch = Batch::new(writes)?;
        let lines: Vec<_> = batch.audit.iter().map(|record| self.trail.place(record)).collect();
        let dead_bodies =
            self.keeper.with(|database| database.commit(batch.rows, lines.clone()))?;
        // The commit stands. A failure here refuses the next one, and a load makes up for it.
        let _ = self.keeper.with(|database| {
            database.discard(dead_bodies)?;
            Ok(lines.iter().try_for_each(|line| self.trail.write(line, &mut database.trail))?)
        });
        Ok(())
    }
}
