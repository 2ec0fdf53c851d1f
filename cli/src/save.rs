//! Writing a file whole or not at all.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::failure::Failure;

/// A file that is known to be writable. A new one is for its owner alone.
pub(crate) struct Target {
    path: PathBuf,
}

impl Target {
    /// Makes its folder. A link is followed, so that one into a dotfiles folder stays a link.
    pub(crate) fn prepare(path: &Path) -> Result<Self, Failure> {
        let target = Self { path: path.canonicalize().unwrap_or_else(|_| path.to_owned()) };
        let made = DirBuilder::new().recursive(true).mode(0o700).create(target.folder());
        made.and_then(|()| NamedTempFile::new_in(target.folder()))
            .map_err(|it| target.fault(&it))?;
        Ok(target)
    }

    /// Replaces the file, keeping its mode.
    pub(crate) fn write(&self, text: &str) -> Result<(), Failure> {
        self.replace(text, fs::metadata(&self.path).ok().map(|it| it.permissions()))
    }

    /// Replaces the file with one of mode 0600.
    pub(crate) fn write_private(&self, text: &str) -> Result<(), Failure> {
        self.replace(text, None)
    }

    fn replace(&self, text: &str, mode: Option<fs::Permissions>) -> Result<(), Failure> {
        let replace = || {
            let mut draft = NamedTempFile::new_in(self.folder())?;
            draft.write_all(text.as_bytes())?;
            mode.map_or(Ok(()), |mode| draft.as_file().set_permissions(mode))?;
            draft.as_file().sync_all()?;
            draft.persist(&self.path)?;
            File::open(self.folder())?.sync_all()
        };
        replace().map_err(|error| self.fault(&error))
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn fault(&self, error: &io::Error) -> Failure {
        Failure::failed(format!("cannot write {}: {error}", self.path.display()))
    }
}
