//! What starts a process for each call: the hook and the sandbox, beside the bare programs.

use std::fs::File;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::figures::{ROUNDS, Series, compare, millis, table, time};
use crate::gateway::{Caller, Server};
use crate::goals::Goals;
use crate::home::binary;

const PAIRS_A_ROUND: usize = 60;
/// So that neither side pays for the kernel's tidying up after the other.
const PAUSE: Duration = Duration::from_millis(20);
/// The same namespaces and a read-only system, with no limits, filter or change of the real user.
const BARE: &str = "--unshare-all --unshare-user --uid 65534 --gid 65534 --cap-drop ALL \
    --die-with-parent --new-session --clearenv --ro-bind /usr /usr --symlink usr/lib /lib \
    --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp -- /usr/bin/true";

fn run(command: &mut std::process::Command) -> f64 {
    let started = Instant::now();
    assert!(command.status().unwrap().success(), "{command:?}");
    millis(started.elapsed())
}

async fn alternate(bare: impl AsyncFn() -> f64, ours: impl AsyncFn() -> f64) -> [Vec<[f64; 1]>; 2] {
    let mut rounds = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let mut times = [Series::default(), Series::default()];
        for _ in 0..PAIRS_A_ROUND {
            tokio::time::sleep(PAUSE).await;
            times[0].push(bare().await);
            tokio::time::sleep(PAUSE).await;
            times[1].push(ours().await);
        }
        rounds.iter_mut().zip(times).for_each(|(rounds, times)| rounds.push([times.median()]));
    }
    rounds
}

pub(crate) async fn hook(goals: &mut Goals) {
    let guard = Server::guard(&json!({"tools": []}), None).await;
    let home = &guard.home;
    home.write("code/app/Cargo.toml", "");
    let call = json!({
        "session_id": "s", "prompt_id": "p", "tool_use_id": "t", "cwd": home.path("code/app"),
        "hook_event_name": "PreToolUse", "tool_name": "Bash",
        "tool_input": {"command": "cargo test --workspace 2>&1 | tail -20 && git status --short"},
    });
    home.write("call.json", call.to_string());
    // The arguments that `hook install` writes. A refusal would be exit status 2.
    let with_the_call = |program: &std::path::Path| {
        let mut command = home.command(program);
        command.args(["hook", "claude", "--socket"]).arg(home.path("state/gate/sock"));
        run(command.stdin(File::open(home.path("call.json")).unwrap()).stdout(Stdio::null()))
    };
    let (bare, binary) = ("/usr/bin/true".as_ref(), binary());
    let rounds = alternate(async || with_the_call(bare), async || with_the_call(&binary)).await;
    table("A whole process | `true` | `larkrein hook` | Ratio");
    let [hook] = compare(["An allowed command, ms"], rounds);
    goals.at_most("`larkrein hook`, against `true`", 5.0, hook.ratio, "×");
}

pub(crate) async fn sandbox() {
    let tool =
        json!({"name": "t", "side_effect": "readonly", "allowed_agents": ["a"], "run": ["true"]});
    let guard = Server::guard(&json!({"tools": [tool]}), None).await;
    let caller = Caller::rest(&guard, &guard.key("a", None).await, "t");
    let bare = async || run(guard.home.command("bwrap").args(BARE.split_whitespace()));
    let call = async || {
        let reply = caller.post(&json!({})).send().await.unwrap().text().await.unwrap();
        assert!(reply.contains(r#""exit_code":0"#), "{reply}");
    };
    let rounds = alternate(bare, async || time(call()).await).await;
    table("A sandbox | Bare bubblewrap | Through the guard | Ratio");
    compare(["`true`, ms"], rounds);
}
