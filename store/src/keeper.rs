//! The hold on a store's folder, across the openings of its database.

use std::fs::File;
use std::mem;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use larkrein_core::ports::StoreError;

use crate::database::Database;
use crate::fault::{self, Fault, contain};
use crate::layout;
use crate::lines::LineFolder;
use crate::loaded::Loaded;

pub(crate) struct Keeper {
    state_dir: PathBuf,
    trail: LineFolder,
    state: State,
    _lock: File,
}

enum State {
    Unopened,
    Open(Box<Database>),
    /// Until the next load: the caller cannot know whether the failed commit took effect.
    Failed(StoreError),
}

impl Keeper {
    /// Claims the store in `state_dir`, and gives it to `serve` on a thread of its own.
    pub(crate) fn start(
        state_dir: &Path,
        trail: LineFolder,
        serve: impl FnOnce(&mut Self) + Send + 'static,
    ) -> Result<JoinHandle<()>, StoreError> {
        let start = || -> Result<_, Fault> {
            let (_lock, state_dir) = (layout::lock(state_dir)?, state_dir.to_owned());
            let mut keeper = Self { state_dir, trail, state: State::Unopened, _lock };
            Ok(thread::Builder::new().name(fault::THREAD.into()).spawn(move || {
                serve(&mut keeper);
                keeper.close();
            })?)
        };
        start().map_err(|fault| fault.explain(state_dir))
    }

    pub(crate) fn is_unopened(&self) -> bool {
        matches!(self.state, State::Unopened)
    }

    pub(crate) fn is_settled(&self) -> bool {
        !matches!(&self.state, State::Open(database) if !database.is_settled())
    }

    pub(crate) fn load(&mut self) -> Result<Loaded, StoreError> {
        self.close();
        let opened = contain(|| Database::open(&self.state_dir, self.trail.clone()));
        let (database, loaded) = opened.map_err(|fault| self.fail(fault))?;
        self.state = State::Open(Box::new(database));
        Ok(loaded)
    }

    /// If `work` fails, so does all that follows until the next load.
    pub(crate) fn with<T>(
        &mut self,
        work: impl FnOnce(&mut Database) -> Result<T, Fault>,
    ) -> Result<T, StoreError> {
        match &mut self.state {
            State::Unopened => self.load().and_then(|_| self.with(work)),
            State::Open(database) => contain(|| work(database)).map_err(|fault| self.fail(fault)),
            State::Failed(error) => Err(error.clone()),
        }
    }

    fn fail(&mut self, fault: Fault) -> StoreError {
        let error = fault.explain(&self.state_dir);
        self.enter(State::Failed(error.clone()));
        error
    }

    fn close(&mut self) {
        if let State::Open(database) = &mut self.state {
            // If this fails, the next opening finds all in the journal.
            let _ = contain(|| database.checkpoint());
        }
        self.enter(State::Unopened);
    }

    /// sled writes as it is dropped, and may panic if it cannot.
    fn enter(&mut self, next: State) {
        let _ = contain(|| {
            drop(mem::replace(&mut self.state, next));
            Ok(())
        });
    }
}
