//! Commands in real bubblewrap and real Podman. Each limit is tested by exceeding it.

use std::fs;
use std::path::PathBuf;

use larkrein_core::guard::sandbox::Hierarchy;
use serde_json::{Value, json};
use tokio::process::Command;

use super::rig::{Guard, Reply, SECRET};
use crate::rig::{BINARY, eventually};

const ORDINARY_USER: &str = "54321";

/// Each tool runs the script that it is sent. `BOX` is what all their sandboxes have.
const SHELLS: &str = r#"
tools:
  - &shell
    name: sh
    parameters: { script: { type: string }, text: { type: string, default: "" } }
    side_effect: readonly
    allowed_agents: [ops]
    timeout_ms: 100000
    max_reply_kb: 4
    run: [sh, -c, "{script}", sh, "--text={text}"]
    stdin: "{text}"
    env: { TOKEN: "{secret:shop}" }
    sandbox: { BOX files: [shown], memory_mb: 32, processes: 12 }
  - { <<: *shell, name: slow, sandbox: { BOX cpu: 0.1 } }
  - { <<: *shell, name: brief, timeout_ms: 3000, sandbox: { BOX network: Off } }
  - { <<: *shell, name: online, sandbox: { BOX network: ["HOST"] } }
"#;

async fn shells(common: &str) -> Guard {
    let guard = Guard::new(&SHELLS.replace("BOX", "").replace("HOST", "a.test"), &["ops"]).await;
    let host = guard.api.url.trim_start_matches("http://");
    guard.write_manifest(&SHELLS.replace("BOX", common).replace("HOST", host));
    guard.set_secret("shop", SECRET).await;
    fs::create_dir(guard.rig.path("shown")).unwrap();
    fs::write(guard.rig.path("shown/note"), "from the host\n").unwrap();
    guard
}

async fn sh(guard: &Guard, tool: &str, script: &str) -> Reply {
    guard.call("ops", tool, json!({"script": script})).await
}

fn stdout(reply: &Reply) -> &str {
    let result = if reply.code == 200 { &reply.json } else { &reply.json["detail"] };
    result["stdout"].as_str().unwrap_or_else(|| panic!("{reply:?}"))
}

fn reason(reply: &Reply) -> &str {
    reply.json["reason"].as_str().unwrap_or_else(|| panic!("{reply:?}"))
}

/// The `/proc` folders of the processes that run `sleep SECONDS`.
fn sleepers(seconds: u32) -> Vec<PathBuf> {
    let wanted = format!("sleep\0{seconds}\0");
    let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    all.filter(|it| fs::read(it.join("cmdline")).is_ok_and(|line| line == wanted.as_bytes()))
        .collect()
}

async fn none_sleeps(seconds: u32) {
    eventually("the sandbox's processes to end", async || {
        sleepers(seconds).is_empty().then_some(())
    })
    .await;
}

async fn is_isolated(guard: &Guard) {
    let text = "it's $HOME `id` \\n\n\"中文\" ";
    let script = r#"printf %s "$1"; cat /dev/stdin; cat shown/note; echo "$TOKEN" >/dev/stderr"#;
    let echoed = guard.call("ops", "sh", json!({"script": script, "text": text})).await;
    assert_eq!(stdout(&echoed), format!("--text={text}{text}from the host\n"));
    assert!(echoed.json["stderr"].as_str().unwrap().starts_with("[vault:"), "{echoed:?}");

    let script = format!(
        "id -u; grep -E '^(CapEff|CapBnd|NoNewPrivs|Seccomp):' /proc/self/status | tr -d '\t'
        for place in / /bin /etc shown /tmp .; do touch $place/mark 2>/dev/null && echo wrote $place; done
        test -e {} && echo sees the host; env | grep -c FEISHU; grep -c : /proc/net/dev; echo /proc/self/fd/*",
        guard.rig.config_file().display()
    );
    let expected = "65534\nCapEff:0000000000000000\nCapBnd:0000000000000000\nNoNewPrivs:1\nSeccomp:2\n\
        wrote /tmp\nwrote .\n0\n1\n/proc/self/fd/0 /proc/self/fd/1 /proc/self/fd/2 /proc/self/fd/3\n";
    assert_eq!(stdout(&sh(guard, "sh", &script).await), expected);
    let next = sh(guard, "sh", "ls /tmp/mark mark").await;
    assert_eq!((next.status(), stdout(&next)), ("failed", ""), "the next call starts afresh");

    let fetch = format!("busybox wget -qO- {}/through", guard.api.url);
    assert_eq!(sh(guard, "sh", &fetch).await.status(), "failed");
    assert!(guard.api.seen().is_empty());
    assert!(stdout(&sh(guard, "online", &fetch).await).contains("/through"));
}

async fn is_limited(guard: &Guard) {
    let hold = |bytes| format!("x=$(head -c {bytes} /dev/zero | tr '\\0' a); echo held");
    assert_eq!(stdout(&sh(guard, "sh", &hold(1_000_000)).await), "held\n");
    assert!(reason(&sh(guard, "sh", &hold(100_000_000)).await).contains("its memory limit"));

    let seconds = fastrand::u32(1_000_000..2_000_000);
    let forks = format!("for n in $(seq 30); do sleep {seconds} & echo $n; done");
    let forked = sh(guard, "sh", &forks).await;
    assert_eq!((forked.status(), stdout(&forked).lines().last()), ("failed", Some("11")));
    none_sleeps(seconds).await;

    let spun = sh(guard, "slow", "timeout 1 sh -c 'while :; do :; done'; times").await;
    let children = stdout(&spun).lines().last().unwrap().split(['m', 's']).nth(1).unwrap();
    assert!(children.parse::<f64>().unwrap() < 0.3, "{spun:?}");

    let long = sh(guard, "sh", "yes 13800138000 | head -c 100000").await;
    assert!(long.json["truncated"] == true && long.json.to_string().len() <= 4096, "{long:?}");
    assert!(stdout(&long).starts_with("[phone:") && !stdout(&long).contains("138001"));
    assert!(reason(&sh(guard, "sh", "head -c 20000000 /dev/zero").await).contains("for printing"));

    // On a busy machine, a container can take the whole timeout to start.
    let hang = format!("setsid sleep {seconds} & echo begun; sleep {seconds}");
    let late = eventually("a sandbox to start in time", async || {
        Some(sh(guard, "brief", &hang).await).filter(|it| it.json["detail"]["stdout"] == "begun\n")
    })
    .await;
    assert!(reason(&late).contains("timeout of 3s"), "{late:?}");
    none_sleeps(seconds).await;
}

/// Kills the daemon during a call, and gives the user that the command ran as on the host.
async fn dies_with_the_daemon(guard: &mut Guard) -> String {
    let seconds = fastrand::u32(2_000_000..3_000_000);
    let script = json!({"script": format!("setsid sleep {seconds} & sleep {seconds}")});
    let _call = tokio::spawn(guard.post("ops", "tools/sh", script).send());
    let both = async || Some(sleepers(seconds)).filter(|found| found.len() == 2);
    let status =
        fs::read_to_string(eventually("the command", both).await[0].join("status")).unwrap();
    guard.rig.kill().await;
    none_sleeps(seconds).await;
    status.split("Uid:").nth(1).unwrap().split_whitespace().next().unwrap().to_owned()
}

fn own_hierarchies() -> Vec<Hierarchy> {
    let read = |path| fs::read_to_string(path).unwrap();
    Hierarchy::find(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"))
}

/// For tests that make control groups or namespaces, become another user or run Podman.
pub(super) fn need_root() {
    assert!(
        rustix::process::geteuid().is_root(),
        "this test needs root; run the tests as root, as in a container, \
         or leave the sandbox's out"
    );
}

async fn succeed(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Control groups under the test's own, for one daemon.
struct Subtree(Vec<PathBuf>);

impl Subtree {
    fn new() -> Self {
        let name = format!("larkrein-test-{}", fastrand::u64(..));
        let folders = Vec::from_iter(own_hierarchies().iter().map(|it| it.folder.join(&name)));
        folders.iter().for_each(|folder| fs::create_dir(folder).unwrap());
        Self(folders)
    }

    fn children(&self) -> Vec<PathBuf> {
        let entries = self.0.iter().flat_map(|folder| fs::read_dir(folder).unwrap().flatten());
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
    }

    /// Starts the daemon in it as `user`, with a stray descriptor that no sandbox may inherit.
    async fn start(&self, guard: &mut Guard, user: &str) {
        // The build's own folder may be closed to that user.
        let binary = guard.rig.path("larkrein");
        if !binary.exists() && fs::hard_link(BINARY, &binary).is_err() {
            succeed(Command::new("cp").arg(BINARY).arg(&binary)).await;
        }
        let script = format!(
            r#"for group; do echo $$ >"$group/cgroup.procs"; done
            exec setpriv --reuid {user} --regid {user} --clear-groups ./larkrein run --config larkrein.toml 7<log"#
        );
        let mut shell = Command::new("/bin/sh");
        shell.args(["-ec", &script, "sh"]).args(&self.0).env_clear().envs(&guard.rig.env);
        shell.current_dir(guard.rig.path("")).kill_on_drop(true);
        guard.start_with(shell).await;
    }
}

impl Drop for Subtree {
    fn drop(&mut self) {
        self.children().iter().chain(&self.0).for_each(|group| drop(fs::remove_dir(group)));
    }
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn bubblewrap_contains_the_commands_of_a_daemon_that_is_root() {
    need_root();
    let (subtree, mut guard) = (Subtree::new(), shells("").await);
    subtree.start(&mut guard, "0").await;
    is_isolated(&guard).await;
    is_limited(&guard).await;
    assert_eq!(dies_with_the_daemon(&mut guard).await, "65534");

    assert!(!subtree.children().is_empty(), "the killed daemon left its groups");
    subtree.start(&mut guard, "0").await;
    assert_eq!(sh(&guard, "sh", "true").await.status(), "ok");
    guard.rig.terminate().await;
    assert_eq!(subtree.children(), Vec::<PathBuf>::new());
    assert_eq!(fs::read_dir(guard.rig.path("tmp")).unwrap().count(), 0);
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn an_ordinary_user_has_the_same_sandbox_once_given_control_groups() {
    need_root();
    let (subtree, mut guard) = (Subtree::new(), shells("").await);
    let give = || {
        let mut chown = Command::new("chown");
        chown.args(["-R", ORDINARY_USER]);
        chown
    };
    succeed(give().arg(guard.rig.path(""))).await;
    subtree.start(&mut guard, ORDINARY_USER).await;
    let refused = sh(&guard, "sh", "true").await;
    assert_eq!(refused.status(), "unavailable");
    for part in ["cannot enforce memory_mb, processes", "Delegate=", "memory_mb: unlimited"] {
        assert!(reason(&refused).contains(part), "{refused:?}");
    }
    guard.rig.terminate().await;

    succeed(give().args(&subtree.0)).await;
    subtree.start(&mut guard, ORDINARY_USER).await;
    is_isolated(&guard).await;
    is_limited(&guard).await;
    assert_eq!(dies_with_the_daemon(&mut guard).await, ORDINARY_USER);
}

/// An image that holds only busybox.
struct Image(String);

impl Image {
    async fn import() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let name = format!("localhost/larkrein-test-{}", fastrand::u64(..));
        let script = r#"mkdir bin; cp "$(command -v busybox)" bin; echo "$1" >name
            for name in $(busybox --list); do [ -e bin/$name ] || ln -s busybox bin/$name; done
            tar -cf image.tar bin name; podman import --quiet image.tar "$1""#;
        succeed(Command::new("sh").args(["-ec", script, "sh", &name]).current_dir(&folder)).await;
        Self(name)
    }

    async fn containers(&self) -> Vec<String> {
        let filter = format!("ancestor={}", self.0);
        let listed = succeed(Command::new("podman").args(["ps", "-aq", "--filter", &filter])).await;
        listed.lines().map(str::to_owned).collect()
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let _ = std::process::Command::new("podman").args(["rmi", "--force", &self.0]).output();
    }
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn podman_contains_commands_in_containers_that_are_started_ahead_and_used_once() {
    need_root();
    let image = Image::import().await;
    let mut guard = shells(&format!("image: {},", image.0)).await;
    guard.start().await;
    assert_eq!(stdout(&sh(&guard, "sh", "cat /name").await).trim(), image.0);
    let spare = eventually("a spare", async || image.containers().await.pop()).await;
    assert!(stdout(&sh(&guard, "sh", "grep hostname /proc/self/mountinfo").await).contains(&spare));
    assert!(!image.containers().await.contains(&spare));

    is_isolated(&guard).await;
    is_limited(&guard).await;
    assert_eq!(dies_with_the_daemon(&mut guard).await, "65534");
    eventually("no container", async || image.containers().await.is_empty().then_some(())).await;
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_command_is_approved_and_audited_like_any_call_and_not_asked_about_if_it_cannot_run() {
    need_root();
    let manifest = r#"
approvers: { oncall: {} }
tools:
  - &shell
    name: execute_shell
    parameters:
      command: { type: string, max_length: 500 }
    side_effect: mutating
    requires_approval: true
    allowed_agents: [ops_agent]
    timeout_ms: 15000
    sandbox: { network: off, memory_mb: 512, cpu: 1 }
    run: [sh, -c, "{command}"]
  - { <<: *shell, name: nosy, sandbox: { files: [state/guard] } }
  - { <<: *shell, name: lost, sandbox: { files: [missing] } }
  - { <<: *shell, name: boxed, sandbox: { image: localhost/larkrein-test-absent } }
"#;
    let mut guard = Guard::started(manifest, &["ops_agent", "oncall"]).await;
    let arguments = json!({"command": "od -An -N8 -tx8 /dev/urandom"});
    let pending = guard.call("ops_agent", "execute_shell", arguments.clone()).await;
    assert_eq!(pending.status(), "pending");
    guard.decide("oncall", &pending.json, "allow").await;
    let ran = guard.call("ops_agent", "execute_shell", arguments.clone()).await;
    assert_eq!((&ran.json["exit_code"], stdout(&ran).trim().len()), (&json!(0), 16));
    assert_eq!(guard.call("ops_agent", "execute_shell", arguments.clone()).await.json, ran.json);
    let story = guard.json(&["audit", "show", ran.trace()]).await;
    let events: Vec<&Value> = story.as_array().unwrap().iter().map(|it| &it["event"]).collect();
    assert_eq!(events, ["asked", "refused", "allowed", "intent", "finished"]);

    let refuses = async |guard: &Guard, tool, fix| {
        let refused = guard.call("ops_agent", tool, json!({"command": "true"})).await;
        assert!(refused.status() == "unavailable" && reason(&refused).contains(fix), "{refused:?}");
    };
    refuses(&guard, "nosy", "larkrein's own").await;
    refuses(&guard, "lost", "Correct `files`").await;
    refuses(&guard, "boxed", "podman pull localhost/larkrein-test-absent").await;
    guard.rig.terminate().await;
    guard.rig.env.insert("PATH".to_owned(), guard.rig.path("tmp").display().to_string());
    guard.start().await;
    refuses(&guard, "execute_shell", "Install the package bubblewrap").await;
    refuses(&guard, "boxed", "neither `podman info` nor `docker info`").await;
    guard.rig.terminate().await;
}
