//! A real dsh's sessions, queue, models and commands, from the chat.

use std::fs;

use larkrein_sim::feishu::Message;
use larkrein_sim::{ModelGate, ModelStep, dsh_steps};
use serde_json::json;

use crate::rig::Rig;
use crate::rig_agents::DSH;

fn rows(card: &Message) -> Vec<String> {
    let labels = card.buttons().into_iter().map(|button| button.label);
    labels.filter(|label| label.contains(" · ")).collect()
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn sessions_are_listed_by_the_page_and_bound_cold_or_busy() {
    let mut rig = Rig::new();
    let dsh = rig.add_dsh(DSH).await;
    let (site, outside) = (rig.code().join("网站"), rig.path("home/code-private"));
    [&site, &outside].into_iter().try_for_each(fs::create_dir).unwrap();
    let mut sessions = Vec::new();
    for folder in [&site].into_iter().chain([&rig.workspace(); 8]).chain([&outside]) {
        let session = dsh.web.create(folder).await;
        dsh.web.prompt(&session, &format!("history {}", sessions.len())).await;
        dsh.web.logged(&session, "turn/end", 1).await;
        sessions.push(session);
    }
    // Only a session that has been written out and not loaded since is cold.
    dsh.process.kill().await;
    dsh.process.launch().await;
    rig.configure(&format!("agents.dsh.url = '{}'", dsh.process.printed_url()));
    rig.start().await;

    let top = rig.ask("/ls", "Pick a workspace").await;
    let workspaces: Vec<_> = top.buttons().into_iter().map(|button| button.label).collect();
    assert_eq!(workspaces, ["app (8)", "网站 (1)"]);
    let first = rig.press(&top, "app (8)").await;
    assert_eq!(rows(&first).len(), 7);
    let second = rig.press(&first, "Next").await;
    assert_eq!(rows(&second).len(), 1);
    let listed = dsh.web.call("session/list", json!({"_request": {}})).await;
    for (index, row) in rows(&first).iter().chain(&rows(&second)).enumerate() {
        let mut items = listed["items"].as_array().unwrap().iter();
        let item = items.find(|item| item["sessionId"] == sessions[8 - index]).unwrap();
        assert_eq!(item["agentAvailable"], false, "the session is cold");
        let title = item["projections"]["values"]["title"].as_str().unwrap_or("Untitled");
        assert!(row.starts_with(&format!("{}. {title} · ", index + 1)), "{row}");
    }
    for shown in &second.versions {
        assert!(!shown.content.contains("/code"));
        assert!(sessions.iter().all(|session| !shown.content.contains(session)));
    }
    rig.press(&second, &rows(&second)[0]).await;
    rig.after(&top.id, "Bound to").await;
    rig.ask("wake up", "echo: wake up").await;
    rig.ask("/status", &sessions[1]).await;
    rig.ask(format!("/use {}", sessions[9]), "No session in the allowed workspaces").await;

    let gate = ModelGate::default();
    dsh.model.script("long job", [ModelStep::hold(&gate), ModelStep::say("Job finished.")]);
    dsh.web.prompt(&sessions[0], "long job").await;
    gate.reached().await;
    let card = rig.ask("/use 9", "From the computer: long job").await;
    rig.wait_status("State: running").await;
    gate.open();
    rig.feishu.wait_text("Job finished.").await;
    rig.updated(&card, "Done").await;
    assert_eq!(rig.count(": history"), 0);
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn stop_ends_the_running_turn_and_every_queued_message_goes_on_to_run() {
    let (rig, dsh) = Rig::dsh(DSH, "").await;
    for (round, ours, theirs) in [(1, true, false), (2, true, true), (3, false, true)] {
        let (gate, job) = (ModelGate::default(), format!("job {round}"));
        dsh.model.script(&job, [ModelStep::hold(&gate), ModelStep::say("Never said.")]);
        let card = rig.ask(job.as_str(), "Working").await;
        gate.reached().await;
        let mut queued = Vec::new();
        if theirs {
            queued.push(format!("from the desk {round}"));
            dsh.web.prompt(&dsh.session().await, &queued[0]).await;
        }
        if ours {
            queued.push(format!("from the chat {round}"));
            rig.ask(format!("from the chat {round}"), "Queued").await;
        }
        rig.wait_status(&format!("Queued: {}", queued.len())).await;
        if round == 1 {
            rig.feishu.tap(&card, "Stop").await;
        } else {
            rig.ask("/stop", &format!("go on to run ({})", queued.len())).await;
        }
        rig.updated(&card, "Stopped").await;
        for text in &queued {
            rig.feishu.wait_text(&format!("echo: {text}")).await;
            assert_eq!(dsh.model.times_begun(text), 1);
        }
    }
    rig.wait_cards_final().await;
    rig.ask("/stop", "Nothing is running").await;
    assert_eq!(rig.count("Never said."), 0);
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_model_configured_or_chosen_applies_to_the_session_alone() {
    let mut rig = Rig::new();
    let dsh = rig.add_dsh(DSH).await;
    let default = dsh.web.default_model().await;
    assert_eq!(default["model"], "deepseek-flash");
    let provider = default["provider"].as_str().unwrap();
    rig.configure(&format!("[agents.dsh]\nprovider = '{provider}'\nmodel = 'deepseek-v4-pro'"));
    rig.start().await;
    rig.ask("one", "echo: one").await;
    assert_eq!(dsh.model.begun("one").await.model, "deepseek-v4-pro");
    assert_eq!(dsh.web.default_model().await, default);

    let providers = rig.ask("/model", "Pick a provider").await;
    let models = rig.press(&providers, &providers.buttons()[0].label).await;
    let flash = models.buttons().into_iter().find(|it| it.label.to_lowercase().contains("flash"));
    rig.press(&*rig.press(&models, &flash.unwrap().label).await, "low").await;
    rig.after(&providers.id, "deepseek-flash, effort low").await;
    rig.ask("two", "echo: two").await;
    assert_eq!(dsh.model.begun("two").await.model, "deepseek-flash");
    rig.ask("/effort bogus", "off, low, high, max").await;
    rig.ask("/effort MAX", "effort max").await;
    let status = rig.ask("/status", "Effort: max").await;
    for fact in ["Agent: dsh", "deepseek-flash", "idle", "Feishu: connected", "dsh: connected"] {
        assert!(status.text().contains(fact), "{fact}");
    }
    assert_eq!(dsh.web.default_model().await, default);

    dsh.process.kill().await;
    rig.wait_status("does not answer").await;
    rig.ask("/compact", "/compact did not run. dsh does not answer").await;
    assert!(!rig.ask("/ls", "dsh does not answer").await.text().contains("no sessions"));
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn its_own_commands_pass_through_and_wider_permissions_need_confirming() {
    let (rig, dsh) = Rig::dsh(DSH, "").await;
    // The second comes before dsh has made the session, and waits for it.
    rig.feishu.say("/new");
    rig.ask("/compcat", "Did you mean /compact?").await;
    rig.ask("/permission", "workspace-write").await;

    let widen = "/permission danger-full-access";
    rig.press(&*rig.ask(widen, "Widen the agent's permissions?").await, "Cancel").await;
    let now = rig.ask("/permission", "current").await;
    assert!(now.text().contains("current preset workspace-write"));
    let asked = rig.ask("／Permission danger-full-access", "Widen").await;
    rig.press(&asked, "Confirm").await;
    rig.after(&asked.id, "danger-full-access").await;
    rig.ask("/permission", "current preset danger-full-access").await;
    rig.ask("/permission read-only", "read-only").await;
    assert_eq!(rig.count("Widen"), 0, "only the narrowest level passes unasked");
    assert_eq!(dsh.model.requests(), []);

    rig.ask("hello", "echo: hello").await;
    rig.ask("/compact", "ompact").await;
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_task_keeps_one_card_through_its_plan_its_subagent_and_a_failure() {
    let (rig, dsh) = Rig::dsh(DSH, "cards.progress_detail = 'full'").await;
    let gate = ModelGate::default();
    let todos = json!({"todos": [{"content": "Count the files", "status": "in_progress"}]});
    dsh.model.script("child", [ModelStep::hold(&gate), ModelStep::say("The child's own words.")]);
    dsh.model.script(
        "delegate",
        [
            ModelStep::call("todo_write", todos),
            dsh_steps::subagent("child"),
            ModelStep::say("Started."),
            ModelStep::say("There are 3 files."),
        ],
    );
    let card = rig.ask("delegate", "Working in the background").await;
    gate.open();
    rig.feishu.wait_text("There are 3 files.").await;
    let card = rig.updated(&card, "Done").await;
    for fact in ["Count the files", "delegating", "Tokens:"] {
        assert!(card.text().contains(fact), "{fact}");
    }
    assert_eq!((rig.count("Done"), rig.count("own words")), (1, 0));
    rig.ask("/ls", "app (1)").await;

    dsh.model.script("doomed", [ModelStep::fail_times(500, 1), ModelStep::fail(401)]);
    let failed = rig.titled(&rig.feishu.say("doomed"), "Failed").await;
    assert!(failed.text().contains("(AUTH; retries: 1). Check the model's API key"));
    let ends = dsh.web.log(&dsh.session().await).await;
    let providers = ends.iter().find_map(|it| it["data"]["reason"]["error"]["message"].as_str());
    rig.ask("better now", "echo: better now").await;
    assert_eq!(rig.count(providers.unwrap()), 0);
    rig.wait_cards_final().await;
    rig.finish();
}
