//! Nothing lost and nothing twice: redelivery, refusals, crashes, sleep and the limits.

use insta::assert_snapshot;
use larkrein_core::ports::*;
use larkrein_core::{Event, Input, Receipt};

use crate::world::chat::{Api, Fault};
use crate::world::*;

fn working() -> World {
    let mut world = World::bound();
    world.user_says("deploy to staging");
    world
}

#[test]
fn f06_redelivery_has_no_second_effect_whenever_it_comes() {
    let mut world = World::new();
    let messages = [world.user_says("/new"), world.user_says("bump the patch version")];
    world.agent_finishes("bumped");
    for wait in [seconds(15), minutes(5), minutes(60), minutes(360)] {
        world.restart();
        world.advance(wait);
        messages.iter().for_each(|message| world.redeliver(message));
    }
    assert_eq!(
        (world.runs().len(), world.agent.state().sessions.len(), world.sent().len()),
        (1, 1, 3)
    );
}

#[test]
fn a_message_whose_commit_failed_runs_once_when_it_comes_again() {
    let mut world = World::bound();
    let message = world.message("once");
    world.crash_during(Input::Chat(Receipt(0), ChatEvent::Message(message.clone())));
    world.settle();
    assert!(world.runs().is_empty());
    world.send(message);
    assert_eq!(world.runs(), ["once"]);
}

#[test]
fn f07_a_recalled_message_never_runs_and_a_recalled_parent_loses_no_answer() {
    let mut world = World::bound();
    let (first, queued) =
        (world.user_says("count the rows"), world.user_says("drop the staging tables"));
    let overtaken = world.message("drop the rest");
    world.recall(&queued);
    world.recall(&overtaken);
    world.send(overtaken);
    world.recall(&first);
    world.agent_finishes("12 rows");
    world.advance(seconds(5));
    assert_eq!(world.runs(), ["count the rows"]);
    assert_eq!(
        (world.shown("12 rows"), world.sent().last().unwrap().outgoing.reply_to.clone()),
        (1, None)
    );
}

#[test]
fn a_queued_message_recalled_while_we_were_away_never_runs() {
    let mut world = working();
    let queued = world.user_says("drop the staging tables");
    world.advance(minutes(7));
    world.user_says("and report");
    world.die();
    world.chat.state().recalled.push(queued.id);
    world.agent_finishes("deployed");
    world.delayed.push("CatchUp(");
    world.boot();
    world.advance(seconds(5));
    world.delayed.clear();
    world.settle();
    assert_eq!(world.runs(), ["deploy to staging", "and report"]);

    world.user_says("one more");
    world.hanging.push("History(");
    world.restart();
    world.agent_finishes("reported");
    world.advance(seconds(15));
    assert_eq!(world.runs().len(), 3, "a list that hangs holds the queue only briefly");
}

#[test]
fn f08_a_rate_limit_at_the_finish_loses_nothing_and_a_slow_update_never_wins() {
    let mut world = working();
    world.hanging.push("Update(");
    world.agent_uses(Activity::Run, "deploy");
    world.advance(seconds(5));
    world.fail(Api::Send, Fault::Refuse(ChatError::Busy(None)), 2);
    world.agent_finishes("deployed");
    world.advance(seconds(5));
    assert_eq!(world.last(), "deployed", "a slow card holds up no answer");
    world.hanging.clear();
    world.settle();
    world.fail(Api::Update, Fault::Refuse(ChatError::Busy(Some(seconds(2)))), 2);
    world.advance(seconds(10));
    assert_eq!((world.sent()[0].title(), world.shown("deployed")), ("Done".into(), 1));
}

#[test]
fn retries_double_from_half_a_second_then_rest_and_no_other_chat_waits() {
    let mut world = working();
    world.fail(Api::Send, Fault::Refuse(ChatError::Ambiguous), 5);
    world.forget_so_far();
    world.agent_finishes("deployed");
    let (start, mut attempts) = (world.now, vec![0]);
    while world.sent().is_empty() {
        world.advance(std::time::Duration::from_millis(10));
        let made = world.api_calls().iter().filter(|api| **api == Api::Send).count();
        attempts.resize(made, world.now.since(start).as_millis());
    }
    let pauses: Vec<_> = attempts.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert_eq!(pauses.len(), 5);
    for (pause, least) in pauses.iter().zip([500, 1000, 2000, 30_000, 500]) {
        assert!((least - 10..=least * 5 / 4 + 10).contains(pause), "{pauses:?}");
    }
    world.hanging.push("oc_owner");
    world.user_says("/help");
    world.send(Incoming {
        sender: COLLEAGUE.into(),
        place: place("oc_colleague"),
        ..world.message("/queue")
    });
    assert_eq!(world.sent().last().unwrap().outgoing.place, place("oc_colleague"));
}

#[test]
fn an_answer_in_doubt_is_shown_once_however_long_we_are_away() {
    for (arrived, away) in [(true, 1), (true, 180), (false, 180)] {
        let mut world = working();
        world.fail(
            Api::Send,
            if arrived { Fault::Unanswered } else { Fault::Refuse(ChatError::Ambiguous) },
            1,
        );
        world.agent_finishes("deployed");
        world.die();
        world.sleep(minutes(away));
        world.boot();
        world.advance(seconds(5));
        assert_eq!(
            (world.shown("deployed"), world.status().undelivered),
            (1, 0),
            "{arrived} {away}"
        );
    }
}

#[test]
fn a_refusal_after_a_lost_answer_does_not_show_it_twice() {
    let mut world = World::bound();
    let message = world.user_says("deploy");
    world.fail(Api::Send, Fault::Unanswered, 1);
    world.agent_finishes("deployed");
    world.recall(&message);
    world.advance(seconds(5));
    assert_eq!(world.shown("deployed"), 1);
}

#[test]
fn a_rejected_card_comes_as_text_and_f09_blocked_text_is_removed_openly() {
    let mut world = working();
    world.chat.state().refused_words = vec![
        ("dev@example", ChatError::ContentBlocked(230_028)),
        ("forbidden", ChatError::ContentBlocked(230_028)),
    ];
    world.fail(Api::Send, Fault::Refuse(ChatError::CardRejected(230_099)), 1);
    world.agent_finishes("| a | b |\n|---|---|\n| 1 | `<2>` |");
    for answer in [
        "Committed by dev@example.test today.",
        "dev@example.test wrote forbidden words",
        "A plain answer.",
    ] {
        world.user_says("next");
        world.agent_finishes(answer);
    }
    let answers =
        world.sent().into_iter().filter(|sent| sent.title().is_empty()).map(|sent| sent.text());
    assert_snapshot!(answers.collect::<Vec<_>>().join("\n----\n"));
}

#[test]
fn one_message_that_feishu_chokes_on_does_not_deafen_its_chat() {
    let mut world = working();
    world.chat.state().refused_words = vec![("poison", ChatError::Ambiguous)];
    world.agent_finishes("poison");
    world.user_says("/queue");
    world.advance(minutes(10));
    assert_eq!(world.last(), "No messages are waiting.");
    assert_eq!(world.shown("given up"), 0);
    world.advance(minutes(24 * 60));
    assert_eq!((world.shown("given up"), world.status().undelivered), (1, 0));
    assert_eq!(world.bodies_on_disk(), [""; 0]);
}

#[test]
fn f11_what_was_written_during_sleep_is_found_and_offered() {
    for (label, runs) in [("Run", &["run the migration"][..]), ("Discard", &[])] {
        let mut world = World::bound();
        world.sleep(minutes(5));
        let first = world.message("run the migration");
        world.write(&first);
        world.write(&world.message("wait, not yet"));
        world.sleep(minutes(45));
        world.reconnect();
        world.redeliver(&first);
        world.advance(seconds(5));
        world.restart();
        world.advance(seconds(5));
        assert!(world.runs().is_empty());
        assert_snapshot!("late_messages", world.transcript());
        let tap = world.button(label);
        world.press(tap.clone());
        assert!(world.press(tap).starts_with('!'));
        assert_eq!(world.runs(), runs);
        assert_eq!(world.status().queued, runs.len());
    }
}

#[test]
fn run_on_a_notice_runs_only_what_that_notice_listed() {
    let mut world = World::bound();
    world.sleep(minutes(60));
    world.send(Incoming { sent_at: world.now - minutes(50), ..world.message("seen") });
    world.advance(seconds(2));
    world.send(Incoming { sent_at: world.now - minutes(40), ..world.message("not yet seen") });
    world.tap("Run");
    world.agent_finishes("done");
    world.advance(minutes(3 * 24 * 60));
    assert_eq!(world.runs(), ["seen"]);
    assert_eq!((world.shown("discarded without running"), world.bodies_on_disk()), (1, vec![]));
}

#[test]
fn catching_up_reads_every_page_and_nothing_from_before_the_first_message() {
    let mut world = World::new();
    world.write(&Incoming {
        sent_at: world.now - seconds(30),
        ..world.message("for the bot we had before")
    });
    let mut world = world.bind();
    (0..12).for_each(|index| world.write(&world.message(&format!("missed {index}"))));
    world.fail(Api::List, Fault::Refuse(ChatError::Ambiguous), 1);
    world.reconnect();
    world.advance(seconds(2));
    (0..12).for_each(|_| world.agent_finishes("ok"));
    assert_eq!(world.runs(), (0..12).map(|index| format!("missed {index}")).collect::<Vec<_>>());
}

#[test]
fn f13_idle_costs_nothing_and_ten_busy_minutes_cost_at_most_forty_calls() {
    let mut world = World::bound();
    assert_eq!(
        (world.advance(minutes(24 * 60)), world.api_calls()),
        (1, vec![]),
        "only the daily sweep is due"
    );
    world.user_says("work");
    for step in 0..600 {
        world.agent_uses(Activity::Run, &format!("step {step}"));
        world.advance(seconds(1));
    }
    world.agent_finishes("worked");
    world.advance(seconds(5));
    assert!((15..=40).contains(&world.api_calls().len()), "{}", world.api_calls().len());
}

#[test]
fn f13_the_reserve_is_for_answers_and_a_spent_allowance_causes_no_storm() {
    let mut world = World::with(|settings| settings.delivery.monthly_calls = 10).bind();
    (0..8).for_each(|_| drop(world.user_says("/queue")));
    assert!(world.events.contains(&Event::ReserveReached));
    world.forget_so_far();
    world.user_says("work");
    world.agent_uses(Activity::Run, "make");
    world.advance(minutes(1));
    assert_eq!(world.api_calls(), [Api::Send]);
    world.chat.state().outage = Some(ChatError::AllowanceSpent);
    world.agent_finishes("worked");
    world.advance(minutes(10 * 60));
    assert!(world.api_calls().len() <= 25, "{}", world.api_calls().len());
    assert!(world.status().chat_error.unwrap().contains("allowance"));
    world.chat.state().outage = None;
    world.advance(minutes(61));
    assert_eq!((world.last(), world.sent()[0].title()), ("worked".into(), "Done".into()));
    world.advance(minutes(17 * 24 * 60));
    assert_eq!(world.status().calls_this_month, 0);
}

#[test]
fn f25_a_turn_that_survives_our_crash_is_followed_to_its_answer() {
    let mut world = working();
    world.agent_emits(SessionEvent::Answer("deployed".into()));
    world.die();
    let session = world.session();
    world.agent.state().end_turn(&session, Ending::Completed);
    world.boot();
    world.advance(seconds(5));
    world.restart();
    assert_eq!(
        (world.runs().len(), world.shown("deployed"), world.sent()[0].title()),
        (1, 1, "Done".into())
    );
}

#[test]
fn a_prompt_in_doubt_is_sent_again_only_if_the_log_proves_it_never_arrived() {
    for (durable, arrived, runs, title) in [
        (true, true, 1, "Working"),
        (true, false, 1, "Working"),
        (false, true, 1, "Interrupted"),
        (false, false, 0, "Interrupted"),
    ] {
        let mut world = World::bound();
        world.agent.state().durable = durable;
        world.hanging.push("Prompt(");
        world.user_says("deploy");
        if arrived {
            world.perform(0);
        }
        world.hanging.clear();
        world.restart();
        world.advance(minutes(1));
        assert_eq!(
            (world.runs().len(), world.sent()[0].title().as_str()),
            (runs, title),
            "{durable} {arrived}"
        );
    }
}

#[test]
fn f25_a_turn_that_was_cut_off_runs_again_only_when_asked() {
    let mut world = working().without_a_log();
    world.restart();
    world.advance(minutes(60));
    let before = world.transcript();
    let again = world.button("Run again");
    world.press(again.clone());
    assert!(world.press(again).starts_with('!'));
    world.agent_finishes("deployed");
    world.advance(seconds(5));
    assert_eq!(world.runs(), ["deploy to staging"; 2]);
    assert_snapshot!(format!("{before}\n{}", world.transcript()));
}

#[test]
fn an_agent_that_goes_away_is_reported_once_and_the_next_message_works() {
    let mut world = working();
    world.web_types("queued on the computer");
    world.agent_does(|agent, _| agent.die());
    world.advance(minutes(1));
    world.user_says("are you there?");
    world.advance(minutes(1));
    let away = world.transcript();
    world.agent_does(|agent, _| agent.restart());
    world.agent_finishes("the computer's task ran first");
    world.agent_finishes("here");
    world.advance(seconds(5));
    assert_snapshot!(format!("{away}\n{}", world.transcript()));
}

#[test]
fn a_message_that_waited_hours_for_its_agent_does_not_run_by_itself() {
    let mut world = World::bound();
    world.agent_does(|agent, _| agent.die());
    world.user_says("restart production");
    world.advance(minutes(300));
    world.agent_does(|agent, _| agent.restart());
    world.advance(seconds(5));
    assert!(world.runs().is_empty());
    world.tap("Run again");
    assert_eq!(world.runs(), ["restart production"]);
}

#[test]
fn a_binding_is_dropped_with_a_notice_when_its_session_or_permission_is_gone() {
    let mut world = World::bound();
    world.agent.state().sessions.clear();
    world.user_says("hello");
    world.advance(seconds(5));
    world.tap("Run again");
    world.agent_finishes("hello again");
    world.settings.access.roots = vec!["/code/site".into()];
    world.restart();
    world.advance(seconds(5));
    assert_eq!(world.status().bound_chats, 0);
    assert_snapshot!(world.transcript());
}

#[test]
fn a_command_that_may_have_taken_effect_is_not_repeated_after_a_crash() {
    let mut world = World::bound();
    world.delayed.push("Text(");
    world.user_says("/compact");
    world.delayed.clear();
    world.restart();
    assert_eq!((world.agent.state().commands_run.len(), world.shown("may or may not")), (1, 1));
}

#[test]
fn finished_rows_age_out_and_at_a_cap_only_they_are_evicted() {
    let mut world = World::with(|settings| settings.retention.inbound_cap = 3).bind();
    let rows =
        |world: &World, table: &str| world.disk.keys().filter(|key| key.starts_with(table)).count();
    let evicted = world.user_says("once only");
    world.agent_finishes("done");
    for _ in 0..5 {
        world.advance(seconds(1));
        world.user_says("/queue");
    }
    assert_eq!(rows(&world, "inbound/"), 3);
    world.redeliver(&evicted);
    world.advance(seconds(2));
    assert_eq!(world.runs().len(), 1, "a message that may have been forgotten is offered, not run");
    world.tap("Discard");

    world.hanging.push("Locate(");
    for index in 0..5 {
        world.advance(seconds(1));
        world.user_says(&format!("/new folder{index}"));
    }
    assert_eq!(world.shown("new messages were refused"), 2);
    world.hanging.clear();
    world.settle();
    assert_eq!(world.shown("There is no allowed folder"), 3);
    world.advance(seconds(1));
    world.user_says("/release");
    world.advance(minutes(9 * 24 * 60));
    assert_eq!(
        ["inbound/", "delivery/", "task/", "session/"].map(|table| rows(&world, table)),
        [0; 4]
    );
}

#[test]
fn setting_the_clock_back_delays_no_retry() {
    let mut world = working();
    world.fail(Api::Send, Fault::Refuse(ChatError::Offline), 1);
    world.agent_finishes("deployed");
    world.clock_lag = minutes(120);
    world.input(Input::Tick);
    world.advance(seconds(1));
    assert_eq!(world.last(), "deployed");
}

/// A change here is a change of the store's format, and needs a migration.
#[test]
fn the_stored_rows_keep_their_format() {
    let mut world = working();
    world.agent_writes("a.txt", "new");
    world.agent_finishes("deployed");
    world.advance(seconds(5));
    world.user_says("again");
    world.agent_asks("make deploy");
    world.send(Incoming { sent_at: world.now - minutes(20), ..world.message("late") });
    world.chat.state().outage = Some(ChatError::Ambiguous);
    world.user_says("/get a.txt");
    world.advance(seconds(2));
    let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
    let row = |row: &Row| {
        format!(
            "{} {}{}",
            row.key,
            text(&row.value),
            row.body.as_deref().map(|body| format!("\n  body {}", text(body))).unwrap_or_default()
        )
    };
    assert_snapshot!(world.disk.values().map(row).collect::<Vec<_>>().join("\n"));
    let audit = serde_json::to_string(&world.audit).unwrap();
    assert!(
        ["om_", "ou_", "oc_", "/code", "deploy", "a.txt"]
            .iter()
            .all(|private| !audit.contains(private)),
        "{audit}"
    );
}
