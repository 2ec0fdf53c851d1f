//! A folder for one contender, and the commands that run in it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use larkrein_sim::peers;
use tempfile::TempDir;
use tokio::time::timeout;

/// Only what hangs takes this long.
pub(crate) const PATIENCE: Duration = Duration::from_mins(5);

pub(crate) struct Home(TempDir);

pub(crate) fn binary() -> PathBuf {
    std::env::var_os("LARKREIN_BINARY").expect("run this with `cargo xtask bench`").into()
}

pub(crate) fn baseline(script: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("baselines").join(script)
}

impl Drop for Home {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.path("log")).unwrap_or_default());
        }
    }
}

impl Home {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// `program` here, with a bare environment and its output in the log.
    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Command {
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.0.path()).env_clear().env("PATH", std::env::var("PATH").unwrap());
        command.envs(["HOME", "TMPDIR"].map(|name| (name, self.0.path())));
        command.env("NODE_PATH", peers::node_modules());
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        command
    }

    pub(crate) fn larkrein(&self, arguments: &str) -> Command {
        let mut command = self.command(binary());
        command.args(["--config", "larkrein.toml"]).args(arguments.split(' '));
        command
    }
}

/// What a command printed. It must succeed.
pub(crate) async fn output(command: Command) -> String {
    let mut command = tokio::process::Command::from(command);
    let ended = timeout(PATIENCE, command.stdout(Stdio::piped()).kill_on_drop(true).output()).await;
    let output = ended.unwrap_or_else(|_| panic!("{command:?} hangs")).unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
