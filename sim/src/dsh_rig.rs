//! A real dsh for tests, in a temporary home, talking to a [`ScriptedModel`].

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tokio::process::Command;

use crate::model::PATIENCE;
use crate::{DshWeb, ScriptedModel, peers};

/// Works around what the 0.1 builds on PyPI leave out.
const OLD_BUILD_PATCH: &str = "\
- { id: session-title-llm, disabled: true }
- { id: agent-presets, disabled: true }
- { id: tool-bash, disabled: false }
- { id: tool-fs, disabled: false }
";

/// Notes the process id, so that the rig can end a dsh that someone else started for it, and ends
/// that dsh if the test itself is killed.
const WRAPPER: &str = r#"echo $$ >> "$0"
(while kill -0 "$1"; do sleep 1; done; kill -s KILL -- -$$) > /dev/null 2>&1 &
shift; exec "$@""#;

/// One dsh home and port. Dropping it kills that dsh, whoever started it. Every method panics on
/// failure, or after two minutes of waiting.
pub struct DshRig {
    version: String,
    model_url: String,
    root: PathBuf,
    port: u16,
    _folder: TempDir,
}

impl DshRig {
    /// A running dsh of a version that [`peers::dsh`] knows.
    pub async fn start(version: &str, model: &ScriptedModel) -> Self {
        let rig = Self::prepare(version, model);
        rig.launch().await;
        rig
    }

    /// A home and a free port, with nothing started.
    pub fn prepare(version: &str, model: &ScriptedModel) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let root = folder.path().canonicalize().expect("it was just made");
        fs::create_dir(root.join("project")).expect("a writable folder");
        fs::write(root.join("patch.yml"), OLD_BUILD_PATCH).expect("a writable folder");
        // Below the ports that the system hands out, so that it stays free across a restart.
        let port = std::iter::repeat_with(|| fastrand::u16(20_000..32_000))
            .find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok())
            .expect("the search is endless");
        Self { version: version.into(), model_url: model.url(), root, port, _folder: folder }
    }

    /// Starts dsh as its user would, also again after [`Self::kill`], and waits until it serves.
    pub async fn launch(&self) {
        let _ = fs::remove_file(self.home().join("larkrein.out"));
        let output = File::create(self.root.join("dsh.out")).expect("a writable folder");
        let argv = self.command();
        Command::new(&argv[0])
            .args(&argv[1..])
            .args(["--profile", "web", "--no-open", "--host", "127.0.0.1", "--port"])
            .arg(self.port.to_string())
            .envs(self.env())
            .current_dir(&self.root)
            .process_group(0)
            .stdin(Stdio::null())
            .stderr(output.try_clone().expect("a spare descriptor"))
            .stdout(output)
            .spawn()
            .expect("dsh starts");
        self.web().await;
    }

    /// Ends dsh with SIGKILL, and waits until its port is closed.
    pub async fn kill(&self) {
        self.send_kill();
        eventually("dsh to end", async || (!self.is_listening()).then_some(())).await;
    }

    /// Whether anything listens on its port.
    pub fn is_listening(&self) -> bool {
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_ok()
    }

    /// How often [`Self::command`] has been run, by anyone.
    pub fn times_started(&self) -> usize {
        self.processes().len()
    }

    /// Its address, without a token.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    /// The address that dsh printed at its latest start, with the token.
    pub fn printed_url(&self) -> String {
        self.find_printed_url().expect("dsh has been started")
    }

    /// What to configure as `command`, together with [`Self::env`], to let larkrein start it.
    pub fn command(&self) -> Vec<String> {
        let text = |path: PathBuf| path.display().to_string();
        let mut argv = vec!["/bin/sh".into(), "-c".into(), WRAPPER.into()];
        argv.extend([
            text(self.root.join("processes")),
            std::process::id().to_string(),
            text(peers::dsh(&self.version)),
        ]);
        if self.version.starts_with("0.1.") {
            argv.extend(["--patch".into(), text(self.root.join("patch.yml"))]);
        }
        argv
    }

    /// The variables that dsh needs. They include `HOME`.
    pub fn env(&self) -> Vec<(String, String)> {
        let variables = [
            ("HOME", self.root.display().to_string()),
            ("DSH_HOME", self.home().display().to_string()),
            ("DSH_TELEMETRY_DISABLED", "1".into()),
            ("DEEPSEEK_API_KEY", "test".into()),
            ("DEEPSEEK_BASE_URL", self.model_url.clone()),
            ("DEEPSEEK_SEARCH_BASE_URL", self.model_url.clone()),
            ("NO_PROXY", "127.0.0.1".into()),
        ];
        variables.map(|(name, value)| (name.into(), value)).into()
    }

    /// dsh's own folder.
    pub fn home(&self) -> PathBuf {
        self.root.join(".dsh")
    }

    /// An empty folder for sessions to work in, with symlinks resolved.
    pub fn workspace(&self) -> PathBuf {
        self.root.join("project")
    }

    /// Waits until dsh serves, and logs in as its Web GUI does. The login outlives a restart.
    pub async fn web(&self) -> DshWeb {
        eventually("dsh to serve", async || {
            DshWeb::log_in(self.url(), &self.find_printed_url()?).await
        })
        .await
    }

    fn find_printed_url(&self) -> Option<String> {
        let outputs = [self.home().join("larkrein.out"), self.root.join("dsh.out")];
        let output = outputs.iter().find_map(|path| fs::read_to_string(path).ok())?;
        output.split_whitespace().find(|word| word.contains("?token=")).map(Into::into)
    }

    fn processes(&self) -> Vec<Pid> {
        let noted = fs::read_to_string(self.root.join("processes")).unwrap_or_default();
        noted.lines().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
    }

    fn send_kill(&self) {
        if let Some(&group) = self.processes().last() {
            // It fails only if that dsh has ended already.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for DshRig {
    fn drop(&mut self) {
        self.send_kill();
    }
}

pub(crate) async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let found = tokio::time::timeout(PATIENCE, async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    });
    found.await.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}
