//! Where a path leads, and what it is to larkrein.

use std::path::{Component, Path, PathBuf};

use super::{Disk, Places};

/// Linux gives up after as many.
const LINKS_LIMIT: usize = 40;
/// What follows `larkrein` where it is a command and not just a name.
const OWN_COMMANDS: [&str; 14] = [
    "--config", "audit", "demo", "doctor", "gate", "hook", "key", "mcp", "policy", "rollback",
    "run", "secret", "service", "setup",
];

/// A path, as the names from the root down.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Target {
    /// With every link followed.
    pub(super) real: Vec<String>,
    /// As written and as it really is, in lower case, since some file systems ignore case.
    spellings: [Vec<String>; 2],
    /// Whether those differ, which is rare.
    has_two: bool,
}

fn names(path: &Path) -> Vec<String> {
    path.iter().skip(1).map(|name| name.to_string_lossy().into_owned()).collect()
}

/// `path` without `.`, `..` and, as far as `link` tells of them, symbolic links.
pub(super) fn walk(path: &Path, link: impl Fn(&Path) -> Option<PathBuf>) -> PathBuf {
    let steps = |path: &Path| -> Vec<PathBuf> {
        path.components().rev().map(|step| step.as_os_str().into()).collect()
    };
    let (mut reached, mut ahead, mut links) = (PathBuf::from("/"), steps(path), 0);
    while let Some(step) = ahead.pop() {
        match step.components().next() {
            Some(Component::ParentDir) => drop(reached.pop()),
            Some(Component::CurDir) => {}
            _ => {
                reached.push(step);
                // These lead elsewhere for the agent than for us.
                let is_per_process = matches!(
                    reached.as_os_str().as_encoded_bytes().split(|byte| *byte == b'/').nth(1),
                    Some(b"proc" | b"dev")
                );
                if links < LINKS_LIMIT
                    && !is_per_process
                    && let Some(target) = link(&reached)
                {
                    links += 1;
                    reached.pop();
                    ahead.extend(steps(&target));
                }
            }
        }
    }
    reached
}

impl Target {
    pub(super) fn new(path: &Path, disk: &dyn Disk) -> Self {
        Self::reaching(path, &walk(path, |path| disk.link(path)))
    }

    /// The link itself, if `path` is one: deleting it leaves what it points to.
    pub(super) fn unfollowed(path: &Path, disk: &dyn Disk) -> Self {
        match path.parent().zip(path.file_name()) {
            Some((folder, name)) => {
                Self::reaching(path, &walk(folder, |path| disk.link(path)).join(name))
            }
            None => Self::new(path, disk),
        }
    }

    fn reaching(written: &Path, real: &Path) -> Self {
        let lowercase = |names: &[String]| names.iter().map(|it| it.to_lowercase()).collect();
        let is_as_written = written.as_os_str() == real.as_os_str();
        let (real, written) = (names(real), (!is_as_written).then(|| walk(written, |_| None)));
        let really: Vec<String> = lowercase(&real);
        let written = written.map_or_else(|| really.clone(), |it| lowercase(&names(&it)));
        Self { real, has_two: written != really, spellings: [written, really] }
    }

    fn spellings(&self) -> impl Iterator<Item = &[String]> {
        self.spellings[..=usize::from(self.has_two)].iter().map(Vec::as_slice)
    }

    /// Each of its spellings with each of `other`'s.
    pub(super) fn spellings_with<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a [String], &'a [String])> {
        self.spellings().flat_map(|own| other.spellings().map(move |it| (own, it)))
    }

    /// Whether `other` is this path or beneath it.
    pub(super) fn may_hold(&self, other: &Self) -> bool {
        self.spellings_with(other).any(|(folder, path)| path.starts_with(folder))
    }
}

impl Places {
    /// The repository around `folder`, or else `folder`, unless that is or holds the home folder.
    pub(crate) fn workspace_around(&self, folder: &Path, disk: &dyn Disk) -> Option<PathBuf> {
        let home = Target::new(&self.home, disk);
        let mut around = folder.ancestors().take_while(|it| !Target::new(it, disk).may_hold(&home));
        let nearest = around.clone().next();
        around.find(|it| disk.exists(&it.join(".git"))).or(nearest).map(Path::to_owned)
    }
}

/// The [`Places`] as they are on the disk now.
pub(super) struct Ground<'a> {
    pub(super) disk: &'a dyn Disk,
    pub(super) places: &'a Places,
    pub(super) root: Target,
    pub(super) home: Target,
    pub(super) workspaces: Vec<Target>,
    pub(super) own: Vec<Target>,
    pub(super) installed: Vec<Target>,
}

impl<'a> Ground<'a> {
    pub(super) fn new(places: &'a Places, cwd: &Path, disk: &'a dyn Disk) -> Self {
        let target = |path: &Path| Target::new(path, disk);
        let targets = |paths: &[PathBuf]| paths.iter().map(|path| target(path)).collect::<Vec<_>>();
        let home = target(&places.home);
        let mut workspaces = targets(&places.workspaces);
        if workspaces.is_empty() {
            workspaces.extend(places.workspace_around(cwd, disk).as_deref().map(target));
        }
        let (own, installed) = (targets(&places.own), targets(&places.installed));
        Self { disk, places, root: Target::default(), home, workspaces, own, installed }
    }

    /// `./` and the way from its workspace to `target`, if it is in one.
    pub(super) fn in_workspace(&self, target: &Target) -> Option<String> {
        let way = self.workspaces.iter().find_map(|it| target.real.strip_prefix(&it.real[..]))?;
        Some(format!("./{}", way.join("/")))
    }

    /// Whether `text`, which could not be taken apart, names larkrein's files or commands.
    pub(super) fn is_named_in(&self, text: &str) -> bool {
        let text = text.to_lowercase().replace(['"', '\'', '\\'], "");
        let is_in_name = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
        let names_path = |path: &Target| {
            self.home.spellings_with(path).any(|(home, path)| {
                // `~`, `$HOME` and the like may stand in front.
                let way = match path.strip_prefix(home) {
                    Some(way) if way.len() > 1 => way.join("/"),
                    Some(way) if text.contains(&format!("~/{}", way.join("/"))) => return true,
                    _ => format!("/{}", path.join("/")),
                };
                text.split(&way).skip(1).any(|after| !after.starts_with(is_in_name))
            })
        };
        let words = text.split(|it| !is_in_name(it)).filter(|word| !word.is_empty());
        let mut pairs = words.clone().zip(words.skip(1));
        self.own.iter().chain(&self.installed).any(names_path)
            || pairs.any(|(word, next)| word == "larkrein" && OWN_COMMANDS.contains(&next))
    }
}
