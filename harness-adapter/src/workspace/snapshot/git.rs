//! Runs git with a deadline, and without our environment.

use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};

use larkrein_core::ports::SnapshotError;
use rustix::process::{Pid, Signal, kill_process_group};

use super::fail;

const TIME_LIMIT: Duration = Duration::from_secs(30);
pub(super) const OUTPUT_LIMIT_BYTES: usize = 64 << 20;

pub(super) struct Git {
    pub(super) command: Command,
    deadline: Instant,
}

impl Git {
    fn new(folder: &Path, deadline: Instant, inherited: &[&str], arguments: &str) -> Self {
        let mut command = Command::new("git");
        command.current_dir(folder).args(arguments.split_whitespace()).env_clear();
        command.envs(inherited.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        Self { command, deadline }
    }

    /// In a repository of ours, where no one's configuration or attributes apply.
    pub(super) fn ours(repository: &Path, arguments: &str) -> Self {
        let arguments = format!("--bare {arguments}");
        let mut git = Self::new(repository, Instant::now() + TIME_LIMIT, &["PATH"], &arguments);
        git.command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1")]);
        // Else glibc hands zlib's buffers back after each file, which is most of an import's time.
        git.command.env("MALLOC_TRIM_THRESHOLD_", "4194304");
        git
    }

    /// In a user's folder and with their configuration, for a command that only reads. The
    /// programs that a configuration could still name, a monitor or a fetch, are switched off.
    pub(super) fn theirs(folder: &Path, deadline: Instant, arguments: &str) -> Self {
        let inherited = [
            "PATH",
            "HOME",
            "XDG_CONFIG_HOME",
            "GIT_CONFIG_GLOBAL",
            "GIT_CONFIG_SYSTEM",
            "GIT_CONFIG_NOSYSTEM",
        ];
        let arguments = format!("-c core.fsmonitor= -c core.precomposeUnicode=false {arguments}");
        let mut git = Self::new(folder, deadline, &inherited, &arguments);
        git.command.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")]);
        git
    }

    /// All that it prints, or `None` if it fails.
    pub(super) fn try_output(self, limit_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        self.try_run(|_| Ok(()), |output| read_all(output, limit_bytes))
    }

    pub(super) fn output(self, limit_bytes: usize) -> io::Result<Vec<u8>> {
        self.run(|_| Ok(()), |output| read_all(output, limit_bytes))
    }

    /// Runs `feed` on its input and `read` on its output, at the same time.
    pub(super) fn run<T: Send>(
        self,
        feed: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
        read: impl FnOnce(&mut dyn BufRead) -> io::Result<T> + Send,
    ) -> io::Result<T> {
        self.try_run(feed, read)?.ok_or_else(|| io::Error::other("git failed"))
    }

    fn try_run<T: Send>(
        mut self,
        feed: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
        read: impl FnOnce(&mut dyn BufRead) -> io::Result<T> + Send,
    ) -> io::Result<Option<T>> {
        let mut child = self.command.spawn().or_else(|error| {
            let folder_exists = self.command.get_current_dir().is_some_and(Path::exists);
            let is_missing = error.kind() == ErrorKind::NotFound && folder_exists;
            if is_missing { fail(SnapshotError::NoGit) } else { Err(error) }
        })?;
        let mut input = BufWriter::new(child.stdin.take().expect("piped"));
        let mut output = BufReader::new(child.stdout.take().expect("piped"));
        let (done, outcome) = mpsc::channel();
        thread::scope(|scope| {
            let feeder = scope.spawn(move || feed(&mut input).and_then(|()| input.flush()));
            scope.spawn(move || drop(done.send(read(&mut output))));
            let outcome = outcome
                .recv_timeout(self.deadline.saturating_duration_since(Instant::now()))
                .unwrap_or_else(|_| fail(SnapshotError::TooLarge));
            if outcome.is_err() {
                let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            }
            let status = child.wait()?;
            let outcome = outcome?;
            feeder.join().unwrap_or_else(|_| fail(SnapshotError::Failed))?;
            Ok(status.success().then_some(outcome))
        })
    }
}

pub(super) fn read_all(output: &mut dyn BufRead, limit_bytes: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    output.take((limit_bytes as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() > limit_bytes { fail(SnapshotError::TooLarge) } else { Ok(bytes) }
}

/// The fields of output that was asked for with `-z`.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}
