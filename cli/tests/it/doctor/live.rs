//! The walk of `doctor --live`, with the test as the owner.

use larkrein_sim::feishu::{CallKind, Console, Fault, Tap};

use super::Report;
use crate::rig::Rig;

/// `answers` are to the questions on the allowance, the update and the text.
async fn walk(rig: &Rig, answers: [&str; 3], form: Tap, status: i32) -> Report {
    let mut talk = rig.talk(rig.command(&["doctor", "--live", "--json"]));
    let code = rig.feishu.say(talk.code("private chat: ").await);
    let card = rig.titled(&code, "Hello").await;
    rig.feishu.tap(&card, "Tap me").await;
    for (question, answer) in
        ["calls a month", "on both? ", "for character?"].into_iter().zip(answers)
    {
        talk.answer(question, answer).await;
    }
    assert_eq!(rig.feishu.message(&card.id).title(), "doctor 3");
    assert!(rig.titled(&code, "doctor 4").await.text().contains("></at> &lt; &#60;"));
    let card = rig.titled(&code, "doctor 6").await;
    rig.feishu.tap(&card, form).await;

    rig.feishu.set_console(Console { dead_connections: 1, ..Console::default() });
    let counts = rig.feishu.count(CallKind::Connections);
    talk.answer("just done so?", "y").await;
    // A call is listed before it is answered, so only the second shows that the first was.
    rig.feishu.wait_calls(CallKind::Connections, counts + 2).await;
    rig.feishu.set_console(Console::default());
    let printed = talk.ends(status, "findings").await;
    let json = printed.split_once("{\n").unwrap().1.rsplit_once('}').unwrap().0;
    // Finding the limit means passing it once.
    assert!(rig.feishu.violations().iter().all(|it| it.contains("table number over limit")));
    Report::read(&format!("{{{json}}}"))
}

#[tokio::test]
async fn the_walk_goes_through_a_running_daemon() {
    let rig = Rig::scripted("").await;
    rig.ask("/help", "/stop").await;
    // What the update meets if it overtakes the daemon's answer to the tap.
    rig.feishu.inject(Fault::card_locked().on(CallKind::Patch).once());
    let form = Tap::button("Tap me").field("A", true);
    walk(&rig, ["１０,000", "maybe\nY", "是"], form, 0)
        .await
        .has("ok", "1 messages", "arrived")
        .has("ok", "1 taps", "arrived")
        .has("ok", "2 allowance", "10000")
        .has("ok", "3 updates", "you saw")
        .has("ok", "4 literal text", "you saw")
        .has("ok", "5 tables", "3 tables and not 4")
        .has("ok", "6 forms", "ticked")
        .has("ok", "7 dead connection", "counted")
        .has("unknown", "8 Lark", "base_url");
    assert_eq!((rig.feishu.connections_made(), rig.prompts().len()), (1, 0));
}

#[tokio::test]
async fn without_a_daemon_it_reports_what_went_wrong_and_loses_no_message() {
    let mut rig = Rig::healthy();
    let mut talk = rig.talk(rig.command(&["doctor", "--live", "--wait", "2s"]));
    rig.feishu.wait_connected().await;
    rig.feishu.say("a task for later");
    talk.answer("calls a month", "\n\n").await;
    let printed = talk.ends(1, "the code did not arrive").await;
    assert!(printed.contains("no tap arrived") && printed.contains("not checked: it needs a tap"));
    rig.feishu.wait_disconnected().await;

    let form = Tap::button("Tap me").field("B", true);
    let report = walk(&rig, ["500", "n", ""], form, 1).await;
    report.has("failed", "2 allowance", "monthly_calls = 500").has("unknown", "4 literal text", "");
    assert_eq!(report.failed(), ["2 allowance", "3 updates", "6 forms"]);

    rig.start().await;
    rig.feishu.redeliver_unacknowledged();
    crate::rig::eventually("the task", async || rig.prompts().pop()).await;
    assert_eq!(rig.prompts(), ["a task for later"]);
}
