//! Groups, mentions and topics.

use larkrein_sim::agent::journal;
use larkrein_sim::feishu::{GROUP, OTHER_USER, Say, Tap, USER};

use crate::phone::PNG;
use crate::rig::Rig;

async fn in_a_group() -> Rig {
    Rig::scripted(&format!("access.allowed_groups = ['{GROUP}']")).await
}

fn to_bot(text: &str) -> Say {
    Say::text(text).in_group(GROUP).mentioning_bot()
}

#[tokio::test]
async fn f19_only_an_allowed_persons_mention_in_an_allowed_group_is_heard() {
    let rig = in_a_group().await;
    for unheard in [
        Say::text("@_all release at five").in_group(GROUP),
        Say::text("no mention").in_group(GROUP),
        Say::text("a namesake").in_group(GROUP).mentioning("ou_namesake", "larkrein"),
        to_bot("a stranger").by(OTHER_USER),
        to_bot("another group").in_group("oc_unlisted"),
    ] {
        assert_eq!(rig.feishu.wait_ack(&rig.feishu.say(unheard)).await, 200);
    }
    rig.wait_log("oc_unlisted").await;
    rig.ask(to_bot("@_user_1 /status"), "No session is bound").await;
    assert_eq!(rig.feishu.sent().len(), 1);

    let fix = to_bot("@_user_1 use the fix from @_user_2").mentioning(OTHER_USER, "李雷");
    let answer = rig.ask(fix, "echo:").await;
    assert_eq!(rig.prompts(), ["use the fix from @李雷"]);
    rig.ask(to_bot("go on").quoting(&answer.id), "go on").await;
    // A picture cannot mention anyone, so it is quoted.
    let picture = rig.feishu.say(Say::image(PNG).in_group(GROUP));
    rig.ask(to_bot("what is this?").quoting(&picture), "what is this?").await;
    rig.ask(to_bot(""), "larkrein help").await;

    let turns = journal(&rig.agent_dir());
    assert!(turns.iter().all(|turn| turn.session == turns[0].session));
    assert_eq!((turns.len(), turns[2].images.len()), (3, 1));
    assert!(rig.feishu.sent().iter().all(|sent| sent.chat == GROUP && sent.thread.is_none()));
    rig.finish();
}

#[tokio::test]
async fn f21_each_topic_has_its_own_session_and_keeps_its_messages() {
    let mut rig = in_a_group().await;
    let one = rig.feishu.say(to_bot("!run echo 1 > one.txt\n!say first topic").starting_topic());
    let approval = rig.feishu.wait_button("Allow").await;
    let two = rig.feishu.say(to_bot("second topic").starting_topic());
    let threads = [&one, &two].map(|root| rig.feishu.message(root).thread.clone());
    assert_eq!(approval.thread, threads[0]);
    assert_eq!(rig.after(&two, "echo: second topic").await.thread, threads[1]);

    let refused = rig.feishu.tap(&approval, Tap::button("Allow").by(OTHER_USER)).await;
    assert!(refused.toast.unwrap().text.contains("not allowed"));
    rig.feishu.say(to_bot("/stop").by(OTHER_USER).in_topic(&one));
    rig.ask(to_bot("/stop").in_topic(&two), "Nothing is running").await;
    assert_eq!(rig.text_of("one.txt"), None);
    rig.feishu.tap(&approval, "Allow").await;
    assert_eq!(rig.after(&approval.id, "first topic").await.thread, threads[0]);

    rig.restart().await;
    rig.put("long.md", "一段很长的话。\n\n".repeat(2000) + "THE-END");
    let start = rig.feishu.say(to_bot("!say-file long.md").in_topic(&one));
    rig.after(&start, "THE-END").await;
    rig.media(&rig.feishu.say(to_bot("/get one.txt").in_topic(&one))).await;
    let later = rig.feishu.messages().into_iter().skip_while(|message| message.id != start);
    assert!(later.into_iter().all(|message| message.thread == threads[0]));
    assert!(rig.feishu.sent().iter().all(|message| message.thread.is_some()));

    let turns = journal(&rig.agent_dir());
    assert_eq!(turns[2].text, "!say-file long.md", "a topic's root is no quotation");
    assert!(turns[0].session == turns[2].session && turns[0].session != turns[1].session);
    rig.finish();
}

#[tokio::test]
async fn an_allowed_colleague_sends_tasks_but_decides_nothing_in_anothers_session() {
    let people = format!("allowed_open_ids = ['{USER}', '{OTHER_USER}']");
    let rig = Rig::scripted(&format!("[access]\n{people}\nallowed_groups = ['{GROUP}']")).await;
    let done = rig.task_done(to_bot("!write a.txt one")).await;
    let colleague = |text| to_bot(text).by(OTHER_USER);
    let question = rig.ask(to_bot("/undo"), "Undo these changes?").await;
    rig.feishu.tap(&question, Tap::button("Confirm").by(OTHER_USER)).await;
    rig.feishu.tap(&done, Tap::button("Undo").by(OTHER_USER)).await;
    rig.after(&question.id, "Only the person who bound").await;

    let approval = rig.ask(colleague("!run touch ran\n!say finished"), "Approval needed").await;
    let tapped = rig.feishu.tap(&approval, Tap::button("Allow").by(OTHER_USER)).await;
    assert!(tapped.toast.unwrap().text.contains("Only the person who bound"));
    for command in ["/stop", "/steer faster", "/undo", "/release", "/new app"] {
        rig.ask(colleague(command), "Only the person who bound").await;
    }
    rig.feishu.tap(&approval, "Reject").await;
    rig.after(&approval.id, "finished").await;
    assert_eq!((rig.text_of("a.txt"), rig.text_of("ran")), (Some("one\n".into()), None));
    rig.finish();
}
