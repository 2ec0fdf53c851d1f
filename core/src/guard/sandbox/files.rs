//! The host's files that a sandbox sees besides the system's, all read-only.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::WORK;

/// A file or folder of the host, and where the sandbox sees it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mount {
    /// The place inside. It comes first so that folders sort before what is in them.
    pub inside: PathBuf,
    /// The place on the host.
    pub host: PathBuf,
}

impl Mount {
    /// An entry of `files`. A relative one is beside the manifest, and under the working folder.
    pub(super) fn of(entry: &str, manifest_folder: &Path, home: &Path) -> Self {
        let entry = Path::new(entry.trim());
        let path = entry.strip_prefix("~").map_or_else(|_| entry.to_owned(), |it| home.join(it));
        let under = |folder: &Path| folder.join(&path).components().collect();
        Self { inside: under(Path::new(WORK)), host: under(manifest_folder) }
    }

    /// Its place relative to the working folder, if it is in there.
    pub fn in_work(&self) -> Option<&Path> {
        self.inside.strip_prefix(WORK).ok()
    }

    /// Refuses to show any of the `hidden` paths. Links have been resolved in all of them.
    ///
    /// # Errors
    /// Says which.
    pub fn check_apart_from(&self, hidden: &[PathBuf]) -> Result<(), String> {
        let overlaps = |it: &&PathBuf| it.starts_with(&self.host) || self.host.starts_with(it);
        hidden.iter().find(overlaps).map_or(Ok(()), |own| {
            Err(format!(
                "{} would show the sandbox larkrein's own {}. List narrower `files`.",
                self.host.display(),
                own.display()
            ))
        })
    }
}

/// A Python or Node of the host. Version managers put shims on `PATH` and the real thing elsewhere,
/// so it is asked where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interpreter {
    /// The real program.
    pub program: PathBuf,
    /// What it needs outside the system's folders, as far as that exists.
    pub parts: BTreeSet<PathBuf>,
}

impl Interpreter {
    /// The arguments that make `program` say where it is, if it is an interpreter.
    pub fn question(program: &str) -> Option<[&'static str; 2]> {
        let name = program.rsplit('/').next()?;
        match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "python" | "pypy" => Some([
                "-Ic",
                "import os, sys; print(sys.executable, sys.prefix, sys.base_prefix, \
                 os.path.realpath(sys.base_prefix), os.path.dirname(os.path.dirname(\
                 os.path.join(os.path.dirname(sys.executable), os.readlink(sys.executable)) \
                 if os.path.islink(sys.executable) else sys.executable)), sep='\\n')",
            ]),
            "node" | "nodejs" => {
                Some(["-p", r"process.execPath + '\n' + path.resolve(process.execPath, '../..')"])
            }
            _ => None,
        }
    }

    /// Reads the answer: the program, then the folders that it is installed in. Those can be a home
    /// or a project, so only their programs and libraries are taken.
    pub fn from_answer(answer: &str) -> Option<Self> {
        let mut paths = answer.lines().map(Path::new).filter(|path| path.is_absolute());
        let program = paths.next()?.to_owned();
        let is_foreign = |prefix: &&Path| prefix.parent().is_some() && !prefix.starts_with("/usr");
        let parts = (paths.filter(is_foreign))
            .flat_map(|it| ["bin", "lib", "lib64", "ssl", "pyvenv.cfg"].map(|part| it.join(part)));
        Some(Self { program, parts: parts.collect() })
    }
}
