//! A computer on which larkrein has never run, and a command that is talked to while it runs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::rig::{BINARY, Rig, eventually, patiently};

const AGENTS: [&str; 6] = ["dsh", "opencode", "claude-agent-acp", "codex-acp", "qwen", "gemini"];
const ON_A_TERMINAL: &str =
    "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

impl Rig {
    /// With no configuration or credentials, and only the `installed` agents on its `PATH`, each of
    /// which is the scripted one.
    pub(super) fn fresh(installed: &[&str]) -> Self {
        let mut rig = Self::new();
        fs::remove_file(rig.config_file()).unwrap();
        rig.env.retain(|name, _| !name.starts_with("FEISHU_"));
        for folder in [rig.path("bin"), rig.agent_dir()] {
            fs::create_dir(folder).unwrap();
        }
        for name in installed {
            let (file, state) = (rig.path("bin").join(name), rig.agent_dir());
            let script = format!("#!/bin/sh\nexec '{BINARY}' scripted-agent '{}'", state.display());
            fs::write(&file, script).unwrap();
            fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let usual = std::env::split_paths(&rig.env["PATH"]);
        let harmless = usual.filter(|folder| !AGENTS.iter().any(|it| folder.join(it).exists()));
        let path = std::env::join_paths([rig.path("bin")].into_iter().chain(harmless)).unwrap();
        rig.env.insert("PATH".into(), path.into_string().unwrap());
        rig.env.insert("XDG_STATE_HOME".into(), rig.path("home/state").display().to_string());
        rig
    }

    pub(super) fn config_text(&self) -> String {
        fs::read_to_string(self.config_file()).unwrap()
    }

    pub(super) fn credentials_file(&self) -> PathBuf {
        let default = match cfg!(target_os = "macos") {
            true => "home/Library/Application Support/larkrein",
            false => "home/state/larkrein",
        };
        self.path(default).join("credentials.toml")
    }

    /// `larkrein setup` with these flags and no terminal.
    pub(super) fn setup(&self, flags: &str) -> Talk {
        let mut command = self.command(&["setup", "--base-url", self.feishu.base_url()]);
        command.args(flags.split_whitespace());
        self.talk(command)
    }

    /// The binary on a pseudo-terminal, in the default workspace.
    pub(super) fn on_a_terminal(&self, args: &[&str]) -> Talk {
        let mut command = Command::new("python3");
        command.env_clear().envs(&self.env).env("TERM", "xterm").current_dir(self.workspace());
        command.args(["-c", ON_A_TERMINAL, BINARY, "--config"]).arg(self.config_file()).args(args);
        command.args(["--base-url", self.feishu.base_url()]);
        self.talk(command)
    }

    pub(crate) fn talk(&self, mut command: Command) -> Talk {
        let (output, file) =
            tempfile::NamedTempFile::new_in(self.path("tmp")).unwrap().keep().unwrap();
        command.stdin(Stdio::piped()).stdout(output.try_clone().unwrap()).stderr(output);
        Talk { child: command.kill_on_drop(true).spawn().unwrap(), file, read_bytes: 0 }
    }
}

pub(crate) fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

pub(crate) struct Talk {
    child: Child,
    file: PathBuf,
    read_bytes: usize,
}

impl Talk {
    /// All that it has printed.
    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.file).unwrap()).into()
    }

    /// Waits for the next `start` that an `end` follows, and returns what is between them.
    async fn between(&mut self, start: &str, end: &str) -> String {
        eventually(start, async || {
            let (ended, text) = (self.child.try_wait().unwrap(), self.text());
            let unread = text.get(self.read_bytes..).unwrap_or_default();
            let found = unread.split_once(start).and_then(|(_, rest)| rest.split_once(end));
            assert!(found.is_some() || ended.is_none(), "it ended before {start:?}");
            let (inside, rest) = found?;
            self.read_bytes = text.len() - rest.len();
            Some(inside.trim().to_owned())
        })
        .await
    }

    pub(super) async fn expect(&mut self, text: &str) {
        self.between(text, "").await;
    }

    pub(super) async fn link(&mut self) -> String {
        format!("https://feishu.invalid{}", self.between("https://feishu.invalid", "\n").await)
    }

    /// The next pairing code, from the line that has `label` before it.
    pub(crate) async fn code(&mut self, label: &str) -> String {
        self.between(label, "\n").await.replace("\x1b[1m", "").replace("\x1b[0m", "")
    }

    pub(super) async fn type_in(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).await.unwrap();
    }

    pub(crate) async fn answer(&mut self, question: &str, answer: &str) {
        self.expect(question).await;
        self.type_in(&format!("{answer}\n")).await;
    }

    /// Waits for it to end with this status, having printed `text`. Returns all that it printed.
    pub(crate) async fn ends(mut self, status: i32, text: &str) -> String {
        let ended = patiently("set-up to end", self.child.wait()).await.unwrap();
        assert!(ended.code() == Some(status) && self.text().contains(text), "{ended}: {text:?}");
        self.text()
    }
}

impl Drop for Talk {
    fn drop(&mut self) {
        eprintln!("--- printed\n{}", self.text());
    }
}
