//! The daemon as a process: a second copy, signals, sleep, its disk, and looking in from outside.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use larkrein_sim::feishu::{CallKind, Fault, Say};
use rustix::process::Signal;
use serde_json::Value;

use crate::reliability::files_under;
use crate::rig::{Rig, eventually};

#[tokio::test]
async fn f14_a_second_copy_refuses_to_start_and_names_the_first() {
    let mut rig = Rig::scripted("").await;
    let first = format!("process {}", rig.pid().as_raw_nonzero());
    let mut refusals = vec![rig.run(&["run"]).await];
    rig.configure("state_dir = 'another'");
    refusals.push(rig.run(&["run"]).await);
    rig.configure("state_dir = 'state'");
    rig.env.insert("FEISHU_APP_ID".into(), "cli_another".into());
    refusals.push(rig.run(&["run"]).await);
    for ran in refusals {
        assert!(ran.code == Some(1) && ran.stderr.contains(&first), "{ran:?}");
    }
    rig.ask("hello", "echo: hello").await;
    assert_eq!((rig.feishu.connections_made(), &rig.report().await["running"]), (1, &true.into()));
    rig.finish();
}

#[tokio::test]
async fn sigterm_lets_work_finish_and_leaves_the_rest_for_the_next_start() {
    let mut rig = Rig::scripted("snapshots = false").await;
    rig.feishu.say("!wait gate\n!say just in time");
    rig.prompted("!wait gate\n!say just in time").await;
    let queued = rig.feishu.say("queued");
    rig.titled(&queued, "Queued").await;
    rig.signal(Signal::TERM);
    rig.feishu.wait_disconnected().await;
    let unheard = rig.feishu.say("unheard");
    rig.open_gate();
    assert!(rig.ended().await.success());
    assert_eq!((rig.count("just in time"), rig.prompts().len()), (1, 1));

    rig.start().await;
    rig.after(&unheard, "echo: unheard").await;
    assert_eq!(rig.prompts()[1..], ["queued", "unheard"]);

    // Neither of these ever ends, and a call's own deadline would bring a second attempt.
    rig.feishu.redeliver_unacknowledged();
    rig.drained().await;
    let hang = rig.feishu.inject(Fault::hang().on(CallKind::Send));
    let endless = rig.feishu.say("!deaf\n!wait");
    rig.prompted("!deaf\n!wait").await;
    hang.wait_hits(1).await;
    let signalled = std::time::Instant::now();
    assert!(rig.terminate().await.success());
    println!("SIGTERM to exit: {:.2?}", signalled.elapsed());
    assert_eq!(hang.hits(), 1);
    hang.clear();
    rig.start().await;
    rig.titled(&endless, "Interrupted").await;
    rig.finish();
}

#[tokio::test]
async fn the_computer_is_kept_awake_while_an_approval_waits_and_not_after_a_kill() {
    let mut rig = Rig::new();
    let (bin, awake) = (rig.path("bin"), rig.path("awake"));
    fs::create_dir(&bin).unwrap();
    for name in ["systemd-inhibit", "caffeinate"] {
        let script = format!("#!/bin/sh\ntouch {awake:?}; cat; rm {awake:?}\n");
        fs::write(bin.join(name), script).unwrap();
        fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    rig.env.insert("PATH".into(), format!("{}:{}", bin.display(), rig.env["PATH"]));
    rig.add_scripted();
    rig.unconfigure("keep_awake");
    rig.start().await;
    let is_awake = async |wanted| {
        eventually("the inhibitor", async || (awake.exists() == wanted).then_some(())).await;
    };
    rig.feishu.say("!run true");
    let approval = rig.feishu.wait_button("Allow").await;
    is_awake(true).await;
    rig.feishu.tap(&approval, "Allow").await;
    is_awake(false).await;
    rig.feishu.say("!wait");
    is_awake(true).await;
    rig.kill().await;
    is_awake(false).await;
    rig.finish();
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "mounts a small tmpfs: cargo xtask test"]
async fn a_full_disk_acknowledges_nothing_and_recovers() {
    let mut rig = Rig::new();
    rig.add_scripted();
    fs::create_dir(rig.state_dir()).unwrap();
    let on_a_small_disk = || {
        let mount = r#"mount -t tmpfs -o size=8m,mode=700 tmpfs "$0" && exec "$@""#;
        let mut command = tokio::process::Command::new("unshare");
        command.args(["-rm", "sh", "-c", mount]).arg(rig.state_dir());
        command.env_clear().envs(&rig.env).kill_on_drop(true);
        command
    };
    if !on_a_small_disk().arg("true").status().await.is_ok_and(|status| status.success()) {
        return eprintln!("skipped: this system does not let the test mount a tmpfs");
    }
    let mut daemon = on_a_small_disk();
    daemon.args([crate::rig::BINARY, "run", "--config"]).arg(rig.config_file());
    rig.spawn_command(daemon);
    rig.feishu.wait_connected().await;
    let disk = format!("/proc/{}/root{}", rig.pid().as_raw_nonzero(), rig.state_dir().display());
    rig.configure(&format!("state_dir = '{disk}'"));
    let running = "!wait gate\n!say finished meanwhile";
    rig.feishu.say(running);
    rig.prompted(running).await;

    let ballast = format!("{disk}/ballast");
    fs::write(&ballast, vec![1; 9 << 20]).unwrap_err();
    // The journal has room in hand, so commits go on until the audit trail needs another block.
    let mut chats = (0..100).map(|number| format!("oc_{number}"));
    let first_refused = loop {
        let said = rig.feishu.say(Say::text("/help").in_chat(&chats.next().expect("it is full")));
        if rig.feishu.wait_ack(&said).await == 500 {
            break said;
        }
    };
    let refused = rig.feishu.say("no room");
    assert_eq!(rig.feishu.wait_ack(&refused).await, 500);
    rig.wait_log("Free some space").await;
    rig.open_gate();
    rig.feishu.redeliver(&refused);
    assert_eq!(rig.feishu.wait_ack(&refused).await, 500);
    assert_eq!(rig.prompts(), [running]);

    fs::remove_file(ballast).unwrap();
    rig.after(&refused, "echo: no room").await;
    rig.feishu.redeliver(&first_refused);
    rig.feishu.redeliver(&refused);
    rig.drained().await;
    assert_eq!(rig.prompts(), [running, "no room"]);
    assert_eq!((rig.count("finished meanwhile"), rig.notices("was interrupted")), (1, 0));
    rig.finish();
}

#[tokio::test]
async fn a_damaged_store_stops_with_a_way_forward_and_never_starts_empty() {
    let mut rig = Rig::scripted("").await;
    let done = rig.feishu.say("hello");
    rig.after(&done, "echo: hello").await;
    rig.terminate().await;
    let store = rig.state_dir().join("store");
    for file in files_under(&store.join("sled")).iter().filter(|file| !file.ends_with("conf")) {
        fs::write(file, vec![0xa5; 4096]).unwrap();
    }
    for command in ["run", "status", "run"] {
        let ran = rig.run(&[command]).await;
        assert_eq!(ran.code, Some(1), "{ran:?}");
        assert!(
            ran.stderr.contains("is damaged") && ran.stderr.contains("move it aside"),
            "{ran:?}"
        );
    }
    assert_eq!(rig.feishu.connections_made(), 1);

    fs::rename(store, rig.path("aside")).unwrap();
    rig.start().await;
    rig.ask("afresh", "echo: afresh").await;
    assert_eq!(rig.prompts(), ["hello", "afresh"]);
    rig.finish();
}

#[tokio::test]
async fn status_and_audit_work_with_and_without_the_daemon() {
    let mut rig = Rig::new();
    rig.add_scripted();
    assert!(rig.run(&["status"]).await.stdout.contains("not running"));
    assert_eq!(rig.run(&["audit", "list", "--json"]).await.stdout.trim(), "[]");
    rig.start().await;
    rig.feishu.say("!run true");
    rig.feishu.wait_button("Allow").await;
    let queued = rig.feishu.say("next");
    rig.titled(&queued, "Queued").await;
    assert_eq!(rig.report().await["pid"], rig.pid().as_raw_nonzero().get());

    for running in [true, false] {
        let report = rig.report().await;
        let names = ["bound_chats", "running", "queued", "waiting_for_people"];
        assert_eq!(report["running"], running);
        assert_eq!(names.map(|name| &report["bridge"][name]), [1; 4], "{report}");
        let shown = rig.run(&["status"]).await.stdout;
        assert!(shown.contains("1 queued") && shown.contains("connected") == running, "{shown}");

        let trail = rig.run(&["audit", "list", "--json"]).await.stdout;
        let trail: Vec<Value> = serde_json::from_str(&trail).unwrap();
        let count = |operation| trail.iter().filter(|it| it["operation"] == operation).count();
        assert_eq!(["message", "binding", "approval"].map(count), [2, 1, 1]);
        assert!(rig.run(&["audit", "list"]).await.stdout.contains("accepted"));
        if running {
            rig.kill().await;
        }
    }
    rig.finish();
}
