//! Starts an agent's process without our secrets, and ends it together with what it started.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::fs::{Access, access};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::timeout;

const OUR_SECRETS: [&str; 2] = ["FEISHU_APP_ID", "FEISHU_APP_SECRET"];

const TETHER: &str = include_str!("tether.sh");

/// Where `program` would be run from: itself if it is a path, else the first of `folders` in which
/// it can be executed.
pub fn find_program(program: &str, folders: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.is_file() && access(path, Access::EXEC_OK).is_ok();
    if program.contains('/') {
        return std::path::absolute(program).ok().filter(runs);
    }
    folders.into_iter().map(|folder| folder.join(program)).find(runs)
}

/// `argv` as a command that leads a process group of its own, with no input, and with neither our
/// secrets nor the variables named in `hidden_env` in its environment.
pub(crate) fn command(argv: &[impl AsRef<OsStr>], hidden_env: &[String]) -> io::Result<Command> {
    let (program, arguments) = argv
        .split_first()
        .ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "the command is empty"))?;
    let mut command = Command::new(program);
    command.args(arguments).process_group(0).stdin(Stdio::null());
    for name in OUR_SECRETS.into_iter().chain(hidden_env.iter().map(String::as_str)) {
        command.env_remove(name);
    }
    Ok(command)
}

/// A process group that does not outlive this value, even if we are killed: it then gets SIGTERM,
/// and SIGKILL three seconds later. So do the groups that its members have started.
#[derive(Debug)]
pub(crate) struct Group {
    /// The leader's input, if it is piped. The leader sees it close only when the group is ended.
    pub(crate) input: Option<ChildStdin>,
    leader: Child,
    id: Pid,
    /// As a member it also keeps the group's id from being given to a stranger.
    tether: Child,
}

impl Group {
    /// Takes charge of a child just spawned from [`command`]. Take its output pipes first.
    pub(crate) fn new(mut leader: Child) -> io::Result<Self> {
        let id = leader
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
            .ok_or_else(|| io::Error::other("the process has already ended"))?;
        let input = leader.stdin.take();
        let held_open = match &input {
            Some(input) => input.as_fd().try_clone_to_owned()?.into(),
            None => Stdio::null(),
        };
        let tether = Command::new("/bin/sh")
            .args(["-c", TETHER, "tether", &id.as_raw_pid().to_string()])
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .process_group(id.as_raw_pid())
            .stdin(Stdio::piped())
            .stdout(held_open)
            .stderr(Stdio::null())
            .spawn()
            .inspect_err(|_| drop(leader.start_kill()))?;
        Ok(Self { input, leader, id, tether })
    }

    /// Waits until the process that leads the group has ended. Safe to cancel and to repeat.
    pub(crate) async fn exited(&mut self) {
        // An error means that there is no such child, which is as good as an exit.
        let _ = self.leader.wait().await;
    }

    /// Sends SIGTERM, gives the leader `grace` to end, and then kills all that is left.
    pub(crate) async fn end(mut self, grace: Duration) {
        // These fail only if the tether or the whole group is gone already.
        if let Some(tether) = &mut self.tether.stdin {
            let _ = tether.write_all(b"\n").await;
        }
        let _ = timeout(grace, self.exited()).await;
        // Waiting closes the tether's input, at which it kills.
        let _ = timeout(grace, self.tether.wait()).await;
        let _ = kill_process_group(self.id, Signal::KILL);
        self.exited().await;
    }
}
