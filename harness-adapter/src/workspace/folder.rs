//! An open folder, beneath which no symlink is ever followed.
//!
//! An agent can swap any part of a path for a symlink between a check and its use. So every step
//! here is one call relative to a folder that is already open.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

pub(super) struct Folder(OwnedFd);

impl Folder {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        Self::open_in(fs::CWD, path.as_os_str())
    }

    fn open_in(parent: impl AsFd, name: &OsStr) -> io::Result<Self> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(Self(fs::openat(parent, name, flags, Mode::empty())?))
    }

    /// The folder that holds `path`, and the name that `path` has in it.
    pub(super) fn holder_of<'a>(&self, path: &'a Path) -> io::Result<(Self, &'a OsStr)> {
        let name = path.file_name().ok_or(ErrorKind::InvalidFilename)?;
        Ok((self.descend(path.parent().unwrap_or(path), |_, _| Ok(()))?, name))
    }

    /// The folder at `path`, made if need be.
    pub(super) fn create(&self, path: &Path) -> io::Result<Self> {
        self.descend(path, |parent, name| match fs::mkdirat(parent, name, Mode::from(0o777)) {
            Err(Errno::EXIST) => Ok(()),
            outcome => outcome,
        })
    }

    fn descend(
        &self,
        path: &Path,
        prepare: fn(&OwnedFd, &OsStr) -> rustix::io::Result<()>,
    ) -> io::Result<Self> {
        path.components().try_fold(Self(self.0.try_clone()?), |folder, component| {
            let Component::Normal(name) = component else {
                return Err(ErrorKind::InvalidFilename.into());
            };
            prepare(&folder.0, name)?;
            Self::open_in(&folder.0, name)
        })
    }

    pub(super) fn stat(&self, name: &OsStr) -> io::Result<Stat> {
        Ok(fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    pub(super) fn kind(&self, name: &OsStr) -> io::Result<FileType> {
        Ok(FileType::from_raw_mode(self.stat(name)?.st_mode))
    }

    /// Fails with `InvalidInput` for anything but a regular file.
    pub(super) fn open_file(&self, name: &OsStr) -> io::Result<File> {
        // Asked first, as merely opening a pipe or a device has effects.
        if self.kind(name)?.is_file() {
            let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
            let file = File::from(fs::openat(&self.0, name, flags, Mode::empty())?);
            if file.metadata()?.is_file() {
                return Ok(file);
            }
        }
        Err(ErrorKind::InvalidInput.into())
    }

    pub(super) fn read_link(&self, name: &OsStr) -> io::Result<Vec<u8>> {
        Ok(fs::readlinkat(&self.0, name, Vec::new())?.into_bytes())
    }

    pub(super) fn names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in fs::Dir::read_from(&self.0)? {
            names.push(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned());
        }
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    /// Replaces `name` with a new file, which stays private until `finish` has had it.
    pub(super) fn put_file(
        &self,
        name: &OsStr,
        bytes: &[u8],
        finish: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<()> {
        self.put(name, |draft| {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(fs::openat(&self.0, draft, flags, Mode::from(0o600))?);
            file.write_all(bytes)?;
            finish(&file)
        })
    }

    pub(super) fn put_link(&self, name: &OsStr, target: &[u8]) -> io::Result<()> {
        self.put(name, |draft| Ok(fs::symlinkat(target, &self.0, draft)?))
    }

    /// A rename is all or nothing, and writes through no link, hard or soft.
    fn put(&self, name: &OsStr, make: impl FnOnce(&str) -> io::Result<()>) -> io::Result<()> {
        let draft = format!(".larkrein-{:016x}", fastrand::u64(..));
        make(&draft)
            .and_then(|()| Ok(fs::renameat(&self.0, &draft, &self.0, name)?))
            .inspect_err(|_| drop(self.remove_file(draft.as_ref())))
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        Ok(fs::fsync(&self.0)?)
    }

    pub(super) fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::empty())?)
    }

    pub(super) fn remove_empty(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }

    /// Removes the folder `name` and the folders in it, calling `on_file` for anything else.
    pub(super) fn remove_tree(
        &self,
        name: &OsStr,
        on_file: fn(&Self, &OsStr) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut trail = Vec::new();
        let mut enter = Some(name.to_owned());
        loop {
            if let Some(name) = enter.take() {
                let parent = trail.last().map_or(self, |(_, parent, _)| parent);
                let folder = Self::open_in(&parent.0, &name)?;
                trail.push((folder.names()?, folder, name));
            }
            let Some((mut names, folder, name)) = trail.pop() else { return Ok(()) };
            let Some(inner) = names.pop() else {
                trail.last().map_or(self, |(_, parent, _)| parent).remove_empty(&name)?;
                continue;
            };
            if folder.kind(&inner)?.is_dir() {
                enter = Some(inner);
            } else {
                on_file(&folder, &inner)?;
            }
            trail.push((names, folder, name));
        }
    }
}
