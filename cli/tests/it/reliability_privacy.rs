//! A search of the state folder, the audit trail and the trace-level log for what must not be there.

use std::fs;
use std::path::PathBuf;

use larkrein_sim::feishu::{CHAT, CallKind, Fault, OTHER_USER, Say, USER};
use larkrein_sim::{ModelStep, dsh_steps};

use crate::reliability::files_under;
use crate::rig::{Rig, eventually};
use crate::rig_agents::DSH;

/// Starts every text that a person or an agent writes here.
const PLANTED: &str = "planted-";

fn holding(files: &[PathBuf], text: &str) -> Vec<PathBuf> {
    let holds = |file: &&PathBuf| {
        String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).contains(text)
    };
    files.iter().filter(holds).cloned().collect()
}

fn traced() -> Rig {
    let mut rig = Rig::new();
    rig.env.extend(["LARKREIN_LOG", "RUST_LOG"].map(|name| (name.into(), "trace".into())));
    rig
}

/// Takes `prompt` through an approval and failing calls to its answer, and then searches.
async fn search_after(mut rig: Rig, prompt: &str, mut secrets: Vec<String>) {
    rig.start().await;
    let mut ids = vec![rig.feishu.say(prompt), USER.into(), CHAT.into()];
    let approval = rig.feishu.wait_button("Allow").await;
    let queued = rig.feishu.say("planted-recalled");
    rig.feishu.say(Say::text("planted-stranger").by(OTHER_USER));
    rig.titled(&queued, "Queued").await;
    let on_disk = holding(&files_under(&rig.state_dir()), "planted-recalled");
    assert!(!on_disk.is_empty(), "the search cannot see an unfinished body");

    rig.feishu.recall(&queued);
    rig.feishu.wait_all_acknowledged().await;
    rig.feishu.inject(Fault::handshake(500, None).once());
    rig.feishu.drop_sockets();
    rig.feishu.wait_connection(2).await;
    rig.feishu.revoke_tokens();
    rig.feishu.inject(Fault::reset().on(CallKind::Send).once());
    rig.feishu.tap(&approval, "Allow").await;
    ids.push(rig.after(&approval.id, "planted-answer").await.id.clone());
    rig.ask("/planted-command", "no command").await;
    rig.drained().await;
    let erased = async || holding(&files_under(&rig.state_dir()), PLANTED).is_empty().then_some(());
    eventually("the bodies to leave the disk", erased).await;
    rig.kill().await;

    assert!(rig.log().contains("DEBUG"), "the log is not at its most talkative");
    let mut records = files_under(&rig.state_dir().join("audit"));
    assert!(!holding(&records, "allowed").is_empty());
    records.push(rig.path("log"));
    for text in ids.into_iter().chain([rig.workspace().display().to_string()]) {
        assert_eq!(holding(&records, &text), [""; 0].map(PathBuf::from), "{text}");
    }
    records.extend(files_under(&rig.state_dir()));
    secrets.extend(rig.feishu.credentials());
    for text in secrets.iter().map(String::as_str).chain([PLANTED]) {
        assert_eq!(holding(&records, text), [""; 0].map(PathBuf::from), "{text}");
    }
    rig.finish();
}

#[tokio::test]
async fn no_body_or_secret_is_left_behind_with_an_acp_agent() {
    let mut rig = traced();
    rig.add_scripted();
    rig.configure("agents.scripted.env.API_KEY = 'planted-key'");
    let prompt = "!raw planted-garbage\n!run echo planted-action\n!say planted-answer";
    search_after(rig, prompt, Vec::new()).await;
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn no_body_or_secret_is_left_behind_with_dsh() {
    let mut rig = traced();
    let dsh = rig.add_dsh(DSH).await;
    let steps = [dsh_steps::approval("echo planted-action"), ModelStep::say("planted-answer")];
    dsh.model.script("planted-prompt", steps);
    let url = dsh.process.printed_url();
    let token = url.split_once("token=").unwrap().1;
    search_after(rig, "planted-prompt", vec![token.into()]).await;
}
