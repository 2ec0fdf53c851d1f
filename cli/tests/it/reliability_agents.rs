//! The bridge or the agent ends in mid-turn, and sessions go away.

use std::fs;

use larkrein_sim::{ModelGate, ModelStep, dsh_steps};

use crate::reliability::files_under;
use crate::rig::Rig;
use crate::rig_agents::DSH;

const INTERRUPTED: &str = "The task was interrupted";

#[tokio::test]
async fn f25_an_acp_turn_that_was_cut_off_runs_again_only_when_asked() {
    let mut rig = Rig::scripted("").await;
    let deploy = "!wait gate\n!say deployed";
    let asked = rig.feishu.say(deploy);
    rig.prompted(deploy).await;
    let queued = rig.feishu.say("next");
    rig.titled(&queued, "Queued").await;
    rig.restart().await;
    let card = rig.titled(&asked, "Interrupted").await;
    rig.after(&queued, "echo: next").await;
    rig.drained().await;
    assert_eq!((rig.notices(INTERRUPTED), rig.times_prompted(deploy)), (1, 1));

    rig.restart().await;
    rig.open_gate();
    rig.feishu.tap(&card, "Run again").await;
    rig.feishu.tap(&card, "Run again").await;
    rig.after(&card.id, "deployed").await;
    rig.drained().await;
    assert_eq!((rig.notices(INTERRUPTED), rig.times_prompted(deploy)), (1, 2));
    rig.finish();
}

#[tokio::test]
async fn an_acp_agent_that_dies_is_told_of_once_and_the_next_message_works() {
    let rig = Rig::scripted("").await;
    let asked = rig.feishu.say("!exit");
    let card = rig.titled(&asked, "Interrupted").await;
    assert!(card.button("Run again").is_some());
    rig.ask("!describe", "prompt 2").await;
    rig.drained().await;
    assert_eq!((rig.notices(""), rig.notices(INTERRUPTED), rig.times_prompted("!exit")), (1, 1, 1));
    rig.finish();
}

#[tokio::test]
async fn a_binding_whose_workspace_is_no_longer_allowed_is_dropped_with_its_queue() {
    let mut rig = Rig::scripted("").await;
    rig.feishu.say("!wait");
    rig.prompted("!wait").await;
    let queued = rig.feishu.say("still here?");
    let card = rig.titled(&queued, "Queued").await;
    rig.kill().await;
    fs::create_dir(rig.code().join("other")).unwrap();
    rig.configure(
        "access = { allowed_workspaces = ['~/code/other'], default_workspace = '~/code/other' }",
    );
    rig.start().await;
    rig.updated(&card, "Not run").await;
    rig.drained().await;
    assert_eq!(rig.report().await["bridge"]["bound_chats"], 0);

    rig.ask("!write here yes", "echo:").await;
    assert!(rig.code().join("other/here").exists());
    assert_eq!((rig.count("so it is released"), rig.times_prompted("still here?")), (1, 0));
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn f25_a_dsh_turn_and_its_approval_survive_our_kill() {
    let (mut rig, dsh) = Rig::dsh(DSH, "").await;
    let gate = ModelGate::default();
    let steps = [dsh_steps::approval("echo x >> count"), ModelStep::hold(&gate)];
    dsh.model.script("deploy", steps.into_iter().chain([ModelStep::say("It is live.")]));
    let asked = rig.feishu.say("deploy");
    let approval = rig.feishu.wait_button("Allow").await;
    rig.restart().await;
    rig.feishu.tap(&approval, "Allow").await;
    gate.reached().await;

    rig.kill().await;
    gate.open();
    dsh.web.logged(&dsh.session().await, "turn/end", 1).await;
    rig.start().await;
    rig.titled(&asked, "Done").await;
    rig.updated(&approval, "Allowed").await;
    rig.drained().await;
    assert_eq!((dsh.model.times_begun("deploy"), rig.count("It is live.")), (1, 1));
    let sent = rig.feishu.sent();
    let approvals = sent.iter().filter(|card| card.history()[0].contains("Approval needed"));
    assert_eq!((approvals.count(), rig.notices(INTERRUPTED)), (1, 0));
    assert_eq!(fs::read_to_string(rig.workspace().join("count")).unwrap(), "x\n");
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn dsh_restarts_expires_our_cookie_and_loses_the_session() {
    let (mut rig, dsh) = Rig::dsh(DSH, "").await;
    let gate = ModelGate::default();
    dsh.model.script("deploy", [ModelStep::hold(&gate), ModelStep::say("It is live.")]);
    rig.ask("warm up", "echo: warm up").await;
    let asked = rig.feishu.say("deploy");
    gate.reached().await;
    dsh.process.kill().await;
    let away = "larkrein reconnects by itself";
    rig.after(&asked, away).await;
    dsh.process.launch().await;
    let card = rig.titled(&asked, "Interrupted").await;
    rig.drained().await;
    assert_eq!(
        (rig.count(away), rig.notices(INTERRUPTED), dsh.model.times_begun("deploy")),
        (1, 1, 1)
    );
    // Sending a prompt again is safe only because dsh logs it before it calls the model.
    let log = dsh.web.log(&dsh.session().await).await;
    assert!(log.iter().any(|record| record["data"]["content"][0]["text"] == "deploy"));
    gate.open();
    rig.feishu.tap(&card, "Run again").await;
    rig.after(&card.id, "It is live.").await;
    rig.drained().await;

    // The configured token is the earlier dsh's, so only the cookie let us in.
    rig.kill().await;
    let files = files_under(&rig.state_dir());
    let cookie = files.iter().find(|file| file.extension().is_some_and(|it| it == "cookie"));
    fs::write(cookie.unwrap(), "dsh=expired").unwrap();
    rig.start().await;
    rig.after(&asked, "needs a new login").await;
    rig.wait_log("the whole address").await;
    let waiting = rig.feishu.say("after the login");
    rig.titled(&waiting, "Waiting for the agent").await;
    assert_eq!(rig.notices("needs a new login"), 1);
    rig.configure(&format!("agents.dsh.url = '{}'", dsh.process.printed_url()));
    rig.restart().await;
    rig.after(&waiting, "echo: after the login").await;
    rig.drained().await;

    dsh.process.kill().await;
    fs::remove_dir_all(dsh.process.home().join("sessions")).unwrap();
    dsh.process.launch().await;
    rig.after(&waiting, "no longer exists, so it is released").await;
    rig.ask("afresh", "echo: afresh").await;
    assert_eq!(rig.count("so it is released"), 1);
    rig.finish();
}
