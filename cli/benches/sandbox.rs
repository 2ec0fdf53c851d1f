//! What a sandboxed `true` costs through the real binary's REST door, with every default limit and
//! the audit trail on, against bare bubblewrap with the same isolation flags.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, or fails")]

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use larkrein_core::guard::sandbox::bubblewrap_arguments;
use rustix::process::{Pid, Signal, geteuid, kill_process};

const WARM_UP: usize = 10;
const ROUNDS: usize = 200;
const GOAL: f64 = 3.0;
/// So that neither side pays for the kernel's tidying up after the other.
const PAUSE: Duration = Duration::from_millis(20);
const MANIFEST: &str =
    "tools: [{ name: t, side_effect: readonly, allowed_agents: [bench], run: ['true'] }]";

fn timed(work: impl FnOnce()) -> f64 {
    std::thread::sleep(PAUSE);
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

/// Prints the quartiles, and gives the median.
fn report(name: &str, mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quarter| times[times.len() * quarter / 4]);
    println!("| {name} | {median:.1} ms | {low:.1} to {high:.1} ms |");
    median
}

fn main() {
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let config = "state_dir = 'state'\n[gateway]\nlisten = '127.0.0.1:0'\n";
    fs::write(home.path().join("larkrein.toml"), config).unwrap();
    fs::write(home.path().join("tools.yaml"), MANIFEST).unwrap();
    let larkrein = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_larkrein"));
        command.args(["--config", "larkrein.toml"]).current_dir(&home);
        command
    };
    let key = larkrein().args(["key", "new", "bench"]).output().unwrap().stdout;
    let request = format!(
        "POST /tools/t HTTP/1.1\r\nHost: bench\r\nX-Api-Key: {}\r\nConnection: close\r\n\r\n",
        String::from_utf8(key).unwrap().trim()
    );
    let mut daemon = larkrein().arg("run").stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(daemon.stderr.take().unwrap()).lines().map(Result::unwrap);
    let address = log.find_map(|line| Some(line.split_once("listens on http://")?.1.to_owned()));
    let address = address.unwrap();

    let mut bare = Command::new("bwrap");
    bare.args(bubblewrap_arguments(&[], geteuid().is_root())).arg("true");
    let round = |_| {
        let mut reply = String::new();
        let guarded = timed(|| {
            let mut stream = TcpStream::connect(&address).unwrap();
            stream.write_all(request.as_bytes()).unwrap();
            stream.read_to_string(&mut reply).unwrap();
        });
        if !reply.starts_with("HTTP/1.1 200") || !reply.contains(r#""exit_code":0"#) {
            return Err(reply);
        }
        Ok((timed(|| assert!(bare.status().unwrap().success())), guarded))
    };
    let rounds: Result<(Vec<_>, Vec<_>), _> =
        (0..WARM_UP + ROUNDS).map(round).skip(WARM_UP).collect();
    kill_process(Pid::from_child(&daemon), Signal::TERM).unwrap();
    daemon.wait().unwrap();

    let (bare, guarded) = rounds.unwrap();
    println!("| `true`, {ROUNDS} alternating rounds | Median | Middle half |\n|---|---|---|");
    let bare = report("Bare bubblewrap", bare);
    let ratio = report("Through the guard", guarded) / bare;
    println!("\nThe ratio is {ratio:.2}; the goal is at most {GOAL}.");
}
