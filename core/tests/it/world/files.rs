//! A file system in memory, with snapshots of all of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use async_trait::async_trait;
use larkrein_core::ports::*;
use larkrein_core::{Blob, Body, SnapshotId};

type Tree = BTreeMap<PathBuf, Vec<u8>>;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) files: Tree,
    pub(crate) inbox: Tree,
    snapshots: Vec<Tree>,
}

#[derive(Default)]
pub(crate) struct FakeFiles(Mutex<State>);

impl State {
    fn snapshot(&mut self) -> SnapshotId {
        let known = self.snapshots.iter().position(|tree| *tree == self.files);
        let index = known.unwrap_or_else(|| {
            self.snapshots.push(self.files.clone());
            self.snapshots.len() - 1
        });
        index.to_string().into()
    }

    /// Each path that differs, with its content before and after.
    fn differences(&self, span: &Span) -> Vec<(PathBuf, [Option<Vec<u8>>; 2])> {
        let trees = [&span.before, &span.after]
            .map(|id| &self.snapshots[id.as_str().parse::<usize>().unwrap()]);
        let paths: BTreeSet<_> = trees.iter().flat_map(|tree| tree.keys()).collect();
        let sides =
            paths.into_iter().map(|path| (path.clone(), trees.map(|tree| tree.get(path).cloned())));
        sides.filter(|(_, [before, after])| before != after).collect()
    }
}

impl FakeFiles {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.try_lock().unwrap()
    }
}

fn relative(workspace: &Path, path: &Path) -> Body {
    path.strip_prefix(workspace).unwrap().to_str().unwrap().into()
}

fn lines(content: &Option<Vec<u8>>) -> Vec<String> {
    String::from_utf8_lossy(content.as_deref().unwrap_or_default())
        .lines()
        .map(String::from)
        .collect()
}

#[async_trait]
impl Workspaces for FakeFiles {
    async fn locate(&self, typed: &str, _: &[PathBuf]) -> Vec<PathBuf> {
        self.state().folders.iter().filter(|folder| folder.ends_with(typed)).cloned().collect()
    }

    async fn read(
        &self,
        workspace: &Path,
        typed: &str,
        limit_bytes: usize,
    ) -> Result<WorkspaceFile, FileError> {
        let path = workspace.join(typed);
        match self.state().files.get(&path) {
            _ if !path.starts_with(workspace) => Err(FileError::Outside),
            None => Err(FileError::Missing),
            Some(bytes) if bytes.len() > limit_bytes => Err(FileError::TooLarge),
            Some(bytes) => Ok(WorkspaceFile { path, bytes: bytes.clone().into() }),
        }
    }

    async fn save(
        &self,
        workspace: &Path,
        _: &str,
        name: &str,
        bytes: Blob,
    ) -> Result<PathBuf, FileError> {
        let mut state = self.state();
        let path = workspace.join(format!(".larkrein/inbox/{}/{name}", state.inbox.len()));
        state.inbox.insert(path.clone(), bytes.to_vec());
        Ok(path)
    }

    async fn snapshot(&self, _: &Path) -> Result<SnapshotId, SnapshotError> {
        Ok(self.state().snapshot())
    }

    async fn changes(&self, workspace: &Path, span: &Span) -> Result<Vec<Change>, SnapshotError> {
        let change = |(path, [before, after]): (PathBuf, [_; 2])| Change {
            path: relative(workspace, &path),
            lines: Some((lines(&after).len() as u64, lines(&before).len() as u64)),
        };
        Ok(self.state().differences(span).into_iter().map(change).collect())
    }

    async fn diff(&self, workspace: &Path, span: &Span, _: usize) -> Result<Body, SnapshotError> {
        let mut diff = String::new();
        for (path, [before, after]) in self.state().differences(span) {
            diff += &format!("diff --git a/{0} b/{0}\n", &*relative(workspace, &path));
            diff.extend(lines(&before).iter().map(|line| format!("-{line}\n")));
            diff.extend(lines(&after).iter().map(|line| format!("+{line}\n")));
        }
        Ok(diff.into())
    }

    async fn restore(&self, workspace: &Path, span: &Span) -> Result<Restored, SnapshotError> {
        let mut state = self.state();
        let (before, mut restored, mut skipped) = (state.snapshot(), Vec::new(), Vec::new());
        for (path, [old, new]) in state.differences(span) {
            if state.files.get(&path) != new.as_ref() {
                skipped.push(relative(workspace, &path));
                continue;
            }
            restored.push(relative(workspace, &path));
            state.files.remove(&path);
            state.files.extend(old.map(|old| (path, old)));
        }
        Ok(Restored { restored, skipped, span: Span { before, after: state.snapshot() } })
    }
}
