//! The folders in which agents work: paths, files and snapshots.

use std::path::{Path, PathBuf};

use async_trait::async_trait;

use crate::{Blob, Body, SnapshotId};

/// The file system, as far as the bridge touches it. Every `workspace` is canonical.
#[async_trait]
pub trait Workspaces: Send + Sync {
    /// The existing folders that `typed` may mean, canonical and without repeats. An absolute
    /// path, or one that starts with `~`, means itself. Any other is tried under each root and as
    /// a root's own name; failing that, a bare name is looked for a few levels down, in any
    /// letter case. The core decides which of the results are allowed.
    async fn locate(&self, typed: &str, roots: &[PathBuf]) -> Vec<PathBuf>;

    /// Reads the regular file at `typed` (absolute, `~` or relative to `workspace`), provided
    /// that it is inside `workspace` once symlinks are resolved.
    async fn read(
        &self,
        workspace: &Path,
        typed: &str,
        limit_bytes: usize,
    ) -> Result<WorkspaceFile, FileError>;

    /// Saves `bytes` as `folder/name` in the workspace's inbox, which git and snapshots ignore,
    /// and returns the full path. Both are single path components. It follows no symlink.
    async fn save(
        &self,
        workspace: &Path,
        folder: &str,
        name: &str,
        bytes: Blob,
    ) -> Result<PathBuf, FileError>;

    /// Records the files that are not ignored, outside the workspace and without touching it.
    /// Equal files give equal ids.
    async fn snapshot(&self, workspace: &Path) -> Result<SnapshotId, SnapshotError>;

    /// The files that differ within `span`.
    async fn changes(&self, workspace: &Path, span: &Span) -> Result<Vec<Change>, SnapshotError>;

    /// The same as a unified diff.
    async fn diff(
        &self,
        workspace: &Path,
        span: &Span,
        limit_bytes: usize,
    ) -> Result<Body, SnapshotError>;

    /// Puts each file that differs within `span` back as it was before, unless it has changed
    /// again since.
    async fn restore(&self, workspace: &Path, span: &Span) -> Result<Restored, SnapshotError>;
}

/// A file that was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkspaceFile {
    /// With symlinks resolved.
    pub path: PathBuf,
    /// All of it.
    pub bytes: Blob,
}

/// Why a file could not be read or saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FileError {
    /// Nothing is there.
    #[error("no such file")]
    Missing,
    /// The path leads out of the workspace.
    #[error("the path is outside the workspace")]
    Outside,
    /// It is a folder, a pipe or a device.
    #[error("not a regular file")]
    NotAFile,
    /// It is over the limit.
    #[error("the file is too large")]
    TooLarge,
    /// The system refused, as for permissions or a full disk.
    #[error("the system refused")]
    Refused,
}

/// Two states of one workspace.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Span {
    /// The earlier.
    pub before: SnapshotId,
    /// The later.
    pub after: SnapshotId,
}

/// One file that differs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Relative to the workspace.
    pub path: Body,
    /// Lines added and removed; `None` for a binary file.
    pub lines: Option<(u64, u64)>,
}

/// What [`Workspaces::restore`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restored {
    /// The files put back, relative to the workspace.
    pub restored: Vec<Body>,
    /// The files left alone, because they changed since or their earlier state is not known.
    pub skipped: Vec<Body>,
    /// The restore itself. Restoring this undoes it.
    pub span: Span,
}

/// Why there is no snapshot to work with.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum SnapshotError {
    /// git is not installed.
    #[error("git is not installed")]
    NoGit,
    /// The workspace or the diff is over the limit on size or time.
    #[error("too large")]
    TooLarge,
    /// The snapshot has been cleared away.
    #[error("the snapshot has expired")]
    Expired,
    /// git or the disk failed.
    #[error("the snapshot failed")]
    Failed,
}
