//! Walks a workspace, and sorts what it finds into files to capture and the rest.

use std::collections::HashSet;
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use larkrein_core::ports::SnapshotError;

use super::listing::Listing;
use super::uncaptured::Uncaptured;
use super::{Workspace, as_path, fail, ignore};
use crate::workspace::INBOX;

const ENTRY_LIMIT: usize = 100_000;
const TIME_LIMIT: Duration = Duration::from_secs(5);

struct Survey<'a> {
    workspace: &'a Workspace<'a>,
    state_dir: PathBuf,
    deadline: Instant,
    entries: usize,
    ignored: HashSet<PathBuf>,
    waiting: Vec<PathBuf>,
    listing: Listing,
    uncaptured: Uncaptured,
}

pub(super) fn survey(workspace: &Workspace) -> io::Result<(Listing, Uncaptured)> {
    let mut survey = Survey {
        workspace,
        state_dir: workspace.snapshots.state_dir.canonicalize()?,
        deadline: Instant::now() + TIME_LIMIT,
        entries: 0,
        ignored: HashSet::new(),
        waiting: vec![PathBuf::new()],
        listing: Listing::start(),
        uncaptured: Uncaptured::default(),
    };
    for source in ignore::user_sources(workspace.path, survey.deadline)? {
        survey.watch(&source);
    }
    while let Some(folder) = survey.waiting.pop() {
        match survey.visit(&folder) {
            Err(error) if is_out_of_reach(&error) && folder != Path::new("") => {
                survey.uncaptured.add_folder(&folder);
            }
            outcome => outcome?,
        }
    }
    Ok((survey.listing, survey.uncaptured))
}

fn is_out_of_reach(error: &io::Error) -> bool {
    use ErrorKind::{InvalidFilename, NotADirectory, NotFound, PermissionDenied};
    matches!(error.kind(), InvalidFilename | NotADirectory | NotFound | PermissionDenied)
}

impl Survey<'_> {
    fn visit(&mut self, folder: &Path) -> io::Result<()> {
        self.watch(folder);
        let absolute = self.workspace.path.join(folder);
        let entries = fs::read_dir(&absolute)?.take(ENTRY_LIMIT + 1);
        let entries: Vec<_> = entries.collect::<io::Result<_>>()?;
        self.entries += entries.len();
        if self.entries > ENTRY_LIMIT || Instant::now() > self.deadline {
            return fail(SnapshotError::TooLarge);
        }
        if entries.is_empty() {
            self.uncaptured.add_empty_folder(folder);
        }
        // A repository inside the workspace has rules and tracked files of its own.
        if folder == Path::new("") || entries.iter().any(|entry| entry.file_name() == ".git") {
            for source in ignore::repository_sources(&absolute) {
                self.watch(&source);
            }
            let ignored = ignore::ignored(&absolute, &self.workspace.shelf.current, self.deadline)?;
            self.ignored.extend(ignored.iter().map(|path| folder.join(as_path(path))));
        }
        entries.iter().try_for_each(|entry| self.sort(folder, entry))
    }

    fn sort(&mut self, folder: &Path, entry: &DirEntry) -> io::Result<()> {
        let name = entry.file_name();
        let (path, kind) = (folder.join(&name), entry.file_type()?);
        if name == ".gitignore" {
            self.watch(&path);
        }
        let is_wanted = !name.eq_ignore_ascii_case(".git") && !self.ignored.contains(&path);
        if kind.is_dir() {
            if is_wanted && !path.ends_with(INBOX) && entry.path() != self.state_dir {
                self.waiting.push(path);
            } else {
                self.uncaptured.add_folder(&path);
            }
        } else if is_wanted
            // git refuses a tree in which this one is a symlink.
            && (kind.is_file() || kind.is_symlink() && !name.eq_ignore_ascii_case(".gitmodules"))
            && let Ok(metadata) = entry.metadata()
        {
            self.listing.add_file(path.as_os_str().as_bytes(), &metadata)?;
        } else {
            self.uncaptured.add_file(&path);
        }
        Ok(())
    }

    fn watch(&mut self, path: &Path) {
        self.listing.add_landmark(self.workspace.path, path);
    }
}
