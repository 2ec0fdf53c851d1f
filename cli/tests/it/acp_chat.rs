//! The same front end on an ACP agent, which says what that agent cannot do.

use larkrein_sim::feishu::{OTHER_USER, Say, USER};

use crate::rig::Rig;

#[tokio::test]
async fn sessions_models_and_commands_work_as_on_dsh() {
    let configured = "[agents.scripted]\nprovider = 'scripted'\nmodel = 'thorough'";
    let rig = Rig::scripted(configured).await;
    let help = rig.ask("、help", "/release").await;
    rig.feishu.tap(&help, "New session").await;
    rig.after(&help.id, "New scripted session").await;
    rig.ask("!describe", "mode default, model scripted/thorough").await;

    let providers = rig.ask("／ｍｏｄｅｌ", "Pick a provider").await;
    let models = rig.press(&providers, "offline (1)").await;
    // An ACP agent tells the efforts of its present model alone.
    rig.press(&models, "tiny").await;
    let providers = rig.ask("/model", "Now: offline/tiny").await;
    let efforts = rig.press(&*rig.press(&providers, "offline (1)").await, "✓ tiny").await;
    let labels: Vec<_> = efforts.buttons().into_iter().map(|button| button.label).collect();
    assert_eq!(labels, ["default", "low", "high", "Back"]);
    rig.press(&efforts, "low").await;
    rig.after(&providers.id, "offline/tiny, effort low").await;
    rig.ask("/effort high", "effort high").await;
    rig.ask("/about", "model offline/tiny, effort high").await;
    rig.ask("/abuot", "Did you mean /about?").await;
    rig.ask("/compact", "There is no command /compact").await;

    rig.ask("/new", "New scripted session").await;
    rig.ask("!describe", "model scripted/thorough, effort default, prompt 1").await;
    rig.ask("/ls", "app (2)").await;
    rig.ask("/use 2", "Bound to").await;
    rig.ask("!describe", "model offline/tiny, effort high, prompt 3").await;
    rig.ask("/Status", "Model: offline/tiny").await;
    rig.ask("/release", "Released").await;
    rig.ask("/model", "No session is bound").await;
    rig.finish();
}

#[tokio::test]
async fn tasks_stop_queue_and_fail_and_what_the_agent_cannot_do_is_said() {
    let mut rig = Rig::new();
    rig.add_scripted();
    std::fs::write(rig.agent_dir().join("no-steering"), "").unwrap();
    rig.start().await;
    let card = rig.ask("!plan Look, Leap\n!say Looking.\n!tools 1\n!wait", "▶ Look").await;
    rig.ask("/steer go left", "cannot be steered").await;
    rig.ask("／stop", "Queued messages go on to run (1)").await;
    rig.updated(&card, "Stopped").await;
    rig.feishu.wait_text("echo: go left").await;

    let failed = rig.ask("!fail 429 rate limit for account 4711", "RATE_LIMIT").await;
    assert!(failed.text().contains("Send it again in a while"));
    rig.wait_cards_final().await;
    assert_eq!(rig.count("4711"), 0);

    let approval = rig.ask("!run touch never", "Approval needed").await;
    std::fs::write(rig.agent_dir().join("no-load"), "").unwrap();
    rig.restart().await;
    rig.updated(&approval, "Void").await;
    assert!(rig.toast(&approval, "Allow").await.contains("decided nothing"));
    rig.ask("go on", "could not restore the earlier conversation").await;
    rig.wait_cards_final().await;
    assert!(!rig.workspace().join("never").exists());
    rig.finish();
}

#[tokio::test]
async fn secrets_and_hidden_arguments_stay_off_every_version_of_every_message() {
    let two_users = format!("access.allowed_open_ids = ['{USER}', '{OTHER_USER}']");
    let mut rig = Rig::scripted(&two_users).await;
    let password = "c0rrect-h0rse-battery";
    let command = format!("!run echo postgres://app:{password}@db.test/shop > seen.txt");
    let said = rig.feishu.say(format!("{command}\n!say-file seen.txt"));
    let approval = rig.titled(&said, "Approval needed").await;
    assert!(approval.text().contains("@db.test/shop > seen.txt"));
    let by_other = larkrein_sim::feishu::Tap::button("Allow").by(OTHER_USER);
    assert!(rig.toast(&approval, by_other).await.contains("Only the person who bound"));
    rig.ask(Say::text("/stop").by(OTHER_USER), "Nothing is running").await;
    rig.feishu.tap(&approval, "Allow").await;
    rig.after(&approval.id, "postgres://app:").await;
    rig.ask(format!("!say it is {}", rig.feishu.app_secret()), "it is ").await;
    rig.wait_cards_final().await;

    rig.configure("cards.show_commands = false");
    rig.restart().await;
    let approval = rig.ask("!run true quiet-argument\n!say Ran.", "Arguments are kept off").await;
    rig.feishu.tap(&approval, "Allow").await;
    rig.feishu.wait_text("Ran.").await;
    rig.wait_cards_final().await;

    let sent = rig.feishu.sent();
    let shown = sent.iter().flat_map(|message| message.history()).collect::<String>() + &rig.log();
    for kept in [password, rig.feishu.app_secret(), "quiet-argument"] {
        assert!(!shown.contains(kept), "{kept}");
    }
    rig.finish();
}
