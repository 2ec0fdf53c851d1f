//! A real dsh's approvals and questions, raced between the chat and its Web GUI.

use std::sync::Arc;

use larkrein_sim::feishu::{Message, OTHER_USER, Tap};
use larkrein_sim::{ModelStep, dsh_steps};
use serde_json::json;

use crate::rig::Rig;
use crate::rig_agents::{DSH, Dsh};

/// Starts a task that takes `step`, and returns the card with `button` that it leads to.
async fn asking(rig: &Rig, dsh: &Dsh, name: &str, step: ModelStep, button: &str) -> Arc<Message> {
    dsh.model.script(name, [step, ModelStep::say(format!("End of {name}."))]);
    rig.feishu.wait_after(&rig.feishu.say(name), |card| card.button(button).is_some()).await
}

async fn asking_to_touch(rig: &Rig, dsh: &Dsh, name: &str) -> Arc<Message> {
    asking(rig, dsh, name, dsh_steps::approval(&format!("touch {name}")), "Allow").await
}

/// What the model was told of its step, once the task has ended.
async fn result(rig: &Rig, dsh: &Dsh, name: &str) -> String {
    rig.feishu.wait_text(&format!("End of {name}.")).await;
    dsh.model.requests().pop().unwrap().tool_results.concat()
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn an_approval_is_won_by_whichever_side_decides_first() {
    let (rig, dsh) = Rig::dsh(DSH, "").await;
    let ran = |name: &str| rig.workspace().join(name).exists();

    let card = asking_to_touch(&rig, &dsh, "chat-allows").await;
    for fact in ["bash", "It needs wider access.", "touch chat-allows"] {
        assert!(card.text().contains(fact), "{fact}");
    }
    assert_eq!(card.button("Open Web GUI").unwrap().url, Some(dsh.process.url()));
    let allow = Tap::button("Allow");
    assert!(rig.toast(&card, allow.clone().by(OTHER_USER)).await.contains("not allowed"));
    assert!(rig.toast(&card, allow.on_forwarded_copy()).await.contains("forwarded copy"));
    assert!(!ran("chat-allows"));
    assert_eq!(rig.toast(&card, "Allow").await, "Sent to the agent");
    assert_ne!(rig.toast(&card, "Reject").await, "Sent to the agent");
    result(&rig, &dsh, "chat-allows").await;
    assert_eq!(rig.updated(&card, "Allowed").await.title(), "Allowed");
    assert!(ran("chat-allows"));

    let card = asking_to_touch(&rig, &dsh, "chat-rejects").await;
    rig.feishu.tap(&card, "Reject").await;
    result(&rig, &dsh, "chat-rejects").await;
    assert_eq!(rig.updated(&card, "Rejected").await.title(), "Rejected");
    assert!(!ran("chat-rejects"));

    let session = dsh.session().await;
    for (name, allowed, verdict, late) in [
        ("web-allows", true, "Allowed on the computer", "Reject"),
        ("web-rejects", false, "Rejected on the computer", "Allow"),
    ] {
        let card = asking_to_touch(&rig, &dsh, name).await;
        dsh.web.decide(&session, allowed).await;
        assert_eq!(rig.updated(&card, verdict).await.buttons(), []);
        assert_eq!(rig.toast(&card, late).await, format!("This tap decided nothing: {verdict}"));
        result(&rig, &dsh, name).await;
        assert_eq!(ran(name), allowed);
    }
    rig.wait_cards_final().await;
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn after_a_restart_a_request_is_answered_if_dsh_still_holds_it_and_else_void() {
    let (mut rig, dsh) = Rig::dsh(DSH, "").await;
    let card = asking_to_touch(&rig, &dsh, "held").await;
    rig.restart().await;
    rig.feishu.tap(&card, "Allow").await;
    result(&rig, &dsh, "held").await;
    assert!(rig.workspace().join("held").exists());
    rig.updated(&card, "Allowed").await;
    assert_eq!(rig.count("Approval needed"), 0);

    let card = asking_to_touch(&rig, &dsh, "dropped").await;
    rig.kill().await;
    dsh.web.cancel(&dsh.session().await).await;
    rig.start().await;
    rig.updated(&card, "Void").await;
    assert!(rig.toast(&card, "Allow").await.contains("decided nothing"));
    rig.wait_cards_final().await;
    assert!(!rig.workspace().join("dropped").exists());
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn questions_and_plans_are_answered_by_form_by_typing_or_at_the_desk() {
    let (rig, dsh) = Rig::dsh(DSH, "").await;
    let options = |labels: [&str; 3]| labels.map(|label| json!({"label": label}));
    let questions = json!({"questions": [
        {"id": "c", "question": "Colour?", "options": options(["Red", "Green", "Blue"])},
        {"id": "s", "question": "Sizes?", "options": options(["S", "M", "L"]), "multi_select": true},
        {"id": "n", "question": "Name?"},
    ]});
    let survey = ModelStep::call("ask_user_question", questions);
    let expected = json!({"answers": [
        {"id": "c", "selected": ["Blue"]},
        {"id": "s", "selected": ["S", "L"]},
        {"id": "n", "selected": [], "custom": "小蓝"},
    ]});
    let answers = async |name| {
        serde_json::from_str::<serde_json::Value>(&result(&rig, &dsh, name).await).unwrap()
    };

    let card = asking(&rig, &dsh, "by form", survey.clone(), "Submit").await;
    let partly = Tap::button("Submit").field("Choose one", "3. Blue");
    assert_eq!(rig.toast(&card, partly.clone()).await, "Question 2 has no answer yet.");
    let filled = partly.field("1. S", true).field("3. L", true).field("Your answer", "小蓝");
    rig.feishu.tap(&card, filled).await;
    assert_eq!(answers("by form").await, expected);
    assert!(rig.updated(&card, "Answered").await.text().contains("S, L"));

    let card = asking(&rig, &dsh, "by typing", survey, "Submit").await;
    rig.ask("blue", "Question 2: Sizes?").await;
    rig.ask("１、３", "Question 3: Name?").await;
    rig.ask("小蓝", "Sent to the agent as your answer").await;
    assert_eq!(answers("by typing").await, expected);
    rig.updated(&card, "Answered").await;

    let step = dsh_steps::question("Ship it?", &["Yes", "No"]);
    let card = asking(&rig, &dsh, "at the desk", step, "Submit").await;
    dsh.web.answer(&dsh.session().await, &["No"]).await;
    rig.updated(&card, "Answered on the computer").await;
    rig.wait_cards_final().await;

    rig.ask("/plan", "lan mode").await;
    let plan =
        ModelStep::call("exit_plan_mode", json!({"plan": "# Plan\n\nRename **all** of it."}));
    let card = asking(&rig, &dsh, "think first", plan, "Submit").await;
    assert!(card.text().contains("Rename all of it."));
    let approve = card.fields()[0].options[0].0.clone();
    rig.feishu.tap(&card, Tap::button("Submit").field("Choose one", approve)).await;
    assert!(result(&rig, &dsh, "think first").await.contains("Plan approved"));
    rig.wait_cards_final().await;
    rig.finish();
}
