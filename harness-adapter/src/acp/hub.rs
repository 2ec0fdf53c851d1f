//! Shares the [`State`] between callers and the task that reads the agent's output.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::state::State;

pub(super) struct Hub {
    state: Mutex<State>,
    changed: Notify,
}

impl Hub {
    pub(super) fn new(state: State) -> Self {
        Self { state: Mutex::new(state), changed: Notify::new() }
    }

    /// Runs one step.
    pub(super) fn with<T>(&self, step: impl FnOnce(&mut State) -> T) -> T {
        let result = step(&mut self.lock());
        self.changed.notify_waiters();
        result
    }

    /// Tries `step` after each change until it gives a value.
    pub(super) async fn until<T>(&self, mut step: impl FnMut(&mut State) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            let result = step(&mut self.lock());
            if let Some(result) = result {
                self.changed.notify_waiters();
                return result;
            }
            changed.await;
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
