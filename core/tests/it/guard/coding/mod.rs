//! The rules for coding agents, on a small imaginary machine.

mod bash;
mod corpora;
mod rules;
mod shell;
mod tools;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use larkrein_core::guard::{Action, Disk, Manifest, Places, Ruling};
use serde_json::{Value, json};

const WORKSPACE: &str = "/home/me/app";
const FILES: &str = "/bin/sh /dev/null /etc/hosts /opt/tool /proc/1 /tmp/x /usr/bin/git /var/log/a \
    /home/me/.bashrc /home/me/.ssh/id_rsa /home/me/.config/larkrein/larkrein.toml \
    /home/me/.claude/settings.json /home/me/other/.git/config /home/me/other/a.txt \
    .git/config .env README.md notes.txt src/main.rs src/lib.rs tests/a.py build/a.o docs/a.md \
    vendor/fork/.git/config certs/server.key";
const LINKS: [(&str, &str); 4] = [
    ("/home/me/app/docs/keys", "../../.ssh"),
    ("/home/me/app/docs/conf", "/home/me/.config/larkrein"),
    ("/home/me/app/docs/away", "/home/me/other"),
    ("/home/me/app/docs/loop", "loop"),
];

struct Machine;

impl Machine {
    fn paths() -> impl Iterator<Item = PathBuf> {
        let names = FILES.split(' ').chain(LINKS.map(|(link, _)| link));
        names.map(|name| Path::new(WORKSPACE).join(name))
    }
}

impl Disk for Machine {
    fn link(&self, path: &Path) -> Option<PathBuf> {
        LINKS.iter().find(|(link, _)| Path::new(link) == path).map(|(_, target)| target.into())
    }

    fn exists(&self, path: &Path) -> bool {
        Self::paths().any(|it| it.starts_with(path))
    }

    fn names(&self, folder: &Path, limit: usize) -> Vec<String> {
        let name =
            |it: PathBuf| Some(it.strip_prefix(folder).ok()?.iter().next()?.to_str()?.to_owned());
        let names: BTreeSet<_> = Self::paths().filter_map(name).collect();
        names.into_iter().take(limit).collect()
    }
}

fn judge_in(manifest: &Manifest, agent: &str, cwd: &str, tool: &str, input: &Value) -> Ruling {
    let places = Places {
        home: "/home/me".into(),
        workspaces: Vec::new(),
        own: vec!["/home/me/.config/larkrein".into(), "/home/me/.local/state/larkrein".into()],
        installed: vec!["/home/me/.claude/settings.json".into(), "/usr/local/bin/larkrein".into()],
    };
    manifest.judge_action(Action { agent, tool, input, cwd: Path::new(cwd) }, &places, &Machine)
}

fn run(manifest: &Manifest, command: &str) -> Ruling {
    judge_in(manifest, "claude", WORKSPACE, "Bash", &json!({"command": command}))
}

fn defaults() -> Manifest {
    Manifest::parse("tools: []").unwrap()
}

/// `allow`, or the decision and its rule.
fn summary(ruling: &Ruling) -> String {
    match format!("{:?}", ruling.decision).to_lowercase() {
        allow if allow == "allow" => allow,
        other => format!("{other} {}", ruling.rule),
    }
}

#[track_caller]
fn expect(manifest: &Manifest, expected: &str, commands: &[&str]) {
    let found = commands.iter().map(|it| (it, summary(&run(manifest, it))));
    let wrong: Vec<_> = found.filter(|(_, found)| found != expected).collect();
    assert!(wrong.is_empty(), "not `{expected}`: {wrong:#?}");
}
