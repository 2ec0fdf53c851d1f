//! The real binary in a temporary home, against the stand-in. The agents are in `rig_agents`.
//!
//! Every method panics on failure, or after two minutes of waiting.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use larkrein_sim::feishu::{Feishu, Message, Say, Tap, USER};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use toml::{Table, Value};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_larkrein");
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// Dropping it kills the daemon, whose ACP agents end with it.
pub(crate) struct Rig {
    daemon: Option<Child>,
    pub(crate) feishu: Feishu,
    /// The binary's whole environment.
    pub(crate) env: BTreeMap<String, String>,
    config: Table,
    root: PathBuf,
    _folder: TempDir,
}

/// What a command that has ended left behind.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Rig {
    /// English, with `USER` allowed in `code()` and `workspace()` the default. It has no agent yet.
    pub(crate) fn new() -> Self {
        Self::against(Feishu::start())
    }

    pub(crate) fn against(feishu: Feishu) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let root = folder.path().canonicalize().expect("it was just made");
        for name in ["home/code/app", "tmp"] {
            fs::create_dir_all(root.join(name)).expect("a writable folder");
        }
        let env = [
            ("PATH", std::env::var("PATH").expect("a PATH")),
            ("HOME", root.join("home").display().to_string()),
            ("TMPDIR", root.join("tmp").display().to_string()),
            ("FEISHU_APP_ID", feishu.app_id().into()),
            ("FEISHU_APP_SECRET", feishu.app_secret().into()),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value)).into();
        let base_url = feishu.base_url().to_owned();
        let mut rig =
            Self { daemon: None, feishu, env, config: Table::new(), root, _folder: folder };
        rig.configure(&format!(
            r#"state_dir = "state"
            language = "en"
            keep_awake = false
            feishu.base_url = "{base_url}"
            [access]
            allowed_open_ids = ["{USER}"]
            allowed_workspaces = ["~/code"]
            default_workspace = "~/code/app""#
        ));
        rig
    }

    /// Merges TOML into the configuration, key by key, for the next start or command.
    pub(crate) fn configure(&mut self, toml: &str) {
        merge(&mut self.config, toml.parse().expect("valid TOML"));
        self.save_config();
    }

    /// Takes a key, such as `access.default_workspace`, out of the configuration.
    pub(crate) fn unconfigure(&mut self, dotted: &str) {
        let mut names: Vec<_> = dotted.split('.').collect();
        let key = names.pop().expect("a split has a last part");
        let table = names.iter().fold(&mut self.config, |table, name| {
            table[*name].as_table_mut().expect("the key is in a table")
        });
        table.remove(key).expect("the key is set");
        self.save_config();
    }

    fn save_config(&self) {
        fs::write(self.config_file(), self.config.to_string()).expect("a writable folder");
    }

    /// A place in the temporary folder, outside the allowed workspaces.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub(crate) fn config_file(&self) -> PathBuf {
        self.path("larkrein.toml")
    }

    pub(crate) fn state_dir(&self) -> PathBuf {
        self.path("state")
    }

    /// The allowed root, `~/code`.
    pub(crate) fn code(&self) -> PathBuf {
        self.path("home/code")
    }

    /// The default workspace, `~/code/app`.
    pub(crate) fn workspace(&self) -> PathBuf {
        self.code().join("app")
    }

    /// The binary with the rig's environment and no arguments.
    pub(crate) fn bare_command(&self) -> Command {
        let mut command = Command::new(BINARY);
        command.env_clear().envs(&self.env).current_dir(&self.root);
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// The binary with the rig's environment and configuration.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.bare_command();
        command.arg("--config").arg(self.config_file()).args(args);
        command
    }

    /// Runs a subcommand to its end.
    pub(crate) async fn run(&self, args: &[&str]) -> Ran {
        let output = patiently("the command to end", self.command(args).output()).await;
        let output = output.expect("the binary starts");
        let text = |bytes| String::from_utf8(bytes).expect("it prints UTF-8");
        Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Starts `larkrein run`, and waits for nothing.
    pub(crate) fn spawn(&mut self) {
        self.spawn_command(self.command(&["run"]));
    }

    /// Makes this command the daemon, with its output in the log.
    pub(crate) fn spawn_command(&mut self, mut command: Command) {
        assert!(self.daemon.is_none(), "the daemon runs already");
        let log = File::options().create(true).append(true).open(self.path("log"));
        let log = log.expect("a writable folder");
        command.stdout(log.try_clone().expect("a spare descriptor")).stderr(log);
        self.daemon = Some(command.spawn().expect("the binary starts"));
    }

    /// Starts `larkrein run`, and waits until it is connected.
    pub(crate) async fn start(&mut self) {
        let nth = self.feishu.connections_made() + 1;
        self.spawn();
        let daemon = self.daemon.as_mut().expect("it was just started");
        tokio::select! {
            () = self.feishu.wait_connection(nth) => {}
            status = daemon.wait() => panic!("larkrein ended at its start: {status:?}"),
        }
    }

    pub(crate) fn pid(&self) -> Pid {
        let id = self.daemon.as_ref().and_then(Child::id).expect("the daemon runs");
        Pid::from_raw(id.cast_signed()).expect("a process id is not zero")
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).expect("the daemon is ours");
    }

    /// Waits until the daemon has ended and the stand-in knows.
    pub(crate) async fn ended(&mut self) -> ExitStatus {
        let mut daemon = self.daemon.take().expect("the daemon was started");
        let status = patiently("larkrein to end", daemon.wait()).await.expect("it is our child");
        self.feishu.wait_disconnected().await;
        status
    }

    /// `kill -9`.
    pub(crate) async fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.ended().await;
    }

    /// SIGTERM.
    pub(crate) async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.ended().await
    }

    /// `kill -9`, then a new start.
    pub(crate) async fn restart(&mut self) {
        self.kill().await;
        self.start().await;
    }

    /// All that the daemon has printed, in all its runs.
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("log")).unwrap_or_default()).into()
    }

    pub(crate) async fn wait_log(&self, text: &str) {
        eventually(text, async || self.log().contains(text).then_some(())).await;
    }

    /// Writes a message, and waits for a later one of the bot's that holds `expected`.
    pub(crate) async fn ask(&self, message: impl Into<Say>, expected: &str) -> Arc<Message> {
        self.after(&self.feishu.say(message), expected).await
    }

    /// Asks for `/status` until it holds `text`, for what the daemon learns in its own time.
    pub(crate) async fn wait_status(&self, text: &str) {
        eventually(text, async || {
            let status = self.titled(&self.feishu.say("/status"), "Status").await;
            status.text().contains(text).then_some(())
        })
        .await;
    }

    /// Waits for a message of the bot's, later than the one with id `earlier`, that holds `text`.
    pub(crate) async fn after(&self, earlier: &str, text: &str) -> Arc<Message> {
        self.feishu.wait_after(earlier, |message| message.text().contains(text)).await
    }

    /// Waits for a card, later than the message with id `earlier`, that has this title.
    pub(crate) async fn titled(&self, earlier: &str, title: &str) -> Arc<Message> {
        self.feishu.wait_after(earlier, |message| message.title().starts_with(title)).await
    }

    /// Waits until this very card holds `text`.
    pub(crate) async fn updated(&self, card: &Message, text: &str) -> Arc<Message> {
        self.feishu.wait_message(|now| now.id == card.id && now.text().contains(text)).await
    }

    /// Taps, and returns the toast.
    pub(crate) async fn toast(&self, card: &Message, tap: impl Into<Tap>) -> String {
        self.feishu.tap(card, tap).await.toast.expect("the tap is answered with a toast").text
    }

    /// Presses a button of a menu, and returns the card that takes its place.
    pub(crate) async fn press(&self, card: &Message, label: &str) -> Arc<Message> {
        let tapped = self.feishu.tap(card, label).await;
        assert!(tapped.card.is_some(), "{label}: {tapped:?}");
        self.feishu.message(&card.id)
    }

    /// Waits until no card of a task or a request says that something is still to come.
    pub(crate) async fn wait_cards_final(&self) {
        let open = ["Working", "Queued", "Waiting for", "Stopping", "Approval needed", "The agent"];
        let is_open = |card: &Arc<Message>| open.iter().any(|it| card.title().starts_with(it));
        eventually("every card to be final", async || {
            (!self.feishu.sent().iter().any(is_open)).then_some(())
        })
        .await;
    }

    /// How many of the bot's messages hold `text` now.
    pub(crate) fn count(&self, text: &str) -> usize {
        self.feishu.sent().iter().filter(|message| message.text().contains(text)).count()
    }

    /// The end of every test: the stand-in saw no violation, and the daemon no panic.
    pub(crate) fn finish(&self) {
        assert_eq!(self.feishu.violations(), [""; 0]);
        assert!(!self.log().contains("panicked"));
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        // Shown only for a test that fails, or with `--nocapture`.
        eprintln!("--- chat\n{}--- log\n{}", self.feishu.transcript(), self.log());
    }
}

fn merge(into: &mut Table, from: Table) {
    for (key, value) in from {
        match (into.get_mut(&key), value) {
            (Some(Value::Table(into)), Value::Table(from)) => merge(into, from),
            (_, value) => drop(into.insert(key, value)),
        }
    }
}

pub(crate) async fn patiently<T>(what: &str, wait: impl Future<Output = T>) -> T {
    let outcome = tokio::time::timeout(PATIENCE, wait).await;
    outcome.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}

/// Asks again and again, for what gives no signal: a file, a log or another process.
pub(crate) async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    patiently(what, async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    })
    .await
}
