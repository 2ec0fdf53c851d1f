//! Puts files back, overwriting or deleting only what a snapshot holds.

use std::collections::HashSet;
use std::fs::{File, Permissions};
use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use larkrein_core::ports::{Restored, Span};

use super::compare::{Difference, Entry, Sides};
use super::import::{PLACEHOLDER, SYMLINK, contents, git_mode};
use super::uncaptured::Uncaptured;
use super::{Workspace, as_path};
use crate::workspace::folder::Folder;

impl Workspace<'_> {
    pub(in crate::workspace) fn restore(&self, span: &Span) -> io::Result<Restored> {
        let (before, after) = (span.before.as_str(), span.after.as_str());
        let now = self.capture()?;
        let all = self.differences(before, after, "")?;
        let since = self.differences(after, &now, "")?;
        let since: HashSet<_> = since.iter().map(|difference| &difference.path).collect();
        let left_out_before = self.shelf.uncaptured(before)?;
        let root = Folder::open(self.path)?;

        let mut wanted: Vec<_> =
            all.iter().filter(|of| !of.is_unknown && !since.contains(&of.path)).collect();
        // Deletions first, as they make way where a file and a folder have traded places.
        wanted.sort_by_key(|difference| !is_addition(difference));
        let done = self.put_back_all(&root, &wanted)?;
        for difference in done.iter().filter(|difference| is_addition(difference)) {
            remove_new_folders(&root, as_path(&difference.path), &left_out_before);
        }

        // Worked out rather than taken, because an earlier `.gitignore` may have come back and
        // laid bare more than a snapshot can hold.
        let then = self.revert(&now, &done)?;
        self.shelf.keep_derived(&then, before)?;
        let done: HashSet<_> = done.iter().map(|difference| &difference.path).collect();
        let names = |is_done| {
            let chosen = all.iter().filter(|of| done.contains(&of.path) == is_done);
            chosen.map(Difference::name).collect()
        };
        let span = Span { before: now.into(), after: then.into() };
        Ok(Restored { restored: names(true), skipped: names(false), span })
    }

    /// Returns those that were put back.
    fn put_back_all<'a>(
        &self,
        root: &Folder,
        wanted: &[&'a Difference],
    ) -> io::Result<Vec<&'a Difference>> {
        let ask = |input: &mut dyn Write| {
            let files = wanted.iter().filter_map(|difference| difference.file.as_ref());
            let mut entries = files.flat_map(|file| [&file.before, &file.after]).flatten();
            entries.try_for_each(|entry| writeln!(input, "{}", entry.id))
        };
        let mut done = Vec::new();
        let outcome = self.shelf.git("cat-file --batch --buffer").run(ask, |blobs| {
            for &difference in wanted {
                let outcome = match &difference.file {
                    Some(Sides { before, after }) => {
                        let (before, after) = (version(before, blobs)?, version(after, blobs)?);
                        put_back(root, difference, before, after)
                    }
                    None => put_back_permissions(root, difference),
                };
                done.extend(outcome.is_ok().then_some(difference));
            }
            Ok(())
        });
        // Once a file has been touched the user must hear of it, whatever came after.
        if done.is_empty() { outcome.map(|()| done) } else { Ok(done) }
    }
}

fn is_addition(difference: &Difference) -> bool {
    difference.file.as_ref().is_some_and(|file| file.before.is_none())
}

/// git's mode and the bytes, or `None` where there was no file.
type Version = Option<(u32, Vec<u8>)>;

fn version(entry: &Option<Entry>, blobs: &mut dyn BufRead) -> io::Result<Version> {
    let Some(entry) = entry else { return Ok(None) };
    let mut header = String::new();
    blobs.read_line(&mut header)?;
    let length = header.split_whitespace().nth(2).and_then(|length| length.parse::<usize>().ok());
    let mut bytes = vec![0; length.ok_or(ErrorKind::InvalidData)?];
    blobs.read_exact(&mut bytes)?;
    blobs.read_exact(&mut [0])?;
    Ok(Some((entry.mode, bytes)))
}

/// Fails, having changed no file, unless the disk holds exactly `after`.
fn put_back(root: &Folder, of: &Difference, before: Version, after: Version) -> io::Result<()> {
    let path = as_path(&of.path);
    if before.as_ref().is_some_and(|(_, bytes)| bytes.starts_with(PLACEHOLDER.as_bytes())) {
        return Err(ErrorKind::InvalidData.into());
    }
    let mode_now = match after {
        Some(after) => {
            let ((mode, mut stream), mut bytes) = (contents(root, &of.path)?, Vec::new());
            stream.read_to_end(&mut bytes)?;
            if (git_mode(mode), bytes) != after {
                return Err(ErrorKind::AlreadyExists.into());
            }
            Some(mode)
        }
        None => make_way(root, path).map(|()| None)?,
    };
    let (folder, name) = root.holder_of(path)?;
    match before {
        None => folder.remove_file(name),
        Some((SYMLINK, target)) => folder.put_link(name, &target),
        Some((mode, bytes)) => {
            let unchanged = mode_now.filter(|&now| of.mode.is_none() && git_mode(now) == mode);
            let mode = unusual_mode_before(of).or(unchanged).unwrap_or(mode);
            folder.put_file(name, &bytes, |file| set_mode(file, mode))
        }
    }
}

/// Makes the folders above `path`, and fails if anything but empty folders is at it.
fn make_way(root: &Folder, path: &Path) -> io::Result<()> {
    root.create(path.parent().unwrap_or(path))?;
    let (folder, name) = root.holder_of(path)?;
    match folder.stat(name) {
        Ok(_) => folder.remove_tree(name, |_, _| Err(ErrorKind::DirectoryNotEmpty.into())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

fn put_back_permissions(root: &Folder, of: &Difference) -> io::Result<()> {
    let (folder, name) = root.holder_of(as_path(&of.path))?;
    let file = folder.open_file(name)?;
    let usual = git_mode(file.metadata()?.permissions().mode());
    set_mode(&file, unusual_mode_before(of).unwrap_or(usual))
}

fn unusual_mode_before(of: &Difference) -> Option<u32> {
    u32::from_str_radix(&of.mode.as_ref()?.before.as_ref()?.id, 8).ok()
}

fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode & 0o777))
}

/// Removes the folders above `path` that are now empty and were not there before.
fn remove_new_folders(root: &Folder, path: &Path, left_out_before: &Uncaptured) {
    let new = path.ancestors().skip(1).take_while(|folder| !left_out_before.has_folder(folder));
    // The first that still holds something fails, and so does the workspace itself.
    let _ = new.into_iter().try_for_each(|folder| {
        root.holder_of(folder).and_then(|(parent, name)| parent.remove_empty(name))
    });
}
