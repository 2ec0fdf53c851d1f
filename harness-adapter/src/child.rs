//! Starts an agent's process without our secrets, and ends it together with what it started.

use std::ffi::OsStr;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

const OUR_SECRETS: [&str; 2] = ["FEISHU_APP_ID", "FEISHU_APP_SECRET"];

/// Waits until its input closes, which the kernel sees to however we end, then ends its group.
const TETHER: &str = "trap '' TERM; read -r _; kill -s TERM 0; sleep 3; kill -s KILL 0";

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
/// and SIGKILL three seconds later.
#[derive(Debug)]
pub(crate) struct Group {
    leader: Child,
    id: Pid,
    /// As a member it also keeps the group's id from being given to a stranger.
    tether: Child,
}

impl Group {
    /// Takes charge of a child just spawned from [`command`]. Take its pipes first.
    pub(crate) fn new(mut leader: Child) -> io::Result<Self> {
        let id = leader
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
            .ok_or_else(|| io::Error::other("the process has already ended"))?;
        let tether = Command::new("/bin/sh")
            .args(["-c", TETHER])
            .env_clear()
            .process_group(id.as_raw_pid())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .inspect_err(|_| drop(leader.start_kill()))?;
        Ok(Self { leader, id, tether })
    }

    /// Waits until the process that leads the group has ended. Safe to cancel and to repeat.
    pub(crate) async fn exited(&mut self) {
        // An error means that there is no such child, which is as good as an exit.
        let _ = self.leader.wait().await;
    }

    /// Sends SIGTERM, gives the leader `grace` to end, and then kills all that is left.
    pub(crate) async fn end(mut self, grace: Duration) {
        // Signalling fails only when the group is already empty.
        let _ = kill_process_group(self.id, Signal::TERM);
        let _ = tokio::time::timeout(grace, self.exited()).await;
        let _ = kill_process_group(self.id, Signal::KILL);
        self.exited().await;
        let _ = self.tether.wait().await;
    }
}
