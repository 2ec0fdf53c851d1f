//! A sandbox's process, whichever backend made it: waiting for it, feeding it, and ending it.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use larkrein_core::guard::sandbox::{Ending, Printed, Ran};
use rustix::fs::{Mode, fchmod};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::{Instant, sleep_until, timeout};

use super::STOP_WITHIN;
use super::cgroup::Group;

const ANSWER_WITHIN: Duration = Duration::from_secs(30);
const COMPLAINT_LIMIT_BYTES: u64 = 1000;
/// How the names begin of the variables that the programs around a sandbox inherit.
const INHERITED: [&str; 11] = [
    "PATH",
    "HOME",
    "TMPDIR",
    "XDG_",
    "DBUS_SESSION_BUS_ADDRESS",
    "DOCKER_",
    "CONTAINER",
    "PYENV_",
    "ASDF_",
    "MISE_",
    "VOLTA_",
];

/// `program` with none of our secrets, and out of reach of the terminal's signals.
pub(super) fn command(program: impl AsRef<OsStr>) -> Command {
    let is_inherited = |name: &OsStr| {
        INHERITED.iter().any(|it| name.as_encoded_bytes().starts_with(it.as_bytes()))
    };
    let mut command = Command::new(program);
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| is_inherited(name)));
    command.current_dir("/").process_group(0);
    command
}

fn complaint(bytes: &[u8]) -> io::Error {
    let start = &bytes[..bytes.len().min(COMPLAINT_LIMIT_BYTES as usize)];
    io::Error::other(String::from_utf8_lossy(start).trim().to_owned())
}

/// What a short program prints, or else its complaint.
pub(super) async fn ask(command: &mut Command) -> io::Result<String> {
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = timeout(ANSWER_WITHIN, output).await??;
    let printed = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    if output.status.success() { Ok(printed) } else { Err(complaint(&output.stderr)) }
}

/// A shell that cleans up once its input closes, which the kernel sees to however we end.
pub(super) struct Tether(Child);

impl Tether {
    /// In `cleanup`, `$ended` is set if the sandbox ended well by itself.
    pub(super) fn spawn(cleanup: &str, arguments: [&OsStr; 2]) -> io::Result<Self> {
        let script = format!("trap '' HUP INT TERM; read -r ended; {cleanup}");
        let mut shell = command("/bin/sh");
        shell.args(["-c", &script, "tether"]).args(arguments);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    async fn release(&mut self, ended_well: bool) {
        if let Some(input) = self.0.stdin.as_mut().filter(|_| ended_well) {
            let _ = input.write_all(b"well\n").await;
        }
        // Waiting closes its input. If it takes longer, it still finishes.
        let _ = timeout(STOP_WITHIN / 2, self.0.wait()).await;
    }
}

/// A sandbox that waits for its command. Dropping it ends all that is in it.
pub(super) struct Cell {
    child: Child,
    stdin: ChildStdin,
    stdout: ChildStdout,
    stderr: ChildStderr,
    pub(super) tether: Option<Tether>,
    pub(super) group: Option<Group>,
    /// Where its connections arrive, if it has a network.
    pub(super) proxy: Option<TcpListener>,
}

async fn collect(
    mut pipe: impl AsyncRead + Unpin,
    printed: &mut Printed,
    kept_bytes: usize,
) -> Result<(), Ending> {
    let mut chunk = vec![0; 32 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        if !printed.push(&chunk[..length], kept_bytes) {
            return Err(Ending::Flooded);
        }
    }
    Ok(())
}

impl Cell {
    /// Linux ties bubblewrap's life to the thread that starts it, so this is never called on a
    /// thread of the blocking pool.
    pub(super) fn spawn(command: &mut Command) -> io::Result<Self> {
        // Bubblewrap would pass on whatever was left open by the program that started ours.
        close_fds::set_fds_cloexec_threadsafe(3, &[]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.expect("all are piped");
        // Another user can otherwise not open them by name, as `>/dev/stderr` does.
        let mode = Mode::from_raw_mode(0o666);
        let _ = [fchmod(&stdin, mode), fchmod(&stdout, mode), fchmod(&stderr, mode)];
        Ok(Self { child, stdin, stdout, stderr, tether: None, group: None, proxy: None })
    }

    pub(super) fn id(&self) -> Option<u32> {
        self.child.id()
    }

    pub(super) fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Waits until it stands. The error is what the backend said.
    pub(super) async fn ready(&mut self) -> io::Result<()> {
        if self.stdout.read_u8().await.is_ok() {
            return Ok(());
        }
        let mut said = Vec::new();
        (&mut self.stderr).take(COMPLAINT_LIMIT_BYTES).read_to_end(&mut said).await?;
        Err(complaint(&said))
    }

    /// Ends it unused, and waits for that.
    pub(super) async fn dismiss(self) {
        self.run(Vec::new(), 0, Instant::now() + STOP_WITHIN).await;
    }

    pub(super) async fn run(self, input: Vec<u8>, kept_bytes: usize, deadline: Instant) -> Ran {
        let Self { mut child, mut stdin, stdout, stderr, mut tether, group, .. } = self;
        let (mut out, mut errors) = (Printed::default(), Printed::default());
        let feed = async move {
            // A command need not read its input.
            let _ = stdin.write_all(&input).await;
            drop(stdin);
            std::future::pending().await
        };
        let exit = async {
            let status = child.wait().await.ok();
            let code = status.and_then(|it| it.code().or(it.signal().map(|signal| 128 + signal)));
            if let Some(tether) = &mut tether {
                tether.release(code == Some(0)).await;
            }
            Ok(Ending::Exited(code.unwrap_or(255)))
        };
        let whole = async {
            let (out, errors) =
                (collect(stdout, &mut out, kept_bytes), collect(stderr, &mut errors, kept_bytes));
            tokio::try_join!(exit, out, errors)
                .map_or_else(|flooded| flooded, |(ending, ..)| ending)
        };
        let ending = tokio::select! {
            biased;
            ending = whole => ending,
            never = feed => never,
            () = sleep_until(deadline) => Ending::TimedOut,
        };
        let _ = child.kill().await;
        if let Some(tether) = &mut tether {
            tether.release(false).await;
        }
        let ending = match ending {
            Ending::Exited(1..) if group.is_some_and(|it| it.ran_out_of_memory()) => {
                Ending::OutOfMemory
            }
            ending => ending,
        };
        Ran { ending, stdout: out, stderr: errors }
    }
}
