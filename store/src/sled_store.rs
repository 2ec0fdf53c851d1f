//! The `Store` port, served by the one thread that owns sled.

use std::fs::File;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use async_trait::async_trait;
use larkrein_core::ports::{Batch, Store, StoreError, Stored, Write};
use tokio::sync::oneshot;

use crate::database::Database;
use crate::fault::{self, Fault, contain};
use crate::layout;
use crate::record::BodyFile;

/// The durable [`Store`]. Dropping it waits until bodies are erased and the lock is free.
///
/// sled panics on some kinds of damage. The store reports those as [`StoreError::Unusable`], and
/// wraps the process's panic hook to keep them off standard error.
#[derive(Debug)]
pub struct SledStore {
    requests: Sender<Request>,
    thread: Option<JoinHandle<()>>,
}

type Reply<T> = oneshot::Sender<Result<T, StoreError>>;

enum Request {
    Load(Reply<Stored>),
    Commit(Vec<Write>, Reply<()>),
    Close,
}

impl SledStore {
    /// Claims the store in `state_dir`. The first `load` makes it, or checks it for damage.
    ///
    /// If another process has it, this blocks for three seconds and then fails, naming that one.
    pub fn open(state_dir: &Path) -> Result<Self, StoreError> {
        let start = || -> Result<Self, Fault> {
            let _lock = layout::lock(state_dir)?;
            let owner = Owner { state_dir: state_dir.to_owned(), state: State::Unopened, _lock };
            let (requests, waiting) = mpsc::channel();
            let thread = thread::Builder::new().name(fault::THREAD.into());
            Ok(Self { requests, thread: Some(thread.spawn(|| owner.serve(waiting))?) })
        };
        start().map_err(|fault| fault.explain(state_dir))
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
        self.ask(Request::Load).await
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

struct Owner {
    state_dir: PathBuf,
    state: State,
    _lock: File,
}

enum State {
    Unopened,
    Open(Box<Database>),
    /// Until the next load: the caller cannot know whether the failed commit took effect.
    Failed(StoreError),
}

impl Owner {
    fn serve(mut self, requests: Receiver<Request>) {
        for request in requests {
            match request {
                Request::Load(reply) => drop(reply.send(self.load())),
                Request::Commit(writes, reply) => match self.commit(writes) {
                    Ok(dead_bodies) => {
                        let _ = reply.send(Ok(()));
                        if let State::Open(database) = &self.state {
                            database.discard(&dead_bodies);
                        }
                    }
                    Err(error) => drop(reply.send(Err(error))),
                },
                Request::Close => break,
            }
        }
        self.close(State::Unopened);
    }

    fn load(&mut self) -> Result<Stored, StoreError> {
        self.close(State::Unopened);
        let opened = contain(|| Database::open(&self.state_dir));
        let (database, stored) = opened.map_err(|fault| self.fail(fault))?;
        self.state = State::Open(Box::new(database));
        Ok(stored)
    }

    fn commit(&mut self, writes: Vec<Write>) -> Result<Vec<BodyFile>, StoreError> {
        match &mut self.state {
            State::Unopened => self.load().and_then(|_| self.commit(writes)),
            State::Open(database) => {
                let batch = Batch::new(writes)?;
                contain(|| database.commit(batch)).map_err(|fault| self.fail(fault))
            }
            State::Failed(error) => Err(error.clone()),
        }
    }

    fn fail(&mut self, fault: Fault) -> StoreError {
        let error = fault.explain(&self.state_dir);
        self.close(State::Failed(error.clone()));
        error
    }

    /// sled writes as it is dropped, and may panic if it cannot.
    fn close(&mut self, next: State) {
        let _ = contain(|| {
            drop(mem::replace(&mut self.state, next));
            Ok(())
        });
    }
}
