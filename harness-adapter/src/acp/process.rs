//! The agent's process, and the task that moves lines to and from it until it is gone.

use std::io;
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use larkrein_core::confine::agent_homes;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep_until, timeout};

use super::hub::Hub;
use super::rpc::Connection;
use super::state::State;
use super::{AcpSettings, opencode};
use crate::child::{self, Group};
use crate::confine::confined;

/// A longer update is skipped. Any other longer line ends the process, which awaits our answer.
const MAX_LINE_BYTES: u64 = 16 << 20;
/// With more events than this waiting for the core, the agent's output is left unread.
const MAX_UNREPORTED: usize = 64;
const EXIT_GRACE: Duration = Duration::from_secs(2);

/// Dropping it ends the process.
pub(super) struct Process(JoinSet<()>);

impl Process {
    /// Starts the agent and gives `hub` a connection to it.
    pub(super) fn spawn(settings: &AcpSettings, hub: &Arc<Hub>) -> io::Result<Self> {
        let inherited = |name: &str| {
            let hidden = settings.hidden_env.iter().any(|hidden| hidden == name);
            settings.env.get(name).cloned().or(std::env::var(name).ok().filter(|_| !hidden))
        };
        let path = |name: &str| inherited(name).filter(|it| !it.is_empty()).map(Into::into);
        let homes = agent_homes(&settings.command, path);
        let argv = confined(settings.confinement.as_ref(), &homes, &settings.command, path)?;
        let mut child = child::command(&argv, &settings.hidden_env)?
            .envs(&settings.env)
            .envs(opencode::asking_env(settings.gate.is_some(), inherited)?)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // Agents write prompts and keys there.
            .stderr(Stdio::null())
            .spawn()?;
        let stdout = child.stdout.take().expect("stdout is piped");
        let mut group = Group::new(child)?;
        let stdin = group.input.take().expect("stdin is piped");
        let (connection, lines) = Connection::new();
        hub.with(|state| state.connection = Some(connection));

        let (hub, cancel_timeout) = (hub.clone(), settings.cancel_timeout);
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut reading = pin!(read(&hub, stdout));
            tokio::select! {
                () = write(stdin, lines) => {}
                _ = &mut reading => {}
                () = given_up(&hub, cancel_timeout) => {}
                // Its last lines may hold a turn's result, but a tool may hold the pipe open.
                () = group.exited() => drop(timeout(EXIT_GRACE, reading).await),
            }
            hub.with(State::disconnect);
            group.end(EXIT_GRACE).await;
            tracing::info!("the ACP agent's process ended");
        });
        Ok(Self(task))
    }

    /// Waits until the process and its group are gone, which follows from a disconnect.
    pub(super) async fn ended(mut self) {
        self.0.join_next().await;
    }
}

/// Returns only after a disconnect. Whether the agent is gone, its output tells.
async fn write(mut stdin: ChildStdin, mut lines: mpsc::Receiver<String>) {
    while let Some(line) = lines.recv().await {
        let _ = stdin.write_all(line.as_bytes()).await;
    }
}

async fn read(hub: &Hub, stdout: ChildStdout) -> io::Result<()> {
    let mut stdout = BufReader::new(stdout);
    let mut skipping = false;
    loop {
        hub.until(|state| (state.outbox.len() < MAX_UNREPORTED).then_some(())).await;
        let mut line = Vec::new();
        let length = (&mut stdout).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await?;
        let cut = length as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n");
        if length == 0 {
            return Ok(());
        } else if cut && !skipping {
            tracing::warn!(limit_bytes = MAX_LINE_BYTES, "the ACP agent wrote too long a line");
            line.truncate(128);
            if !String::from_utf8_lossy(&line).contains("\"session/update\"") {
                return Ok(());
            }
        } else if !skipping {
            hub.with(|state| state.receive(&line, SystemTime::now().into()));
        }
        skipping = cut;
        // Lets our answers out between the lines of a burst.
        tokio::task::yield_now().await;
    }
}

/// Returns once the connection is gone, or all that the agent does is ignore a cancel.
async fn given_up(hub: &Hub, cancel_timeout: Duration) {
    let gone = hub.until(|state| {
        state.connection.as_ref().is_none_or(|connection| connection.broken).then_some(())
    });
    let deaf = async {
        loop {
            let since = hub.until(|state| state.only_stopping_since()).await;
            sleep_until(since + cancel_timeout).await;
            if hub.with(|state| state.only_stopping_since()) == Some(since) {
                tracing::warn!("the ACP agent ignored a cancel; ending its process");
                return hub.with(State::disconnect);
            }
        }
    };
    tokio::select! {
        () = gone => {}
        () = deaf => {}
    }
}
