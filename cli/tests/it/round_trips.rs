//! A message drives each kind of agent, and the answer comes back.

use std::time::Instant;

use larkrein_sim::feishu::{Feishu, Options, Proxy};
use larkrein_sim::{ModelStep, ScriptedModel, dsh_steps};
use serde_json::json;

use crate::rig::Rig;
use crate::rig_agents::DSH;

/// Feishu's refusal of a sixth call within a second, which only a test types fast enough to meet.
const TOO_FAST: i64 = 230_020;

/// What a careless bridge would trim, unescape, take for a command or hand to a shell.
const AWKWARD: [&str; 4] = [
    "  two spaces,\ta tab\n\nand a blank line \n",
    "/etc/hosts 对吗",
    r#"<b>a</b> &amp; "b" \n $HOME `id` @all @_user_1 **c** 👩‍👩‍👧"#,
    "请看 /stop 的实现",
];

#[tokio::test]
async fn text_arrives_as_typed_and_a_short_task_costs_three_calls() {
    let mut rig = Rig::scripted("").await;
    for text in AWKWARD {
        let (before, began) = (rig.feishu.calls().len(), Instant::now());
        let said = rig.feishu.say(text);
        rig.after(&said, "echo:").await;
        rig.titled(&said, "Done").await;
        // A task that a busy machine stretched to 3 s rightly shows progress, once a second at most.
        let progress = began.elapsed().as_secs().saturating_sub(2) as usize;
        let mut calls = rig.feishu.calls().split_off(before);
        calls.retain(|call| call.kind.spends_allowance() && call.code != Some(TOO_FAST));
        assert!((3..=3 + progress).contains(&calls.len()), "{calls:#?}");
    }
    assert_eq!(rig.prompts(), AWKWARD);

    assert!(rig.terminate().await.success());
    let sent = rig.feishu.sent();
    assert_eq!(sent.len(), 2 * AWKWARD.len(), "one card and one answer for each task");
    assert!(sent[0].text().contains("No session was bound, so a new one was started"));
    for uuid in sent.iter().map(|message| message.uuid.as_deref().unwrap()) {
        assert!(uuid.len() == 32 && uuid.chars().all(|c| c.is_ascii_hexdigit()), "{uuid}");
    }
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn dsh_is_shared_with_its_web_gui_until_released() {
    let (rig, dsh) = Rig::dsh(DSH, "").await;
    let note = json!({"file_path": "note.txt", "content": "noted"});
    let write = ModelStep::remark_and_call("I will write it.", "write", note);
    dsh.model.script("take a note", [write, ModelStep::say("It is **written**.")]);
    let said = rig.feishu.say("take a note");
    let answer = rig.after(&said, "It is written.").await;
    let card = rig.titled(&said, "Done").await;
    assert_eq!(std::fs::read_to_string(rig.workspace().join("note.txt")).unwrap(), "noted");
    assert!(card.text().contains("changing a file · note.txt"));
    assert!(card.text().contains("I will write it.") && !answer.text().contains("I will"));
    assert_eq!(rig.feishu.sent().len(), 2);
    for text in AWKWARD {
        rig.ask(text, "echo:").await;
        assert_eq!(dsh.model.times_begun(text), 1, "{text:?}");
    }

    let session = dsh.session().await;
    dsh.web.prompt(&session, "typed at the desk").await;
    rig.feishu.wait_text("echo: typed at the desk").await;
    rig.updated(&*rig.feishu.wait_text("From the computer: typed at the desk").await, "Done").await;

    rig.ask("/release", "Released").await;
    dsh.web.prompt(&session, "in private").await;
    dsh.web.logged(&session, "turn/end", AWKWARD.len() + 3).await;
    rig.ask(format!("/use {session}"), "Bound to").await;
    rig.ask("back again", "echo: back again").await;
    assert_eq!(rig.count("in private"), 0);
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_dsh_that_we_start_is_started_once_and_its_token_stays_out_of_the_log() {
    let model = ScriptedModel::start().await.unwrap();
    let mut rig = Rig::new();
    let dsh = rig.add_unstarted_dsh(DSH, &model);
    rig.start().await;
    rig.ask("first", "echo: first").await;
    rig.restart().await;
    rig.ask("second", "echo: second").await;
    assert!(rig.terminate().await.success());
    assert_eq!(dsh.times_started(), 1);
    let printed = dsh.printed_url();
    assert!(!rig.log().contains(printed.split_once("token=").unwrap().1));
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn dsh_0_1_5_makes_a_round_trip_and_its_archived_sessions_are_hidden() {
    let (rig, dsh) = Rig::dsh("0.1.5rc1", "").await;
    dsh.model.script("note", [dsh_steps::write("note.txt", "noted"), ModelStep::say("Written.")]);
    let said = rig.feishu.say("note");
    rig.after(&said, "Written.").await;
    assert!(rig.titled(&said, "Done").await.text().contains("note.txt"));

    let other = dsh.web.create(&rig.workspace()).await;
    dsh.web.prompt(&other, "old work").await;
    dsh.web.logged(&other, "turn/end", 1).await;
    rig.ask("/ls", "app (2)").await;
    dsh.web.archive(&other).await;
    rig.ask("/ls", "app (1)").await;
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn dsh_0_1_2_makes_a_round_trip() {
    let (rig, _dsh) = Rig::dsh("0.1.2a3", "").await;
    let said = rig.feishu.say("你好");
    rig.after(&said, "echo: 你好").await;
    rig.titled(&said, "Done").await;
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn opencode_makes_a_round_trip_and_asks_before_it_runs_a_command() {
    let model = ScriptedModel::start().await.unwrap();
    let touch = json!({"command": "touch made.txt", "description": "Make it"});
    model.script("make it", [ModelStep::call("bash", touch), ModelStep::say("Made.")]);
    let mut rig = Rig::new();
    rig.add_opencode(&model);
    rig.start().await;
    let said = rig.feishu.say("make it");
    let approval = rig.feishu.wait_button("Allow").await;
    assert!(approval.text().contains("touch made.txt"));
    assert!(!rig.workspace().join("made.txt").exists());
    rig.feishu.tap(&approval, "Allow").await;
    rig.after(&said, "Made.").await;
    rig.titled(&said, "Done").await;
    assert!(rig.workspace().join("made.txt").exists());
    rig.finish();
}

#[tokio::test]
async fn both_channels_use_tls_and_follow_the_proxy_settings() {
    // Only the proxy can reach a name under `.test`.
    for (host, no_proxy, tunnelled) in [("feishu.test", "", 2), ("127.0.0.1", "127.0.0.1", 0)] {
        let options = Options { host: host.into(), tls: true, ..Options::default() };
        let (mut rig, proxy) = (Rig::against(Feishu::with(options).unwrap()), Proxy::start());
        std::fs::write(rig.path("ca.pem"), rig.feishu.ca_pem().unwrap()).unwrap();
        rig.env.insert("SSL_CERT_FILE".into(), rig.path("ca.pem").display().to_string());
        rig.env.insert("HTTPS_PROXY".into(), proxy.url());
        rig.env.insert("NO_PROXY".into(), no_proxy.into());
        rig.add_scripted();
        rig.start().await;
        rig.ask("hello", "echo: hello").await;
        let ports: std::collections::BTreeSet<_> = proxy.tunnels().into_iter().collect();
        assert_eq!(ports.len(), tunnelled, "{ports:?}");
        rig.finish();
    }
}
