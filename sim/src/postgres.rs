//! A real PostgreSQL server of a test's own, on a socket in a temporary folder.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::peers;

/// PostgreSQL does not run as root.
const NOBODY: u32 = 65534;
const PATIENCE: Duration = Duration::from_secs(120);

/// Dropping it ends the server and removes its data. Every method panics on failure.
pub struct Postgres {
    server: Option<Child>,
    programs: PathBuf,
    folder: TempDir,
}

fn hand_over(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).expect("root may give files away");
    }
}

async fn output(command: Command) -> Result<String, String> {
    let ran = tokio::process::Command::from(command).output().await.expect("the program starts");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if ran.status.success() { Ok(text(&ran.stdout)) } else { Err(text(&ran.stderr)) }
}

impl Postgres {
    /// Of the user `larkrein`.
    pub const PASSWORD: &str = "s3cret-of-the-database";

    /// A running server.
    pub async fn new() -> Self {
        let (mut prefix, folder) = (peers::postgresql(), TempDir::new().expect("a folder"));
        hand_over(folder.path());
        let is_closed = |at: &Path| at.metadata().is_ok_and(|it| it.permissions().mode() & 1 == 0);
        // Such as a checkout in root's home.
        if geteuid().is_root() && prefix.ancestors().any(is_closed) {
            let mut copy = Command::new("cp");
            copy.arg("-a").arg(&prefix).arg(folder.path().join("programs"));
            output(copy).await.expect("the programs are copied");
            prefix = folder.path().join("programs");
        }
        let mut postgres = Self { server: None, programs: prefix.join("bin"), folder };
        postgres.write("password", Self::PASSWORD);
        let mut init = postgres.command("initdb");
        init.args("-D data -U larkrein --pwfile password -A scram-sha-256 -E UTF8 -N".split(' '));
        output(init).await.expect("initdb succeeds");
        postgres.start(&[]).await;
        postgres
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(self.folder.path()).env_clear().stdin(Stdio::null());
        command.env("LC_ALL", "C").env("PGHOST", self.folder.path()).env("PGUSER", "larkrein");
        command.env("PGPASSWORD", Self::PASSWORD).env("PGDATABASE", "postgres");
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Writes a file that only the server can read, and returns its path.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, text).expect("a writable folder");
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).expect("it is ours");
        hand_over(&path);
        path
    }

    /// Starts the server with these `name=value` settings, and waits until it takes connections.
    /// Only a power cut would need `fsync`, so it is off unless they turn it on.
    pub async fn start(&mut self, settings: &[&str]) {
        let log = self.folder.path().join("log");
        let mut server = self.command("postgres");
        server.args(["-D", "data", "--fsync=off", "-h", "", "-k"]).arg(self.folder.path());
        server.args(settings.iter().map(|setting| format!("--{setting}")));
        server.stdout(Stdio::null()).stderr(File::create(&log).expect("a writable folder"));
        let server = self.server.insert(server.spawn().expect("postgres starts"));
        let started = Instant::now();
        loop {
            let said = fs::read_to_string(&log).unwrap_or_default();
            if said.contains("ready to accept connections") {
                return;
            }
            let is_running = matches!(server.try_wait(), Ok(None));
            assert!(is_running && started.elapsed() < PATIENCE, "postgres did not start: {said}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Ends the server with no checkpoint, so that its next start is a crash recovery.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = kill_process(Pid::from_child(&server), Signal::QUIT);
            let _ = server.wait();
        }
    }

    /// The URL of the database `name`. There is one named `postgres`.
    pub fn url(&self, name: &str) -> String {
        let socket = self.folder.path().display();
        format!("postgres://larkrein:{}@/{name}?host={socket}", Self::PASSWORD)
    }

    /// What `psql` prints for `sql` in the database `name`.
    pub async fn query(&self, name: &str, sql: &str) -> String {
        let mut psql = self.command("psql");
        psql.args(["-XAt", "-d", name, "-c", sql]);
        output(psql).await.expect("the query succeeds")
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
