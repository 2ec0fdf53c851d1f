//! Starts dsh, but never a second one on a home: two would corrupt its logs.
//!
//! The dsh that we start holds a lock in its home for as long as it lives, as its standard input.
//! That stops every copy of larkrein, this one after a crash included, even while dsh does not
//! listen yet. It writes to a file there, so it needs nothing of us and any of us can log in.

use std::ffi::OsString;
use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::FutureExt;
use larkrein_core::confine::Confinement;
use reqwest::Url;
use secrecy::SecretString;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use tokio::io::AsyncReadExt;
use tokio::process::Child;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::DshSettings;
use super::api::{self, Address};
use crate::child::{self, Group};
use crate::confine::confined;

const LOCK_FILE: &str = "larkrein.lock";
const OUTPUT_FILE: &str = "larkrein.out";
const OUTPUT_HEAD_BYTES: u64 = 64 << 10;
const START_DEADLINE: Duration = Duration::from_secs(90);
const STOP_GRACE: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub(super) enum LaunchError {
    #[error(
        "a dsh that larkrein started on this home does not answer at this url; \
         wait, or give every configuration the same url"
    )]
    Locked,
    #[error(
        "dsh (process {0}) already runs on this home but not at this url; \
         set `url` to the address that it printed, or stop it"
    )]
    Rival(u32),
    #[error(
        "the dsh at this url was not started with the present `confine` and paths, so it is not \
         used; stop it, and larkrein starts another"
    )]
    Unconfined,
    #[error("dsh ended while starting; its output is in {OUTPUT_FILE} in its home")]
    Exited,
    #[error("cannot start dsh ({0}); check `command`, and that DSH_HOME is writable")]
    Io(#[from] io::Error),
}

pub(super) struct Launcher {
    argv: Vec<String>,
    env: Vec<(String, String)>,
    hidden_env: Vec<String>,
    confinement: Option<Confinement>,
    stop_with_us: bool,
    home: PathBuf,
    port: u16,
    state: Mutex<State>,
}

enum State {
    Idle,
    Started { process: Process, starting_until: Instant },
    ShutDown,
}

enum Process {
    Detached(Child),
    Tethered(Box<Group>),
}

impl Process {
    fn has_exited(&mut self) -> bool {
        match self {
            Self::Detached(child) => !matches!(child.try_wait(), Ok(None)),
            Self::Tethered(group) => group.exited().now_or_never().is_some(),
        }
    }
}

impl Launcher {
    pub(super) fn new(mut argv: Vec<String>, url: &Url, settings: DshSettings) -> Self {
        if !argv.iter().any(|argument| argument.starts_with("--profile")) {
            argv.extend(["--profile", "web"].map(Into::into));
        }
        if let Some(patch) = &settings.gate_patch {
            argv.extend(["--patch".into(), patch.to_string_lossy().into()]);
        }
        let port = api::port(url);
        // dsh takes addresses only.
        let host = api::host(url).replace("localhost", "127.0.0.1");
        argv.extend(["--no-open", "--host", &host, "--port", &port.to_string()].map(Into::into));
        let DshSettings { env, hidden_env, confinement, stop_with_us, .. } = settings;
        let home = home(|name| variable(&env, name));
        let home = std::path::absolute(&home).unwrap_or(home);
        let state = Mutex::new(State::Idle);
        Self { argv, env, hidden_env, confinement, stop_with_us, home, port, state }
    }

    /// Any other program might take the flag for something else, and a confined one is not trusted.
    pub(super) async fn version(&self) -> Option<String> {
        let is_dsh = |it: &&String| Path::new(it).ends_with("dsh") && self.confinement.is_none();
        let argv = [self.argv.first().filter(is_dsh)?.as_str(), "--version"];
        let mut command = child::command(&argv, &self.hidden_env).ok()?;
        let asked = command.envs(self.env.iter().cloned()).kill_on_drop(true).output();
        let output = tokio::time::timeout(api::DEADLINE, asked).await.ok()?.ok()?;
        let printed = String::from_utf8_lossy(&output.stdout);
        printed.lines().next().filter(|_| output.status.success()).map(|it| it.trim().to_owned())
    }

    /// What the lock says of the dsh that holds it.
    fn terms(&self) -> String {
        self.confinement.as_ref().map(|it| format!("{} {it:?}\n", self.port)).unwrap_or_default()
    }

    /// A dsh outlives us, so the one that answers may be from before its confinement changed.
    pub(super) fn check_confined(&self) -> Result<(), LaunchError> {
        let is_ours = || {
            let lock = File::open(self.home.join(LOCK_FILE)).ok()?;
            let is_held = matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock));
            (is_held && io::read_to_string(lock).ok()? == self.terms()).then_some(())
        };
        self.confinement.as_ref().map_or(Some(()), |_| is_ours()).ok_or(LaunchError::Unconfined)
    }

    /// Starts dsh unless one is there. Call it only when nothing listens at the address.
    pub(super) async fn start(&self) -> Result<(), LaunchError> {
        let mut state = self.state.lock().await;
        match &mut *state {
            State::Idle => {}
            State::ShutDown => return Ok(()),
            State::Started { process, starting_until } => {
                if !process.has_exited() {
                    return Ok(());
                }
                let never_answered = Instant::now() < *starting_until;
                *state = State::Idle;
                if never_answered {
                    return Err(LaunchError::Exited);
                }
            }
        }
        let home = self.home.clone();
        let claim = tokio::task::spawn_blocking(move || claim(&home));
        let (mut lock, output) = claim.await.map_err(io::Error::other)??;
        lock.set_len(0)?;
        lock.write_all(self.terms().as_bytes())?;
        let path = |name: &str| variable(&self.env, name).map(Into::into);
        let homes = std::slice::from_ref(&self.home);
        let argv = confined(self.confinement.as_ref(), homes, &self.argv, path)?;
        let child = child::command(&argv, &self.hidden_env)?
            .envs(self.env.iter().cloned())
            .env("DSH_HOME", &self.home)
            // dsh reads a `.env` in its folder, and ours may hold our secrets.
            .current_dir(&self.home)
            .stdin(lock)
            .stdout(output.try_clone()?)
            .stderr(output)
            .spawn()?;
        tracing::info!(process = child.id(), "started dsh");
        let process = match self.stop_with_us {
            true => Process::Tethered(Box::new(Group::new(child)?)),
            false => Process::Detached(child),
        };
        *state = State::Started { process, starting_until: Instant::now() + START_DEADLINE };
        Ok(())
    }

    /// Whether a dsh of ours has been started and may just not be ready yet.
    pub(super) async fn is_starting(&self) -> bool {
        matches!(*self.state.lock().await,
            State::Started { starting_until, .. } if Instant::now() < starting_until)
    }

    pub(super) async fn note_answer(&self) {
        if let State::Started { starting_until, .. } = &mut *self.state.lock().await {
            *starting_until = Instant::now();
        }
    }

    /// The token of the dsh that larkrein last started on this home, if that was on our port.
    pub(super) async fn printed_token(&self) -> Option<SecretString> {
        let file = tokio::fs::File::open(self.home.join(OUTPUT_FILE)).await.ok()?;
        let mut head = Vec::new();
        file.take(OUTPUT_HEAD_BYTES).read_to_end(&mut head).await.ok()?;
        String::from_utf8_lossy(&head)
            .split_whitespace()
            .filter_map(Address::parse)
            .filter(|address| api::port(&address.base) == self.port)
            .find_map(|address| address.token)
    }

    pub(super) async fn shutdown(&self) {
        let state = std::mem::replace(&mut *self.state.lock().await, State::ShutDown);
        if let State::Started { process: Process::Tethered(group), .. } = state {
            group.end(STOP_GRACE).await;
        }
    }
}

fn variable(added: &[(String, String)], name: &str) -> Option<OsString> {
    let set = added.iter().rfind(|(key, _)| key == name);
    set.map(|(_, value)| value.into()).or_else(|| std::env::var_os(name))
}

/// The home of a dsh with this environment.
fn home(variable: impl Fn(&str) -> Option<OsString>) -> PathBuf {
    let user = PathBuf::from(variable("HOME").unwrap_or_default());
    let home = variable("DSH_HOME").filter(|home| !home.is_empty());
    let home = PathBuf::from(home.unwrap_or_else(|| "~/.dsh".into()));
    home.strip_prefix("~").map(|rest| user.join(rest)).unwrap_or(home)
}

/// Locks `home`, and returns the lock and an empty file for dsh's output.
fn claim(home: &Path) -> Result<(File, File), LaunchError> {
    DirBuilder::new().recursive(true).mode(0o700).create(home)?;
    let open = |name| {
        OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(home.join(name))
    };
    let lock = open(LOCK_FILE)?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => LaunchError::Locked,
        TryLockError::Error(error) => error.into(),
    })?;
    if let Some(process) = rival(&home.canonicalize()?)? {
        return Err(LaunchError::Rival(process));
    }
    let output = open(OUTPUT_FILE)?;
    output.set_len(0)?;
    Ok((lock, output))
}

/// A dsh that its user started on `our_home`. It leaves no mark there; only its process shows.
fn rival(our_home: &Path) -> io::Result<Option<u32>> {
    let mut system = System::new().map_err(io::Error::other)?;
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        true,
        nothing.with_cmd(UpdateKind::Always),
    );
    let servers = system.processes().iter().filter(|(_, process)| serves_dsh(process.cmd()));
    let servers: Vec<_> = servers.map(|(id, _)| *id).collect();
    let details = nothing.with_environ(UpdateKind::Always).with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&servers), true, details);
    Ok(servers.into_iter().filter_map(|id| system.process(id)).find_map(|process| {
        let home = home(|name| {
            let mut entries = process.environ().iter().filter_map(|entry| entry.to_str());
            entries.find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')).map(Into::into)
        });
        let home = process.cwd().unwrap_or(Path::new("/")).join(home).canonicalize().ok()?;
        (home == our_home).then(|| process.pid().as_u32())
    }))
}

/// The program is the first argument, or the second after an interpreter.
fn serves_dsh(argv: &[OsString]) -> bool {
    let is_dsh = |program: &OsString| {
        let path = Path::new(program);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name == "dsh"
            || name.starts_with("deepseek-harness")
            || path.ancestors().any(|folder| folder.ends_with("@deepseek-ai/dsh"))
    };
    argv.iter().take(2).any(is_dsh)
        && argv.iter().any(|word| word == "web" || word == "--profile=web")
}
