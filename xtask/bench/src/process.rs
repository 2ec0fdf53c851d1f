//! A server under measurement.

use std::fs;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::home::PATIENCE;

/// Dropping it kills its process group.
pub(crate) struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn field(text: &str, name: &str) -> f64 {
    let line = text.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    line.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap()
}

impl Process {
    pub(crate) fn start(command: &mut Command) -> Self {
        Self(
            command.process_group(0).spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")),
        )
    }

    /// Starts it, and waits until it listens.
    pub(crate) async fn serving(command: &mut Command, port: u16) -> Self {
        let (mut process, started) = (Self::start(command), Instant::now());
        while tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_err() {
            assert!(process.0.try_wait().unwrap().is_none(), "{command:?} ended");
            assert!(started.elapsed() < PATIENCE, "{command:?} does not listen");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        process
    }

    pub(crate) fn id(&self) -> u32 {
        self.0.id()
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.id())).unwrap()
    }

    pub(crate) fn rss_mib(&self) -> f64 {
        field(&self.read("status"), "VmRSS") / 1024.0
    }

    /// The part of that which is not pages of programs' files.
    pub(crate) fn heap_mib(&self) -> f64 {
        field(&self.read("status"), "RssAnon") / 1024.0
    }

    /// Since this was last asked.
    pub(crate) fn peak_mib(&self) -> f64 {
        let peak = field(&self.read("status"), "VmHWM") / 1024.0;
        fs::write(format!("/proc/{}/clear_refs", self.id()), "5").unwrap();
        peak
    }

    /// Of its threads and of the children that have ended, such as git, in steps of 10 ms. An agent
    /// or a tool server that still runs is not counted.
    pub(crate) fn cpu_ms(&self) -> f64 {
        let stat = self.read("stat");
        let ticks = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(4);
        ticks.map(|ticks| ticks.parse::<f64>().unwrap() * 10.0).sum()
    }

    /// To files and sockets.
    pub(crate) fn written_kib(&self) -> f64 {
        field(&self.read("io"), "wchar") / 1024.0
    }

    /// How often the threads that it has now were woken.
    pub(crate) fn wakeups(&self) -> f64 {
        let threads = fs::read_dir(format!("/proc/{}/task", self.id())).unwrap();
        let statuses =
            threads.filter_map(|it| fs::read_to_string(it.ok()?.path().join("status")).ok());
        statuses.map(|status| field(&status, "voluntary_ctxt_switches")).sum()
    }
}
