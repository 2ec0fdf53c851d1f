//! A task from message to answer, its card, and the ways it ends.

use insta::assert_snapshot;
use larkrein_core::ports::*;
use larkrein_core::{Event, Language, ProgressDetail};

use crate::world::chat::{Api, Fault};
use crate::world::*;

#[test]
fn a_short_task_is_one_card_and_one_answer_in_three_calls() {
    let mut world = World::new();
    world.user_says("  run the tests\n\n/etc/hosts 对吗？ <at id=all>");
    world.advance(seconds(1));
    world.agent_uses(Activity::Run, "cargo test");
    world.advance(seconds(1));
    world.agent_finishes("**42** passed");
    world.advance(minutes(1));
    assert_eq!(world.runs(), ["  run the tests\n\n/etc/hosts 对吗？ <at id=all>"]);
    assert_eq!(world.api_calls(), [Api::Send, Api::Send, Api::Update]);
    assert_eq!(world.bodies_on_disk(), [""; 0]);
    assert_eq!(world.events, [Event::Busy(true), Event::Busy(false)]);
    assert_snapshot!(world.transcript());
}

fn busy_card(configure: impl FnOnce(&mut larkrein_core::Settings)) -> String {
    let mut world = World::with(configure).bind();
    world.user_says("fix the parser");
    let item = |text: &str, state| PlanItem { text: text.into(), state };
    let plan = vec![
        item("Read it", PlanState::Done),
        item("Fix it", PlanState::Active),
        item("Test it", PlanState::Pending),
    ];
    world.agent_emits(SessionEvent::Plan(plan));
    for remark in ["first", "second", "third", &"a long remark ".repeat(30)] {
        world.agent_emits(SessionEvent::Remark(remark.into()));
    }
    world.agent_uses(Activity::Read, "src/parser.rs");
    world.agent_emits(SessionEvent::Usage(Usage { input: 1200, output: 30, cached: 1000 }));
    let (call, object, at) = ("c".into(), "cargo test\n  --all".into(), world.now);
    world.agent_emits(SessionEvent::ToolStarted { call, activity: Activity::Run, object, at });
    world.advance(seconds(5));
    world.transcript()
}

#[test]
fn the_card_says_as_much_as_the_settings_ask() {
    let cards = [
        busy_card(|settings| settings.cards.progress_detail = ProgressDetail::Concise),
        busy_card(|_| {}),
        busy_card(|settings| {
            (settings.cards.progress_detail, settings.language) =
                (ProgressDetail::Full, Language::Zh)
        }),
        busy_card(|settings| settings.cards.show_commands = false),
    ];
    assert_snapshot!(cards.join("\n"));
}

#[test]
fn f04_four_hundred_calls_some_announced_twice_stay_on_one_card() {
    let mut world = World::bound();
    world.user_says("migrate everything");
    for step in 0..400 {
        let (call, at) = (format!("c{step}"), world.now);
        let object = format!("{step} {}", "\"长\\".repeat(500));
        let started = SessionEvent::ToolStarted {
            call: call.clone().into(),
            activity: Activity::Run,
            object: object.into(),
            at,
        };
        (0..=step % 2).for_each(|_| world.agent_emits(started.clone()));
        world.agent_emits(SessionEvent::ToolEnded { call: call.into(), failed: false, at });
        world.advance(seconds(1));
    }
    world.agent_finishes("migrated");
    world.advance(seconds(5));
    let [card, _answer] = world.sent().try_into().unwrap();
    assert_eq!(card.title(), "Done");
    assert!(
        card.text().contains("Steps: 400")
            && card.text().contains("· 399 ")
            && !card.text().contains("· 394 ")
    );
    assert!(card.versions.len() > 10);
    assert!(card.versions.windows(2).all(|pair| pair[1].0.since(pair[0].0) >= seconds(1)));
}

#[test]
fn f05_a_card_that_takes_no_more_updates_is_left_for_a_new_one() {
    let mut world = World::bound();
    world.user_says("a long job");
    world.fail(Api::Update, Fault::Refuse(ChatError::TargetGone(230_031)), 1);
    world.agent_uses(Activity::Run, "make");
    world.advance(minutes(25));
    world.agent_finishes("built");
    world.advance(seconds(5));
    assert_snapshot!(world.transcript());
}

#[test]
fn f24_stop_acts_at_once_by_command_or_button_and_the_queue_goes_on() {
    let mut world = World::bound();
    world.user_says("hang for ever");
    world.agent_asks("sleep infinity");
    world.user_says("what were you doing?");
    world.user_says("／Stop");
    assert_eq!(world.runs(), ["hang for ever", "what were you doing?"]);
    world.advance(seconds(5));
    world.web_types("typed on the computer");
    assert_eq!(world.tap("Stop"), "Stopping");
    assert_eq!(world.runs().len(), 3, "the agent's own queue must not stay parked");
    world.agent_finishes("done there");
    world.advance(seconds(5));
    world.user_says("/stop");
    assert_snapshot!(world.transcript());
}

#[test]
fn a_late_stop_spares_what_was_written_after_it() {
    let mut world = World::bound();
    let stop = world.message("/stop");
    world.write(&stop);
    world.advance(seconds(20));
    world.user_says("a later task");
    world.redeliver(&stop);
    assert_eq!(world.last(), "Nothing is running.");
    world.agent_finishes("still ran");
}

#[test]
fn a_queued_message_can_be_removed_or_steered() {
    let mut world = World::bound();
    world.user_says("refactor");
    world.user_says("also the docs");
    world.user_says("and drop the tables");
    assert_eq!(world.tap("Remove"), "Removed");
    world.user_says("/queue");
    assert_eq!(world.tap("Steer now"), "Steering");
    world.user_says("/steer use tabs");
    world.advance(seconds(5));
    world.agent_finishes("refactored");
    world.advance(seconds(5));
    assert_eq!(world.runs(), ["refactor", "also the docs", "use tabs"]);
    assert_snapshot!(world.transcript());
}

#[test]
fn stopping_a_steered_task_keeps_the_answer_that_was_already_finished() {
    let mut world = World::bound();
    world.user_says("refactor");
    world.agent_emits(SessionEvent::Answer("refactored".into()));
    world.user_says("/steer use tabs");
    world.agent_emits(SessionEvent::Answer("half a thought".into()));
    world.user_says("/stop");
    assert_eq!((world.shown("refactored"), world.shown("half a thought")), (1, 0));
}

#[test]
fn an_agent_that_cannot_be_steered_says_so_and_runs_the_message_next() {
    let mut world = World::bound().without_a_log();
    world.user_says("refactor");
    world.user_says("/steer use tabs");
    assert_eq!(world.shown("cannot be steered"), 1);
    world.agent_finishes("refactored");
    assert_eq!(world.runs(), ["refactor", "use tabs"]);
}

#[test]
fn a_task_typed_on_the_web_shows_until_release() {
    let mut world = World::bound();
    world.web_types("tidy the imports");
    world.agent_finishes("tidied");
    world.web_types("now the tests");
    world.user_says("/release");
    world.agent_finishes("not for the chat");
    world.web_types("nor this");
    world.agent_finishes("nor this");
    world.advance(seconds(5));
    assert!(world.agent.state().sessions.values().all(|session| !session.followed));
    assert_snapshot!(world.transcript());
}

#[test]
fn a_task_from_the_chat_is_answered_there_even_after_the_chat_moves_on() {
    let mut world = World::bound();
    world.user_says("slow job");
    world.user_says("/new /code/site");
    world.agent_finishes("slow answer");
    assert_eq!(world.last(), "slow answer");
}

#[test]
fn stop_says_that_it_cannot_reach_background_work() {
    let mut world = World::bound();
    world.user_says("start the server");
    world.agent_emits(SessionEvent::Spawned("server".into()));
    world.agent_finishes("Serving.");
    world.user_says("/stop");
    assert!(world.last().starts_with("Only a subagent or background job"), "{}", world.last());
}

#[test]
fn background_work_continues_on_the_same_card() {
    let mut world = World::bound();
    world.user_says("research it");
    world.agent_emits(SessionEvent::Remark("I will delegate".into()));
    world.agent_uses(Activity::Delegate, "read the papers");
    world.agent_emits(SessionEvent::Spawned("child".into()));
    world.agent_finishes("A subagent is on it.");
    world.advance(seconds(30));
    world.restart();
    world.agent_does(|agent, session| agent.begin_turn(session, ""));
    world.agent_emits(SessionEvent::Resumed(Some("child".into())));
    world.agent_finishes("Here is what it found.");
    world.user_says("start the server");
    world.agent_emits(SessionEvent::Spawned("server".into()));
    world.agent_finishes("Serving.");
    world.advance(minutes(31));
    assert_snapshot!(world.transcript());
}

#[test]
fn a_failure_shows_a_known_code_advice_and_retries_and_nothing_of_the_provider() {
    let mut world = World::bound();
    for code in ["RATE_LIMIT", "key sk-live is invalid"] {
        world.user_says("go");
        world.agent_emits(SessionEvent::Retrying { attempt: 1, after: seconds(1) });
        world.agent_ends(Ending::Failed(code.into()));
    }
    world.user_says("write a book");
    world.agent_emits(SessionEvent::Answer("Chapter one".into()));
    world.agent_ends(Ending::CutShort);
    world.user_says("say nothing");
    world.agent_emits(SessionEvent::Remark("only a remark".into()));
    world.agent_ends(Ending::Completed);
    world.advance(seconds(5));
    assert_snapshot!(world.transcript());
}

#[test]
fn secrets_are_masked_in_everything_sent() {
    let key = ["sk-", "proj-", "Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z"].concat();
    let mut world =
        World::with(|settings| settings.secrets.push("our-own-app-secret".into())).bind();
    world.web_types(&format!("use {key}"));
    world.agent_emits(SessionEvent::Remark(format!("{} {key}", "x".repeat(140)).into()));
    world.agent_uses(Activity::Run, &format!("curl -H 'Authorization: Bearer {key}'"));
    world.agent_asks(&format!("deploy --token {key}"));
    world.advance(seconds(5));
    world.agent_finishes(&format!("It is `{key}`, or our-own-app-secret."));
    world.advance(seconds(5));
    let everything = format!(
        "{:?}",
        world
            .sent()
            .iter()
            .flat_map(|sent| &sent.versions)
            .map(|(_, content)| match content {
                Content::Card(text) | Content::Text(text) => text.to_string(),
                _ => String::new(),
            })
            .collect::<Vec<_>>()
    );
    assert!(everything.contains("secret:"));
    assert!(!everything.contains("Ab3dEf") && !everything.contains("own-app"), "{everything}");
}

#[test]
fn streaming_types_the_answer_within_the_allowance_and_still_sends_it_whole() {
    let mut world = World::with(|settings| settings.cards.streaming = true).bind();
    world.user_says("write");
    for chunk in 0..4000 {
        world.agent_emits(SessionEvent::Typing(format!("{} ", chunk % 10).into()));
        world.advance(std::time::Duration::from_millis(150));
    }
    world.agent_finishes("the whole answer");
    world.advance(seconds(5));
    assert!(world.api_calls().len() <= 40, "{:?}", world.api_calls());
    let writes = world.chat.state().stream_writes.clone();
    assert!(matches!(&writes[0], StreamWrite::Text { text, .. } if text.starts_with("0 1 2")));
    assert!(matches!(writes.as_slice(), [.., StreamWrite::Close { .. }, StreamWrite::Card(_)]));
    assert_eq!((world.sent()[0].title(), world.last()), ("Done".into(), "the whole answer".into()));
}

#[test]
fn without_the_streaming_scope_the_card_is_an_ordinary_one() {
    let mut world = World::with(|settings| settings.cards.streaming = true).bind();
    world.fail(Api::Stream, Fault::Refuse(ChatError::Misconfigured(99_991_672)), 1);
    world.user_says("write");
    world.agent_finishes("written");
    world.advance(seconds(5));
    assert_eq!((world.sent()[0].title(), world.last()), ("Done".into(), "written".into()));
}
