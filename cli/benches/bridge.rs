//! What the bridge costs: the release binary between the stand-in and the scripted agent, with
//! every default on. It checks each reply and prints a table. Linux only, since it reads `/proc`.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, or fails")]

mod usage;

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use larkrein_sim::feishu::{Feishu, Message, Options, Say, USER};

const CHATS: usize = 20;
const TASKS_A_CHAT: usize = 50;
/// Past the last card updates and erasures.
const SETTLE: Duration = Duration::from_secs(4);

struct Bench {
    feishu: Feishu,
    daemon: Child,
    workspace: PathBuf,
    _home: tempfile::TempDir,
}

impl Drop for Bench {
    fn drop(&mut self) {
        let _ = self.daemon.kill().and_then(|()| self.daemon.wait());
    }
}

fn user(index: usize) -> String {
    format!("ou_bench{index}")
}

impl Bench {
    async fn start() -> (Self, Duration) {
        let feishu = Feishu::with(Options { rate_limits: false, ..Options::default() }).unwrap();
        let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (workspace, binary) = (home.path().join("app"), env!("CARGO_BIN_EXE_larkrein"));
        fs::create_dir_all(workspace.join(".git")).unwrap();
        let users: Vec<_> = (0..CHATS).map(user).chain([USER.to_owned()]).collect();
        let config = format!(
            "state_dir = 'state'\nlanguage = 'en'\n[feishu]\nbase_url = {:?}\n\
             [access]\nallowed_open_ids = {users:?}\nallowed_workspaces = ['app']\n\
             default_workspace = 'app'\n\
             [agents.scripted]\nkind = 'acp'\ncommand = [{binary:?}, 'scripted-agent', {:?}]\n",
            feishu.base_url(),
            home.path().join("agent"),
        );
        fs::write(home.path().join("larkrein.toml"), config).unwrap();
        let started = Instant::now();
        let daemon = Command::new(binary)
            .args(["run", "--config", "larkrein.toml"])
            .current_dir(home.path())
            .envs([("FEISHU_APP_ID", feishu.app_id()), ("FEISHU_APP_SECRET", feishu.app_secret())])
            .env("TMPDIR", home.path())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        feishu.wait_connected().await;
        (Self { feishu, daemon, workspace, _home: home }, started.elapsed())
    }

    /// From the push of `message` to the reply that `fits`.
    async fn round_trip(&self, message: Say, fits: impl Fn(&Message) -> bool) -> Duration {
        let started = Instant::now();
        let id = self.feishu.say(message);
        let chat = self.feishu.message(&id).chat.clone();
        self.feishu.wait_after(&id, |reply| reply.chat == chat && fits(reply)).await;
        started.elapsed()
    }

    async fn short_tasks(&self, chat: usize) -> Vec<Duration> {
        let mut times = Vec::new();
        for task in 0..TASKS_A_CHAT {
            let (prompt, answer) =
                (format!("task {chat} {task}"), format!("echo: task {chat} {task}"));
            times.push(
                self.round_trip(Say::text(&prompt).by(&user(chat)), |reply| reply.text() == answer)
                    .await,
            );
        }
        times
    }

    async fn time(&self, what: &str, line: &str, fits: impl Fn(&Message) -> bool) {
        let mut times = Vec::new();
        for _ in 0..5 {
            times.push(self.round_trip(Say::text(line), &fits).await);
        }
        println!("| {what} | {} |", median(times));
    }

    /// Each task waits for the snapshot before it.
    async fn time_snapshots(&self, files: usize) {
        let repository = self.workspace.join(format!("repository{files}"));
        for file in 0..files {
            let folder = repository.join(format!("folder{}", file / 40));
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join(file.to_string()), format!("line {file}\n").repeat(100)).unwrap();
        }
        for arguments in [["init", "--quiet"], ["add", "--all"]] {
            assert!(
                Command::new("git")
                    .args(arguments)
                    .current_dir(&repository)
                    .status()
                    .unwrap()
                    .success()
            );
        }
        tokio::time::sleep(SETTLE).await;
        self.round_trip(Say::text(&format!("/new {}", repository.display())), |_| true).await;
        let task = || self.round_trip(Say::text("look"), |reply| reply.text() == "echo: look");
        println!("| The first task in {files} files | {} |", median(vec![task().await]));
        for change in ["nothing", "an edit", "a new file"] {
            let mut times = Vec::new();
            for round in 0..9 {
                let name =
                    if change == "an edit" { "folder0/0".into() } else { format!("new{round}") };
                if change != "nothing" {
                    fs::write(repository.join(name), round.to_string()).unwrap();
                }
                times.push(task().await);
            }
            println!("| A task in {files} files, after {change} | {} |", median(times));
        }
    }
}

fn median(mut times: Vec<Duration>) -> String {
    times.sort();
    format!("{:.1} ms", times[times.len() / 2].as_secs_f64() * 1e3)
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (bench, to_connect) = Bench::start().await;
    tokio::time::sleep(SETTLE).await;
    println!("| Start to connected | {} |", median(vec![to_connect]));
    println!("| Memory, idle | {} |", usage::memory(&bench.daemon, "VmRSS"));
    println!("| Push to answer, one chat | {} |", median(bench.short_tasks(0).await));

    tokio::time::sleep(SETTLE).await;
    let (cpu, calls, tasks) =
        (usage::cpu(&bench.daemon), bench.feishu.spent(), (CHATS * TASKS_A_CHAT) as f64);
    let times = join_all((0..CHATS).map(|chat| bench.short_tasks(chat))).await;
    tokio::time::sleep(SETTLE).await;
    println!("| Push to answer, {CHATS} chats at once | {} |", median(times.concat()));
    println!(
        "| CPU a task | {:.2} ms |",
        (usage::cpu(&bench.daemon) - cpu).as_secs_f64() * 1e3 / tasks
    );
    println!("| API calls a task | {:.2} |", (bench.feishu.spent() - calls) as f64 / tasks);
    println!("| Memory after {tasks} tasks | {} |", usage::memory(&bench.daemon, "VmRSS"));

    let prose = "## 结果\n\nThe parser now reads `Vec<String>`，测试全部通过。\n\n```rust\nfn main() {}\n```\n\n";
    let is_file = |reply: &Message| reply.kind == "file";
    for kilobytes in [10, 100, 1_000, 10_000] {
        let text = prose.repeat(kilobytes * 1000 / prose.len()) + "The end.";
        fs::write(bench.workspace.join("text.md"), text).unwrap();
        let is_last = |reply: &Message| is_file(reply) || reply.text().contains("The end.");
        bench
            .time(&format!("An answer of {kilobytes} KB, whole"), "!say-file text.md", is_last)
            .await;
        bench.time(&format!("`/get` of {kilobytes} KB of text"), "/get text.md", is_file).await;
    }
    for calls in [1_000, 10_000] {
        let (what, line) =
            (format!("A turn of {calls} tool calls"), format!("!tools {calls}\n!say finished"));
        bench.time(&what, &line, |reply| reply.text() == "finished").await;
    }
    for files in [2_000, 20_000] {
        bench.time_snapshots(files).await;
    }
    println!("| Memory at its peak | {} |", usage::memory(&bench.daemon, "VmHWM"));
    assert_eq!(bench.feishu.violations(), [""; 0]);
}
