//! The single things that an action would do, and the survey that collects them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Decision;
use super::place::{Ground, Target};

/// What one survey may spend, in bytes handled. Past it, the action is not understood.
const BUDGET: usize = 8 << 20;
/// What one look at the disk counts for.
pub(super) const DISK_COST: usize = 256;
/// No system call takes a longer path.
const PATH_LIMIT_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    /// Its name and size, not its content.
    Look,
    Read,
    /// Reading all that is beneath it.
    Search,
    Write,
    /// Writing all that is beneath it.
    Rewrite,
    Delete,
}

impl Access {
    /// If it reaches into a folder: the most that a protected path in there makes of it. A search
    /// only asks, since it is mostly after something else.
    pub(super) fn over_contents(self) -> Option<Decision> {
        match self {
            Self::Look | Self::Read | Self::Write => None,
            Self::Search => Some(Decision::Ask),
            Self::Rewrite | Self::Delete => Some(Decision::Deny),
        }
    }
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Run {
    /// The command without leading options, and with workspace programs as `./path`.
    pub(super) words: Vec<String>,
    /// The program's bare name, and its arguments as they were typed.
    pub(super) typed: Vec<String>,
    /// It only starts another command, which is a deed of its own.
    pub(super) is_wrapper: bool,
    /// Its folder and the paths among its arguments, if we do not know what it does with them.
    pub(super) may_write: Vec<Target>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Deed {
    /// A call of this tool, and whether the other deeds say all that it does.
    Call {
        tool: String,
        is_known: bool,
    },
    Run(Run),
    Touch(Access, Target),
    Fetch {
        host: String,
    },
    /// Something that we cannot follow.
    Unclear(&'static str),
}

impl Deed {
    /// The paths that a program may write, as deeds of this kind.
    pub(super) fn guessed(&self, access: Access) -> impl Iterator<Item = Self> {
        let targets = if let Self::Run(run) = self { &run.may_write[..] } else { &[] };
        targets.iter().map(move |target| Self::Touch(access, target.clone()))
    }
}

pub(super) struct Survey<'a> {
    pub(super) ground: &'a Ground<'a>,
    pub(super) deeds: BTreeSet<Deed>,
    left: usize,
}

impl<'a> Survey<'a> {
    pub(super) fn new(ground: &'a Ground<'a>) -> Self {
        Self { ground, deeds: BTreeSet::new(), left: BUDGET }
    }

    pub(super) fn note(&mut self, deed: Deed) {
        self.deeds.insert(deed);
    }

    pub(super) fn unclear(&mut self, what: &'static str) {
        self.note(Deed::Unclear(what));
    }

    /// Whether there is still room for work of this `cost`.
    pub(super) fn afford(&mut self, cost: usize) -> bool {
        self.left = self.left.saturating_sub(cost);
        if self.left == 0 {
            self.unclear("too many words or files");
        }
        self.left > 0
    }

    /// `typed` as an absolute path. Many programs expand `~` themselves.
    pub(super) fn locate(&mut self, cwd: &Path, typed: &str) -> Option<PathBuf> {
        let path = match Path::new(typed).strip_prefix("~") {
            Ok(rest) => self.ground.places.home.join(rest),
            Err(_) => cwd.join(typed),
        };
        if path.as_os_str().len() > PATH_LIMIT_BYTES {
            self.unclear("a path that is too long");
            return None;
        }
        self.afford(DISK_COST * path.iter().count()).then_some(path)
    }

    pub(super) fn touch(&mut self, access: Access, cwd: &Path, typed: &str) {
        let Some(path) = self.locate(cwd, typed) else { return };
        let disk = self.ground.disk;
        let is_itself = access == Access::Delete && !typed.ends_with(['/', '.']);
        let target = if is_itself { Target::unfollowed } else { Target::new };
        self.note(Deed::Touch(access, target(&path, disk)));
        let history = path.join(".git");
        if access == Access::Delete && disk.link(&path).is_none() && disk.exists(&history) {
            self.note(Deed::Touch(access, Target::new(&history, disk)));
        }
    }

    /// The paths that an argument may stand for: itself, and what follows `=`, `@`, `:` or `-x`.
    pub(super) fn guess(&mut self, cwd: &Path, word: &str) -> Vec<Target> {
        let attached = word.strip_prefix('-').and_then(|it| it.get(1..));
        let values = word.split(['=', '@', ':', ',']).filter(|_| !word.contains("://"));
        let candidates: BTreeSet<_> = ([word].into_iter().chain(values))
            .chain(attached.filter(|_| !word.starts_with("--")))
            .chain(word.strip_prefix("file://"))
            .filter(|it| !it.is_empty() && !it.starts_with('-') && it.len() < PATH_LIMIT_BYTES / 2)
            .filter(|it| *it == word || !word.contains('\n'))
            .collect();
        let disk = self.ground.disk;
        let is_path = |path: &PathBuf| {
            // Prose and routes such as /api/users are no paths.
            let top: PathBuf = path.iter().take(2).collect();
            let folder = path.parent().filter(|folder| *folder != cwd);
            let is_prose = word.contains(char::is_whitespace) && !disk.exists(path);
            disk.exists(&top) && (!is_prose || folder.is_some_and(|it| disk.exists(it)))
        };
        let paths = candidates.into_iter().filter_map(|typed| self.locate(cwd, typed));
        paths.filter(is_path).map(|path| Target::new(&path, disk)).collect()
    }
}
