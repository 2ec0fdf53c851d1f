//! Messages sent during a turn wait, or join it.

use larkrein_sim::agent::sample_project;
use larkrein_sim::feishu::{Say, Tap};
use larkrein_sim::{ModelGate, ModelStep, dsh_steps};
use serde_json::Value;

use crate::phone::PNG;
use crate::rig::{Rig, eventually};
use crate::rig_agents::DSH;

const BUSY: &str = "!write a.txt one\n!wait ../go\n!say finished";

/// The scripted agent in the middle of a turn, with a quirk or none.
async fn busy(quirk: Option<&str>) -> (Rig, String) {
    let mut rig = Rig::new();
    rig.add_scripted();
    quirk.into_iter().for_each(|name| std::fs::write(rig.agent_dir().join(name), "").unwrap());
    rig.start().await;
    let first = rig.feishu.say(BUSY);
    rig.prompted(BUSY).await;
    (rig, first)
}

fn let_go(rig: &Rig) {
    std::fs::write(rig.code().join("go"), "").unwrap();
}

#[tokio::test]
async fn a_queued_message_is_steered_removed_or_run_in_its_turn() {
    let (rig, first) = busy(None).await;
    let mut cards = Vec::new();
    for text in ["go left", "never mind", "nor this", "afterwards"] {
        cards.push(rig.titled(&rig.feishu.say(text), "Queued").await);
    }
    rig.feishu.tap(&cards[0], "Steer now").await;
    rig.updated(&cards[0], "This joins the running task").await;
    rig.feishu.tap(&cards[1], "Remove").await;
    rig.updated(&cards[1], "Removed").await;
    let queue = rig.ask("/queue", "Waiting: 2").await;
    assert!(queue.text().contains("1. nor this") && queue.text().contains("2. afterwards"));
    rig.feishu.tap(&queue, Tap::button("Remove").nth(0)).await;
    rig.updated(&cards[2], "Removed").await;
    rig.feishu.say("/steer then right");
    rig.prompted("then right").await;

    let_go(&rig);
    let answer = rig.after(&first, "finished").await;
    assert!(answer.text().contains("steered: go left") && answer.text().contains("then right"));
    rig.after(&answer.id, "echo: afterwards").await;
    rig.updated(&cards[0], "Done").await;
    assert_eq!(rig.prompts(), [BUSY, "go left", "then right", "afterwards"]);
    assert_eq!(rig.count("finished"), 1);
    assert!(!rig.feishu.tap(&cards[3], "Steer now").await.toast.unwrap().text.contains("Steering"));
    rig.ask("/diff", "+one").await;
    rig.ask("/steer with nothing running", "echo: with nothing running").await;
    rig.ask("/queue", "No messages are waiting").await;
    rig.finish();
}

#[tokio::test]
async fn an_agent_that_cannot_be_steered_gets_the_message_afterwards() {
    let (rig, first) = busy(Some("no-steering")).await;
    rig.ask("/steer go left", "cannot be steered").await;
    assert_eq!(rig.prompts(), [BUSY]);
    let_go(&rig);
    rig.after(&rig.after(&first, "finished").await.id, "echo: go left").await;
    assert_eq!(rig.prompts(), [BUSY, "go left"]);
    rig.finish();
}

#[tokio::test]
async fn a_steer_that_just_misses_its_turn_runs_once_by_itself() {
    let (rig, _) = busy(Some("ends-when-steered")).await;
    rig.ask("/steer go left", "echo: go left").await;
    assert_eq!(rig.prompts(), [BUSY, "go left"]);
    rig.finish();
}

#[tokio::test]
async fn the_demos_long_task_can_be_steered() {
    let rig = Rig::scripted("").await;
    sample_project(&rig.workspace()).unwrap();
    rig.ask("Watch the files for two minutes", "Steer now").await;
    rig.ask("/steer enough", "You said “enough”").await;
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn dsh_takes_words_and_pictures_into_its_open_turn() {
    let (rig, dsh) = Rig::dsh(DSH, "").await;
    let (early, late) = (ModelGate::default(), ModelGate::default());
    let (write, answer) = (dsh_steps::write("a.txt", "one\n"), ModelStep::say("The report."));
    dsh.model.script("long job", [ModelStep::hold(&early), write, ModelStep::hold(&late), answer]);
    let first = rig.feishu.say("long job");
    early.reached().await;
    let session = dsh.session().await;
    let arrived = async |text: &str| {
        let holds = |record: &Value| record.to_string().contains(text);
        eventually(text, async || dsh.web.log(&session).await.into_iter().find(holds)).await;
    };
    let left = rig.titled(&rig.feishu.say(Say::captioned("go left", [PNG])), "Queued").await;
    let dropped = rig.titled(&rig.feishu.say("never mind"), "Queued").await;
    rig.titled(&rig.feishu.say("afterwards"), "Queued").await;
    rig.feishu.tap(&left, "Steer now").await;
    rig.feishu.tap(&dropped, "Remove").await;
    arrived("go left").await;
    early.open();

    // This one comes while the model writes its answer, which must not give way to the reply.
    late.reached().await;
    rig.feishu.say("/steer and thanks");
    arrived("and thanks").await;
    late.open();
    let mut last = first;
    for text in ["The report.", "echo: and thanks", "echo: afterwards"] {
        last = rig.after(&last, text).await.id.clone();
        assert_eq!(rig.count(text), 1);
    }
    let requests = dsh.model.requests();
    let heard: Vec<_> = requests.iter().flat_map(|request| &request.prompts).collect();
    assert_eq!(heard, ["long job", "go left", "and thanks", "afterwards"]);
    assert_eq!((requests[1].images, requests[1].tool_results.len()), (1, 1));
    dsh.web.logged(&session, "turn/end", 2).await;
    let log = dsh.web.log(&session).await;
    assert_eq!(log.iter().filter(|record| record["type"] == "turn/end").count(), 2);
    rig.updated(&left, "Done").await;

    let question = rig.ask("/undo", "a.txt  +1 −0").await;
    rig.feishu.tap(&question, "Confirm").await;
    rig.titled(&question.id, "Undone").await;
    assert_eq!(rig.text_of("a.txt"), None);
    rig.finish();
}
