//! The `Workspaces` port on this machine's disks. All of its work blocks, on tokio's pool.

mod files;
mod folder;
mod locate;
mod snapshot;

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, io};

use async_trait::async_trait;
use larkrein_core::ports::{
    Change, FileError, Restored, SnapshotError, Span, WorkspaceFile, Workspaces,
};
use larkrein_core::{Blob, Body, SnapshotId};

use snapshot::{Snapshots, Workspace};

/// Where a workspace keeps the files that were sent from chat, for seven days.
const INBOX: &str = ".larkrein/inbox";

/// Workspaces on this machine.
///
/// Snapshots need git. They are kept for 7 to 14 days, or less if they outgrow 2 GiB in all. A
/// workspace may have 100,000 entries and 256 MiB that are not ignored. A file over 8 MiB is seen
/// to change, but cannot be put back.
#[derive(Debug)]
pub struct LocalWorkspaces {
    snapshots: Arc<Snapshots>,
}

impl LocalWorkspaces {
    /// Keeps snapshots under `state_dir`, which is itself left out of them.
    pub fn new(state_dir: &Path) -> Self {
        Self { snapshots: Arc::new(Snapshots::new(state_dir)) }
    }

    async fn with<T: Send + 'static>(
        &self,
        workspace: &Path,
        work: impl FnOnce(&Workspace) -> io::Result<T> + Send + 'static,
    ) -> Result<T, SnapshotError> {
        let (snapshots, workspace) = (Arc::clone(&self.snapshots), workspace.to_owned());
        blocking(move || snapshots.with(&workspace, work)).await
    }
}

#[async_trait]
impl Workspaces for LocalWorkspaces {
    async fn locate(&self, typed: &str, roots: &[PathBuf]) -> Vec<PathBuf> {
        let (typed, roots) = (expand_home(typed), roots.to_vec());
        blocking(move || locate::folders(&typed, &roots)).await
    }

    async fn read(
        &self,
        workspace: &Path,
        typed: &str,
        limit_bytes: usize,
    ) -> Result<WorkspaceFile, FileError> {
        let (workspace, typed) = (workspace.to_owned(), expand_home(typed));
        blocking(move || files::read(&workspace, &typed, limit_bytes)).await
    }

    async fn save(
        &self,
        workspace: &Path,
        folder: &str,
        name: &str,
        bytes: Blob,
    ) -> Result<PathBuf, FileError> {
        let (workspace, folder, name) = (workspace.to_owned(), folder.to_owned(), name.to_owned());
        blocking(move || files::save(&workspace, &folder, &name, &bytes)).await
    }

    async fn snapshot(&self, workspace: &Path) -> Result<SnapshotId, SnapshotError> {
        self.with(workspace, |workspace| workspace.snapshot()).await.map(SnapshotId::from)
    }

    async fn changes(&self, workspace: &Path, span: &Span) -> Result<Vec<Change>, SnapshotError> {
        let span = span.clone();
        self.with(workspace, move |workspace| workspace.changes(&span)).await
    }

    async fn diff(
        &self,
        workspace: &Path,
        span: &Span,
        limit_bytes: usize,
    ) -> Result<Body, SnapshotError> {
        let span = span.clone();
        self.with(workspace, move |workspace| workspace.diff(&span, limit_bytes)).await
    }

    async fn restore(&self, workspace: &Path, span: &Span) -> Result<Restored, SnapshotError> {
        let span = span.clone();
        self.with(workspace, move |workspace| workspace.restore(&span)).await
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future too.
        Err(Err(_)) => std::future::pending().await,
    }
}

fn expand_home(typed: &str) -> PathBuf {
    let typed = Path::new(typed);
    // A Chinese keyboard gives the full-width one.
    let rest = ["~", "～"].iter().find_map(|tilde| typed.strip_prefix(tilde).ok());
    rest.and_then(|rest| Some(env::home_dir()?.join(rest))).unwrap_or_else(|| typed.to_owned())
}
