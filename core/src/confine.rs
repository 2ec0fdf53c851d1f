//! What a confined agent sees of the file system, and the bubblewrap arguments that make it so.
//!
//! Only resolved paths are mounted, and the links that lead to them are made anew. So nothing has
//! a second name under which it could escape being hidden.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Shown read-only to every confined agent, where they exist.
pub const SYSTEM_PATHS: [&str; 10] = [
    "/bin",
    "/etc",
    "/etc/resolv.conf",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/sbin",
    "/sys/devices/system/cpu",
    "/usr",
];

/// The network stays, for the model's API. Without its own process table the agent could reach
/// every file through `/proc/PID/root`, and without its own session type into our terminal.
const ISOLATION: &str = "--unshare-user --unshare-pid --unshare-ipc --new-session --cap-drop ALL \
    --proc /proc --dev /dev --tmpfs /tmp";

/// For each agent that a command may name: the variable that moves a folder, where that folder is
/// otherwise, and the agent's part of it.
const HOMES: [(&str, &str, &str, &str); 9] = [
    ("claude", "CLAUDE_CONFIG_DIR", ".claude", ""),
    ("claude", "CLAUDE_CONFIG_DIR", "", ".claude.json"),
    ("codex", "CODEX_HOME", ".codex", ""),
    ("gemini", "HOME", "", ".gemini"),
    ("opencode", "XDG_CACHE_HOME", ".cache", "opencode"),
    ("opencode", "XDG_CONFIG_HOME", ".config", "opencode"),
    ("opencode", "XDG_DATA_HOME", ".local/share", "opencode"),
    ("opencode", "XDG_STATE_HOME", ".local/state", "opencode"),
    ("qwen", "HOME", "", ".qwen"),
];

/// What an agent may see besides the system, its program and its own home.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Confinement {
    /// The workspaces, and whatever else it may change.
    pub writable: Vec<PathBuf>,
    /// What it may only read.
    pub readable: Vec<PathBuf>,
    /// Folders that stay out of sight even inside those, apart from deeper paths that are listed.
    pub hidden: Vec<PathBuf>,
}

impl Confinement {
    /// Whether the agent would see `path`. All paths must be resolved.
    pub fn shows(&self, path: &Path) -> bool {
        let deepest = |folders: &[PathBuf]| {
            folders.iter().filter(|it| path.starts_with(it)).map(|it| it.iter().count()).max()
        };
        deepest(&self.writable).max(deepest(&self.readable)) > deepest(&self.hidden)
    }
}

/// Where the ACP agent that `command` starts keeps its login, settings and sessions.
pub fn agent_homes(command: &[String], variable: impl Fn(&str) -> Option<PathBuf>) -> Vec<PathBuf> {
    let Some(user) = variable("HOME") else { return Vec::new() };
    let is_named = |agent: &str| {
        command.iter().filter_map(|word| word.rsplit('/').next()).any(|it| it.starts_with(agent))
    };
    let known = HOMES.iter().filter(|(agent, ..)| is_named(agent));
    known
        .map(|(_, moved, usual, own)| variable(moved).unwrap_or_else(|| user.join(usual)).join(own))
        .map(|path| path.components().collect())
        .collect()
}

/// What must be readable for the program at this resolved path to run. Never a whole prefix, which
/// may be the user's home.
pub fn installation(program: &Path) -> Vec<PathBuf> {
    if let Some(packages) = program.ancestors().filter(|it| it.ends_with("node_modules")).last() {
        return vec![packages.to_owned()];
    }
    let prefix = program.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
    let beside = prefix.into_iter().flat_map(|it| ["lib", "pyvenv.cfg"].map(|name| it.join(name)));
    beside.chain([program.to_owned()]).collect()
}

/// The program that a script's first line names, which may be a bare name for `PATH`.
pub fn interpreter(head: &str) -> Option<&str> {
    let mut words = head.lines().next()?.strip_prefix("#!")?.split_whitespace();
    match words.next()? {
        env if env.ends_with("/env") => words.find(|it| !it.starts_with('-') && !it.contains('=')),
        program => Some(program),
    }
}

/// How a path appears. Of two for the same path, the later one here holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sight {
    /// An empty folder that ends with the agent.
    Scratch,
    /// As it is.
    Readable,
    /// As it is, and open to change.
    Writable,
    /// A folder that seems empty.
    HiddenFolder,
    /// A file that cannot be opened.
    HiddenFile,
}

/// The file system of one confined agent.
#[derive(Debug, Default)]
pub struct View {
    mounts: BTreeMap<PathBuf, Sight>,
    links: BTreeMap<PathBuf, PathBuf>,
}

impl View {
    /// `path` is resolved.
    pub fn show(&mut self, path: PathBuf, sight: Sight) {
        let shown = self.mounts.entry(path).or_insert(sight);
        *shown = sight.max(*shown);
    }

    /// A symbolic link on the way to something shown.
    pub fn link(&mut self, path: PathBuf, target: PathBuf) {
        self.links.insert(path, target);
    }

    /// How `path` appears so far.
    pub fn sight(&self, path: &Path) -> Option<Sight> {
        self.mount_of(path).map(|(_, sight)| sight)
    }

    fn mount_of<'a>(&self, path: &'a Path) -> Option<(&'a Path, Sight)> {
        path.ancestors().find_map(|folder| Some((folder, *self.mounts.get(folder)?)))
    }

    /// bubblewrap's arguments, up to and including the `--` before the command.
    pub fn arguments(&self) -> Vec<OsString> {
        let mut mounts = BTreeMap::new();
        for (path, &sight) in &self.mounts {
            let around = path.parent().and_then(|parent| self.mount_of(parent));
            if let Some((top, Sight::Writable)) = around {
                // A mount point cannot be renamed. Any other folder on the way could be swapped
                // for one with a link in it, which the next start would follow.
                let on_the_way = path.ancestors().skip(1).take_while(|folder| *folder != top);
                mounts.extend(on_the_way.map(|folder| (folder, Sight::Writable)));
            }
            if sight < Sight::HiddenFolder || is_real(around.map(|(_, sight)| sight)) {
                mounts.insert(path, sight);
            }
        }
        let mut arguments: Vec<&OsStr> = ISOLATION.split_whitespace().map(OsStr::new).collect();
        for (path, sight) in mounts {
            let (option, source) = match sight {
                Sight::Scratch | Sight::HiddenFolder => ("--tmpfs", None),
                Sight::Readable => ("--ro-bind", Some(path)),
                Sight::Writable => ("--bind", Some(path)),
                Sight::HiddenFile => ("--ro-bind", Some(Path::new("/dev/null"))),
            };
            arguments.push(option.as_ref());
            arguments.extend(source.into_iter().chain([path]).map(Path::as_os_str));
        }
        for (path, target) in self.links.iter().filter(|(path, _)| !is_real(self.sight(path))) {
            arguments.extend(["--symlink".as_ref(), target.as_os_str(), path.as_os_str()]);
        }
        arguments.into_iter().chain(["--".as_ref()]).map(Into::into).collect()
    }
}

fn is_real(sight: Option<Sight>) -> bool {
    matches!(sight, Some(Sight::Readable | Sight::Writable))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(texts: &[&str]) -> Vec<PathBuf> {
        texts.iter().map(PathBuf::from).collect()
    }

    #[test]
    fn what_is_hidden_inside_a_workspace_cannot_be_moved_aside() {
        let mut view = View::default();
        for (path, sight) in [
            ("/h/.local/state/larkrein/gate", Sight::Readable),
            ("/h/.local/state/larkrein", Sight::HiddenFolder),
            ("/h", Sight::Writable),
            ("/h", Sight::Scratch),
            ("/elsewhere/larkrein", Sight::HiddenFolder),
        ] {
            view.show(path.into(), sight);
        }
        view.link("/h/already".into(), "there".into());
        view.link("/home".into(), "h".into());
        let arguments = view.arguments().join(" ".as_ref()).into_string().unwrap();
        assert_eq!(
            arguments.split_once("--tmpfs /tmp ").unwrap().1,
            "--bind /h /h --bind /h/.local /h/.local --bind /h/.local/state /h/.local/state \
             --tmpfs /h/.local/state/larkrein \
             --ro-bind /h/.local/state/larkrein/gate /h/.local/state/larkrein/gate \
             --symlink h /home --"
        );
    }

    #[test]
    fn a_program_brings_its_libraries_and_no_more() {
        for (program, expected) in [
            ("/h/bin/agent", &["/h/lib", "/h/pyvenv.cfg", "/h/bin/agent"][..]),
            ("/h/agent", &["/h/agent"]),
            ("/n/lib/node_modules/a/node_modules/b/bin/b.js", &["/n/lib/node_modules"]),
        ] {
            assert_eq!(installation(program.as_ref()), paths(expected));
        }
        for (head, expected) in [
            ("#!/v/bin/python3 -u\nimport", Some("/v/bin/python3")),
            ("#! /usr/bin/env -S A=1 node --flag\n", Some("node")),
            ("\x7fELF", None),
        ] {
            assert_eq!(interpreter(head), expected);
        }
    }

    #[test]
    fn an_agent_gets_its_own_home_and_no_others() {
        let variable = |name: &str| match name {
            "HOME" => Some("/h".into()),
            "CODEX_HOME" => Some("/moved".into()),
            _ => None,
        };
        for (command, expected) in [
            (&["npx", "@x/claude-agent-acp@1"][..], &["/h/.claude", "/h/.claude.json"][..]),
            (&["/claude/bin/codex-acp"], &["/moved"]),
            (&["mine"], &[]),
        ] {
            let command: Vec<_> = command.iter().map(ToString::to_string).collect();
            assert_eq!(agent_homes(&command, variable), paths(expected));
        }
    }
}
