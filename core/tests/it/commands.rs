//! Who is heard, and the commands about sessions and models.

use insta::assert_snapshot;
use larkrein_core::ports::*;
use larkrein_core::{Event, Language};

use crate::world::chat::buttons;
use crate::world::*;

fn in_group(world: &World, sender: &str, topic: Option<&str>, text: &str) -> Incoming {
    let place = Place { chat: GROUP.into(), topic: topic.map(Into::into) };
    Incoming {
        place,
        in_group: Some(true),
        sender: sender.into(),
        mentions_bot: true,
        ..world.message(text)
    }
}

#[test]
fn a_stranger_reaches_no_agent_and_is_not_stored() {
    let mut world = World::new();
    world.send(Incoming { sender: STRANGER.into(), ..world.message("rm -rf ~") });
    world.send(Incoming { place: place("oc_other"), ..in_group(&world, OWNER, None, "hello") });
    world.send(Incoming {
        mentions_bot: false,
        ..in_group(&world, OWNER, None, "@all release at five")
    });
    assert_eq!(
        world.events,
        [Event::Stranger(STRANGER.into()), Event::UnlistedGroup("oc_other".into())]
    );
    assert!(
        world.disk.is_empty()
            && world.audit.is_empty()
            && world.api_calls().is_empty()
            && world.runs().is_empty()
    );
}

#[test]
fn empty_allowlists_allow_nothing() {
    let mut world = World::with(|settings| settings.access.users.clear());
    world.user_says("hello");
    assert!(world.sent().is_empty());
    let mut world = World::with(|settings| settings.access.roots.clear());
    world.user_says("hello");
    world.user_says("/new /code/app");
    assert!(world.agent.state().sessions.is_empty());
    assert_snapshot!(world.transcript());
}

#[test]
fn new_takes_an_agent_and_an_allowed_folder() {
    let mut world = World::new();
    for line in [
        "/new DSH 我的 项目",
        "/new site",
        "/new /code-private/keys",
        "/new nowhere",
        "/new dsh \"old/site\"",
    ] {
        world.user_says(line);
    }
    let made: Vec<_> =
        world.agent.state().sessions.values().map(|session| session.workspace.clone()).collect();
    assert_eq!(made, ["/code/我的 项目", "/code/old/site"].map(std::path::PathBuf::from));
    assert_snapshot!(world.transcript());
}

fn with_sessions() -> World {
    let world = World::new();
    let mut agent = world.agent.state();
    let folders =
        std::iter::repeat_n(APP, 11).chain(["/code/site", "/code/old/site", "/code-private/keys"]);
    for (index, folder) in folders.enumerate() {
        let id = agent.add_session(folder.as_ref());
        let session = agent.session(&id);
        session.updated_at = world.now - minutes(90 * index as u64);
        session.title = (index != 3).then(|| format!("Topic {index} <at id=all>").into());
        (session.archived, session.subagent) = (index == 1, index == 2);
    }
    drop(agent);
    world
}

#[test]
fn ls_walks_workspaces_and_pages_and_a_tap_binds() {
    let mut world = with_sessions();
    world.user_says("/ls");
    let mut pages = vec![world.last()];
    for label in ["app (9)", "Next"] {
        world.tap(label);
        pages.push(world.last());
    }
    let actions = buttons(world.sent()[0].content())
        .into_iter()
        .map(|(_, action)| action)
        .collect::<String>();
    assert!(!actions.contains("session") && !actions.contains("code"), "{actions}");
    assert_eq!(world.api_calls().len(), 1, "turning pages is free");
    let tap = world.button("9. Topic 10");
    assert_eq!(
        world.press(Tap { user: COLLEAGUE.into(), ..tap.clone() }),
        "!This card is someone else's. Send the command yourself."
    );
    world.press(tap.clone());
    world.user_says("/use　１０");
    world.user_says("/use 12");
    world.advance(minutes(5));
    assert_eq!(world.press(tap), "!This card has expired. Send the command again.");
    for line in ["/use 1", "/use session-5", "/use session-14", "/use session-2", "/use ssion"] {
        world.user_says(line);
    }
    assert_snapshot!(format!("{}\n\n{}", pages.join("\n\n"), world.transcript()));
}

#[test]
fn binding_a_busy_session_picks_up_its_task_and_none_of_its_history() {
    let mut world = World::new();
    let id = world.agent.state().add_session(APP.as_ref());
    world.web_types("an old task");
    world.agent_finishes("an old answer");
    world.web_types("the running task");
    world.agent_asks("make deploy");
    world.user_says(&format!("/use {id}"));
    world.tap("Allow");
    world.agent_finishes("the new answer");
    world.advance(seconds(5));
    assert_snapshot!(world.transcript());
}

#[test]
fn the_model_menu_goes_from_provider_to_model_to_effort() {
    let mut world = World::bound();
    world.user_says("/model");
    let mut pages = vec![world.last()];
    for label in ["acme", "DEEP"] {
        world.tap(label);
        pages.push(world.last());
    }
    world.tap("max");
    for line in ["/effort HIGH", "/effort low", "/status"] {
        world.user_says(line);
    }
    let chosen = world.agent_does(|agent, id| agent.session(id).model.clone());
    assert_eq!(
        chosen,
        Some(ModelChoice {
            provider: "acme".into(),
            model: "deep".into(),
            effort: Some("high".into())
        })
    );
    assert_snapshot!(format!("{}\n\n{}", pages.join("\n\n"), world.transcript()));
}

#[test]
fn a_configured_model_applies_before_the_first_prompt_or_the_prompt_waits_for_a_tap() {
    for (model, runs) in [("deep", 1), ("gone", 0)] {
        let choice = ModelChoice { provider: "acme".into(), model: model.into(), effort: None };
        let mut world = World::with(|settings| {
            drop(settings.agents.insert("dsh".into(), Some(choice.clone())))
        });
        world.user_says("hello");
        assert_eq!(world.runs().len(), runs);
        assert_eq!(
            world.agent_does(|agent, id| agent.session(id).model.clone()),
            Some(choice).filter(|_| runs == 1)
        );
        assert_eq!(world.shown("This did not run"), 1 - runs);
    }
}

#[test]
fn f20_slashes_that_are_not_ours() {
    let mut world = World::bound();
    for line in [
        "/stpo",
        "/compcat",
        "/zzz",
        "/stop the server",
        "/compact",
        "/permission danger-full-access",
    ] {
        world.user_says(line);
    }
    assert_eq!(world.agent.state().commands_run, ["/compact"]);
    let asking = world.last();
    let confirm = world.button("Confirm");
    world.press(confirm.clone());
    assert!(world.press(confirm).starts_with('!'));
    assert_eq!(world.agent.state().commands_run, ["/compact", "/permission danger-full-access"]);
    world.user_says("/etc/hosts 这个文件对吗？");
    assert_eq!(world.runs(), ["/etc/hosts 这个文件对吗？"]);
    assert_snapshot!(format!("{asking}\n\n{}", world.transcript()));
}

#[test]
fn help_is_a_card_whose_buttons_run_commands_in_either_language() {
    let shown = [(Language::En, "Status"), (Language::Zh, "状态")].map(|(language, status)| {
        let mut world = World::with(|settings| settings.language = language);
        world.user_says("、help");
        world.tap(status);
        world.transcript()
    });
    assert_snapshot!(shown.join("\n"));
}

#[test]
fn f21_each_topic_has_its_own_session_and_keeps_its_messages_inside() {
    let mut world = World::new();
    for (topic, text) in [(Some("omt_1"), "one"), (Some("omt_2"), "two"), (None, "three")] {
        world.send(in_group(&world, OWNER, topic, text));
        world.agent_asks("make");
        world.agent_finishes(&format!("{text}\n\n").repeat(6000));
        world.web_types("from the computer");
        world.agent_finishes("to the chat");
        for sent in world.sent() {
            assert_eq!(sent.outgoing.place.topic, topic.map(Into::into));
            assert!(
                topic.is_none() || sent.outgoing.reply_to.is_some(),
                "only a reply stays in a topic"
            );
        }
        world.forget_so_far();
    }
    assert_eq!(world.agent.state().sessions.len(), 3);
}

#[test]
fn only_who_bound_a_chat_may_stop_release_rebind_or_approve() {
    let mut world = World::new();
    world.send(in_group(&world, OWNER, None, "/new"));
    world.send(in_group(&world, COLLEAGUE, None, "deploy"));
    world.agent_asks("make deploy");
    for line in
        ["/stop", "/release", "/new", "/use session-1", "/model", "/steer hurry", "/compact"]
    {
        world.send(in_group(&world, COLLEAGUE, None, line));
        assert_eq!(world.last(), "Only the person who bound this session can do that.", "{line}");
    }
    for label in ["Allow", "Stop"] {
        assert!(
            world
                .press(Tap { user: COLLEAGUE.into(), ..world.button(label) })
                .starts_with("!Only the person")
        );
    }
    world.send(Incoming {
        sender: COLLEAGUE.into(),
        place: place("oc_colleague"),
        ..world.message("/use session-1")
    });
    assert_eq!(world.last(), "Someone else has bound that session.");
    assert!(world.responses().is_empty());
    world.agent_finishes("still running");
}

#[test]
fn a_command_waits_half_a_minute_for_its_session_and_keeps_its_place() {
    let mut world = World::new();
    world.hanging.push("Create(");
    for line in ["/new", "/model", "/queue"] {
        world.user_says(line);
    }
    world.advance(seconds(29));
    assert_eq!(world.sent().len(), 1, "only /new is answered");
    world.advance(seconds(2));
    let replies: Vec<_> = world.sent().iter().skip(1).map(|sent| sent.text()).collect();
    let not_ready = "The session has not been made yet. Try again in a moment.";
    assert_eq!(replies, [not_ready, "No messages are waiting."]);
}
