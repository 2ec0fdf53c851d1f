//! Approvals and questions.

use insta::assert_snapshot;
use larkrein_core::ports::*;

use crate::world::chat::{Api, Fault, buttons};
use crate::world::*;

fn working() -> World {
    let mut world = World::bound();
    world.user_says("ship it");
    world
}

#[test]
fn f22_the_whole_command_is_shown_and_only_the_owners_first_tap_counts() {
    let mut world = working();
    let command = format!(
        "{}cat <file> && echo **x** &amp;\ngit push --force",
        "echo padding;\n".repeat(250)
    );
    world.delayed.push("Sent(");
    let request = world.agent_asks(&command);
    assert!(world.last().contains(&command));
    let allow = world.button("Allow");
    assert_eq!(
        world.press(Tap { user: STRANGER.into(), ..allow.clone() }),
        "!You are not allowed to do that."
    );
    assert!(
        world
            .press(Tap { action: allow.action.replace("allow", "reject"), ..allow.clone() })
            .starts_with('!')
    );
    assert!(world.responses().is_empty());
    assert_eq!(world.press(allow.clone()), "Sent to the agent", "the send has not even returned");
    world.delayed.clear();
    world.advance(seconds(2));
    assert_eq!(world.press(allow), "!This tap decided nothing: Allowed");
    assert_eq!(world.responses(), [(request, Response::Allow)]);
    let card = world.sent().pop().unwrap();
    assert_eq!((card.title(), buttons(card.content())), ("Allowed".into(), vec![]));
}

#[test]
fn a_tap_on_a_forwarded_copy_decides_nothing() {
    let mut world = working();
    world.agent_asks("make deploy");
    let toast = world.press(Tap { message: "om_copy".into(), ..world.button("Allow") });
    assert_eq!(toast, "!This card is a forwarded copy or too old, so the tap did nothing.");
    assert!(world.responses().is_empty());
}

#[test]
fn a_tasks_requests_share_a_card_and_each_side_can_win_one() {
    let mut world = working();
    let (first, second) =
        (world.agent_asks("make build"), world.agent_asks("echo safe\u{202e}\rrm -rf ~"));
    world.advance(seconds(5));
    let both = world.transcript();
    let allow_first = world.button("Allow");
    world.hanging.push("Respond(");
    world.press(allow_first.clone());
    assert_eq!(world.press(allow_first), "!You have already decided this.");
    world.agent_does(|agent, session| agent.settle(session, &first, Outcome::Rejected));
    world.hanging.clear();
    world.advance(seconds(5));
    world.tap("Allow");
    world.advance(seconds(5));
    assert_eq!(world.responses(), [(second, Response::Allow)]);
    assert_snapshot!(format!("{both}\n{}", world.transcript()));
}

#[test]
fn a_command_too_long_for_a_card_is_sent_whole_or_cannot_be_allowed() {
    let mut world = working();
    let command = "写入一行\n".repeat(4000);
    world.agent_asks(&command);
    let parts = world.sent().into_iter().filter_map(|sent| {
        Some(sent.text().strip_prefix("To approve")?.split_once(":\n")?.1.to_owned())
    });
    assert_eq!(parts.collect::<String>(), format!("needs the network\n\n{command}"));
    assert_eq!(world.tap("Allow"), "Sent to the agent");
    world.agent_asks(&"x".repeat(300_000));
    let labels: Vec<_> = buttons(world.sent().last().unwrap().content())
        .into_iter()
        .map(|(label, _)| label)
        .collect();
    assert_eq!(labels, ["Reject", "Open Web GUI"]);
}

#[test]
fn many_large_requests_never_outgrow_their_card() {
    let mut world = working();
    let requests: Vec<_> = (0..12)
        .map(|index| world.agent_asks(&format!("{index} {}", "\"".repeat(900 + 250 * index))))
        .collect();
    for _ in &requests {
        world.advance(seconds(2));
        world.tap("Allow");
    }
    assert_eq!(
        world.responses(),
        requests.into_iter().map(|id| (id, Response::Allow)).collect::<Vec<_>>()
    );
}

#[test]
fn show_commands_off_keeps_arguments_off_every_version_of_the_card() {
    let mut world = World::with(|settings| settings.cards.show_commands = false).bind();
    world.user_says("ship it");
    world.agent_asks("scp plans.pdf elsewhere:");
    let asking = world.last();
    world.tap("Allow");
    world.advance(seconds(5));
    assert_snapshot!(format!("{asking}\n\n{}", world.last()));
}

#[test]
fn after_a_restart_a_request_is_answered_if_the_agent_holds_it_and_void_if_not() {
    let mut world = working();
    let request = world.agent_asks("make deploy");
    world.crash();
    let allow = world.button("Allow");
    world.deliver(ChatEvent::Tap(allow));
    world.restart();
    world.advance(seconds(5));
    assert_eq!(world.responses(), [(request, Response::Allow)]);
    assert_eq!(world.shown("make deploy"), 1, "a replayed request makes no second card");

    let mut world = working().without_a_log();
    world.agent_asks("make deploy");
    let allow = world.button("Allow");
    world.restart();
    world.advance(seconds(5));
    assert_eq!(world.press(allow), "!This tap decided nothing: Void");
    assert_snapshot!(world.transcript());
}

#[test]
fn a_waiting_request_buzzes_once_and_expires_into_a_denial() {
    let mut world = working();
    let request = world.agent_asks("make deploy");
    let allow = world.button("Allow");
    world.advance(minutes(2));
    assert!(!world.api_calls().contains(&Api::Buzz));
    world.advance(minutes(2));
    world.restart();
    world.advance(minutes(24 * 60));
    assert_eq!(world.chat.state().buzzed, [(allow.message.clone(), OWNER.into())]);
    assert_eq!(world.responses(), [(request, Response::Reject)]);
    assert_eq!(world.press(allow), "!This tap decided nothing: Expired, and so rejected");
}

#[test]
fn a_buzz_is_repeated_only_if_it_certainly_did_not_ring() {
    for (fault, calls) in [(Fault::Refuse(ChatError::Busy(None)), 2), (Fault::Unanswered, 1)] {
        let mut world = working();
        world.fail(Api::Buzz, fault, 1);
        world.agent_asks("make deploy");
        world.agent_asks("make clean");
        world.advance(minutes(30));
        assert_eq!(world.api_calls().iter().filter(|api| **api == Api::Buzz).count(), calls);
        assert_eq!(world.chat.state().buzzed.len(), 1);
    }
}

#[test]
fn a_decision_that_the_agent_never_confirms_is_handed_back() {
    let mut world = working();
    world.agent_asks("make deploy");
    world.agent.state().faults.extend(std::iter::repeat_n((HarnessError::Ambiguous, false), 3));
    world.tap("Allow");
    world.advance(minutes(1));
    assert_eq!(world.shown("did not confirm your decision"), 1);
    world.tap("Allow");
    assert_eq!(world.responses().len(), 1);
}

#[test]
fn stop_takes_back_an_allow_that_the_agent_has_yet_to_get() {
    let mut world = working();
    world.agent_asks("make deploy");
    world.crash();
    for label in ["Allow", "Stop"] {
        world.deliver(ChatEvent::Tap(world.button(label)));
    }
    world.restart();
    world.advance(minutes(1));
    assert_eq!(world.responses(), []);
    let titles: Vec<_> = world.sent().iter().map(|sent| sent.title()).collect();
    assert_eq!(titles, ["Stopped", "Void"]);
}

#[test]
fn a_long_commands_allow_comes_after_its_text_and_on_no_earlier_card() {
    let mut world = working();
    world.agent_asks("make build");
    world.hanging.push("Send(");
    let long = world.agent_asks(&"echo padding;\n".repeat(1500));
    world.advance(seconds(5));
    assert_eq!(world.last().matches("Allow").count(), 1, "none of its text has arrived");
    world.hanging.clear();
    world.advance(seconds(5));
    assert!(world.last().contains("Read them before deciding"));
    world.tap("Allow");
    assert_eq!(world.responses(), [(long, Response::Allow)]);
}

#[test]
fn an_old_task_stops_waiting_for_its_owner_as_soon_as_they_decide() {
    let mut world = working();
    world.advance(minutes(30));
    world.agent_asks("make deploy");
    world.advance(minutes(1));
    assert_eq!(world.sent()[0].title(), "Waiting for you");
    world.tap("Allow");
    world.advance(seconds(3));
    assert_eq!(world.sent()[0].title(), "Working");
}

#[test]
fn the_answer_to_a_tap_takes_its_buttons_away_at_no_cost() {
    let mut world = working();
    world.agent_asks("make deploy");
    world.advance(seconds(10));
    world.hanging.push("Respond(");
    let calls = world.api_calls();
    world.tap("Allow");
    assert_eq!(buttons(world.sent().last().unwrap().content()), []);
    assert!(world.last().contains("make deploy") && world.last().contains("on its way"));
    assert_eq!(world.api_calls(), calls);
}

#[test]
fn release_leaves_a_web_tasks_request_to_the_computer() {
    let mut world = World::bound();
    world.web_types("ship it");
    let request = world.agent_asks("make deploy");
    let allow = world.button("Allow");
    world.user_says("/release");
    world.advance(seconds(5));
    assert!(world.press(allow).starts_with('!'));
    assert_eq!(world.shown("or its session was released"), 1);
    assert_eq!(world.agent_does(|agent, id| agent.session(id).asked.clone()), [request]);
}

fn ask_questions(world: &mut World, detail: &str) {
    let question = |text: &str, options: &[&str], multiple, detail: &str| Question {
        text: text.into(),
        detail: detail.into(),
        options: options.iter().map(|option| (*option).into()).collect(),
        multiple,
    };
    let questions = vec![
        question("Build for which systems?", &["Linux", "macOS", "Windows"], true, ""),
        question("Go ahead with this plan?", &["Approve", "Keep planning"], false, detail),
    ];
    world.agent_does(|agent, session| agent.ask(session, Ask::Questions(questions)));
}

fn answers(world: &World) -> Vec<Answer> {
    match world.responses().as_slice() {
        [(_, Response::Answers(answers))] => answers.clone(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn f23_a_form_is_submitted_whole_and_only_on_confirmation() {
    let mut world = working();
    ask_questions(&mut world, "# Plan\n1. Build `Vec<String>`\n2. Ship");
    let form = world.last();
    let mut submit = world.button("Submit");
    submit.form.extend(["q0_0", "q0_2"].map(|name| (name.to_owned(), vec!["true".into()])));
    assert_eq!(world.press(submit.clone()), "!Question 2 has no answer yet.");
    submit.form.extend([
        ("q1".to_owned(), vec!["1".into()]),
        ("q1_text".to_owned(), vec!["add tests".into()]),
    ]);
    world.press(submit);
    world.advance(seconds(2));
    assert_eq!(
        answers(&world),
        [
            Answer { chosen: vec![0, 2], text: None },
            Answer { chosen: vec![1], text: Some("add tests".into()) }
        ]
    );
    assert_snapshot!(format!("{form}\n\n{}", world.last()));
}

#[test]
fn f23_typed_replies_answer_in_turn_and_commands_still_work() {
    let mut world = working();
    ask_questions(&mut world, &"A step of a very long plan.\n\n".repeat(1500));
    assert!(
        world.shown("A step of a very long plan.") > 1,
        "a long plan comes whole, ahead of its form"
    );
    world.user_says("１，3");
    world.restart();
    world.user_says("/queue");
    assert_eq!(world.last(), "No messages are waiting.");
    world.user_says("only after lunch");
    assert_eq!(
        answers(&world),
        [
            Answer { chosen: vec![0, 2], text: None },
            Answer { chosen: vec![], text: Some("only after lunch".into()) }
        ]
    );
    assert_eq!(world.runs(), ["ship it"]);
}
