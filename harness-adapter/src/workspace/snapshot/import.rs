//! Writes trees, with one run of `git fast-import` each.
//!
//! A snapshot's tree has the workspace's files under `files/`. git keeps no permission but the
//! executable bit, so a file with unusual ones also has an entry under `modes/`: a submodule
//! link, which needs no object, with the mode's octal digits for an id.

use std::io::{self, Cursor, ErrorKind, Read, Take, Write};
use std::os::unix::fs::MetadataExt;

use super::compare::Difference;
use super::git::{Git, read_all};
use super::listing::{Edits, FILE_LIMIT_BYTES};
use super::{Workspace, as_path};
use crate::workspace::folder::Folder;

pub(super) const FILES: &str = "files/";
pub(super) const MODES: &str = "modes/";
pub(super) const SYMLINK: u32 = 0o120_000;
const REGULAR: u32 = 0o100_000;
/// Starts what stands in for a file that is too large or unreadable. The zero makes it binary.
pub(super) const PLACEHOLDER: &str = "\0larkrein did not capture this file";

/// One pack for each import, compressed lightly and with no search for deltas.
const FAST_IMPORT: &str = "-c fastimport.unpackLimit=0 -c core.compression=1 \
    -c core.protectNTFS=false -c core.protectHFS=false fast-import --quiet --done --depth=0";

impl Workspace<'_> {
    /// `base` with `edits` made to it, reading the changed files as they are now.
    pub(super) fn import(&self, base: Option<&str>, edits: &Edits) -> io::Result<String> {
        if let (Some(base), [], []) = (base, &*edits.removed, &*edits.changed) {
            return Ok(base.to_owned());
        }
        let root = Folder::open(self.path)?;
        // Blind to `previous`, or git would leave out the objects that it finds there.
        self.write_tree(Git::ours(&self.shelf.current, FAST_IMPORT), base, |input| {
            for path in &edits.removed {
                writeln!(input, "D {}\nD {}", Quoted(FILES, path), Quoted(MODES, path))?;
            }
            edits.changed.iter().try_for_each(|path| add(input, &root, path))
        })
    }

    /// `base` with each of `differences` as it was before.
    pub(super) fn revert(&self, base: &str, differences: &[&Difference]) -> io::Result<String> {
        if differences.is_empty() {
            return Ok(base.to_owned());
        }
        let mut edits: Vec<_> = differences
            .iter()
            .flat_map(|of| [(FILES, &of.path, &of.file), (MODES, &of.path, &of.mode)])
            .filter_map(|(top, path, sides)| Some((&sides.as_ref()?.before, Quoted(top, path))))
            .collect();
        // Deletions first, as a file may be taking the place of a folder.
        edits.sort_by_key(|(before, _)| before.is_some());
        self.write_tree(self.shelf.git(FAST_IMPORT), Some(base), |input| {
            edits.iter().try_for_each(|(before, path)| match before {
                Some(entry) => writeln!(input, "M {:o} {} {path}", entry.mode, entry.id),
                None => writeln!(input, "D {path}"),
            })
        })
    }

    fn write_tree(
        &self,
        git: Git,
        base: Option<&str>,
        edit: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
    ) -> io::Result<String> {
        let feed = |input: &mut dyn Write| {
            input.write_all(b"commit refs/draft\ncommitter larkrein <> 0 +0000\ndata 0\n")?;
            if let Some(base) = base {
                writeln!(input, "M 040000 {base} \"\"")?;
            }
            edit(input)?;
            // The reset leaves no ref to update, and so no lock that a kill could strand.
            input.write_all(b"ls \"\"\n\nreset refs/draft\ndone\n")
        };
        let answer = git.run(feed, |output| read_all(output, 100));
        let answer = answer.inspect_err(|_| self.shelf.recover())?;
        let tree = String::from_utf8_lossy(&answer).split_whitespace().nth(2).map(str::to_owned);
        tree.ok_or_else(|| io::Error::other("git named no tree"))
    }
}

fn add(input: &mut dyn Write, root: &Folder, path: &[u8]) -> io::Result<()> {
    use ErrorKind::{FileTooLarge, InvalidInput, NotADirectory, NotFound, PermissionDenied};
    match contents(root, path) {
        Ok((mode, bytes)) => {
            if put(input, path, mode, bytes)? {
                return Ok(());
            }
        }
        Err(error) => match error.kind() {
            // One that has just gone may come back, and must not then pass for new.
            FileTooLarge | InvalidInput | NotADirectory | NotFound | PermissionDenied => {}
            _ => return Err(error),
        },
    }
    let stat = root.holder_of(as_path(path)).and_then(|(folder, name)| folder.stat(name));
    let seen = stat.map(|stat| (stat.st_size, stat.st_mtime, stat.st_mtime_nsec));
    let placeholder = format!("{PLACEHOLDER}: {:?}", seen.ok());
    put(input, path, REGULAR | 0o644, in_memory(placeholder.into_bytes())).map(drop)
}

/// Returns whether there were as many bytes as promised, which a file being rewritten may not have.
fn put(input: &mut dyn Write, path: &[u8], mode: u32, mut bytes: Bytes) -> io::Result<bool> {
    let git_mode = git_mode(mode);
    writeln!(input, "M {git_mode:o} inline {}\ndata {}", Quoted(FILES, path), bytes.limit())?;
    io::copy(&mut bytes, input)?;
    let padding = io::copy(&mut io::repeat(0).take(bytes.limit()), input)?;
    if mode == git_mode {
        writeln!(input, "\nD {}", Quoted(MODES, path))?;
    } else {
        writeln!(input, "\nM 160000 {mode:040o} {}", Quoted(MODES, path))?;
    }
    Ok(padding == 0)
}

/// A stream of known length. The allocator would hold on to a large buffer long after its use.
type Bytes = Take<Box<dyn Read>>;

fn in_memory(bytes: Vec<u8>) -> Bytes {
    let length = bytes.len() as u64;
    Read::take(Box::new(Cursor::new(bytes)), length)
}

/// The mode and bytes of a regular file, or [`SYMLINK`] and the target of a symlink.
pub(super) fn contents(root: &Folder, path: &[u8]) -> io::Result<(u32, Bytes)> {
    let (folder, name) = root.holder_of(as_path(path))?;
    let file = match folder.open_file(name) {
        Err(error) if error.kind() == ErrorKind::InvalidInput => {
            return Ok((SYMLINK, in_memory(folder.read_link(name)?)));
        }
        opened => opened?,
    };
    let metadata = file.metadata()?;
    if metadata.len() > FILE_LIMIT_BYTES {
        return Err(ErrorKind::FileTooLarge.into());
    }
    Ok((REGULAR | metadata.mode() & 0o777, Read::take(Box::new(file), metadata.len())))
}

/// The nearest of the three modes that git has for a file.
pub(super) fn git_mode(mode: u32) -> u32 {
    match mode {
        SYMLINK => SYMLINK,
        _ if mode & 0o100 != 0 => REGULAR | 0o755,
        _ => REGULAR | 0o644,
    }
}

/// A path under a top folder, quoted so that no name can be read as a command.
struct Quoted<'a>(&'a str, &'a [u8]);

impl std::fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        use std::fmt::Write;

        write!(f, "\"{}", self.0)?;
        for &byte in self.1 {
            match byte {
                b'"' | b'\\' | ..b' ' | 0x7f.. => write!(f, "\\{byte:03o}")?,
                _ => f.write_char(byte.into())?,
            }
        }
        f.write_char('"')
    }
}
