//! Allowlists that change while work is in hand, and the errands by which someone gets onto them.

use larkrein_core::ports::*;
use larkrein_core::*;

use crate::world::*;

impl World {
    fn change_access(&mut self, change: impl FnOnce(&mut Access)) {
        change(&mut self.settings.access);
        self.input(Input::Access(self.settings.access.clone()));
        self.advance(seconds(10));
    }

    fn in_group(&self, sender: &str, text: &str) -> Incoming {
        let (place, sender) = (place(GROUP), sender.into());
        Incoming { place, sender, in_group: Some(true), mentions_bot: true, ..self.message(text) }
    }

    fn is_agent_idle(&self) -> bool {
        self.agent.state().sessions.values().all(|session| session.turn.is_none())
    }
}

#[test]
fn whatever_is_removed_its_task_stops_its_queue_never_runs_and_its_card_decides_nothing() {
    let removals: [fn(&mut Access); 3] = [
        |access| access.users.retain(|user| user.as_str() != OWNER),
        |access| access.groups.clear(),
        |access| access.roots = vec!["/code/site".into()],
    ];
    for (remove, keeps_a_log) in removals.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let mut world = if keeps_a_log { World::new() } else { World::new().without_a_log() };
        world.send(world.in_group(OWNER, "running"));
        world.agent_asks("rm -rf build");
        world.send(world.in_group(OWNER, "queued"));
        world.advance(seconds(10));
        let allow = world.button("Allow");
        world.change_access(remove);
        assert!(world.press(allow).starts_with('!'));
        assert!(world.is_agent_idle() && world.responses().is_empty());
        assert_eq!((world.status().bound_chats, world.shown("so it is released")), (0, 1));

        world.change_access(|access| *access = settings().access);
        world.restart();
        world.send(world.in_group(OWNER, "welcome back"));
        world.advance(seconds(10));
        assert_eq!(world.runs(), ["running", "welcome back"]);
    }
}

#[test]
fn removing_a_colleague_leaves_the_owners_work_alone() {
    let mut world = World::new();
    world.send(world.in_group(OWNER, "first"));
    world.send(world.in_group(COLLEAGUE, "theirs"));
    world.send(world.in_group(OWNER, "second"));
    world.change_access(|access| access.users.retain(|user| user.as_str() != COLLEAGUE));
    world.agent_finishes("one");
    world.advance(seconds(10));
    assert_eq!(world.runs(), ["first", "second"]);
}

#[test]
fn commands_in_hand_and_late_messages_go_with_their_sender() {
    for (command, in_flight) in [("/new site", "Folders"), ("/ls", "Sessions")] {
        let mut world = World::new();
        world.send(Incoming { sent_at: world.now - minutes(60), ..world.message("late") });
        world.advance(seconds(10));
        world.delayed.push(in_flight);
        world.user_says(command);
        world.user_says("behind it");
        let sent = world.sent().len();
        world.change_access(|access| access.users.clear());
        world.delayed.clear();
        world.advance(seconds(10));
        assert_eq!((world.sent().len(), world.status().bound_chats), (sent, 0), "{command}");
        assert!(world.runs().is_empty() && world.bodies_on_disk().is_empty(), "{command}");
    }
}

#[test]
fn a_pairing_code_counts_as_people_type_it_once_in_private_and_in_time() {
    let world = World::new();
    let pairing = || {
        let allowed = [OWNER.into()].into();
        Errand::pairing(1_234_567_u64.to_be_bytes(), allowed, world.now + minutes(10))
    };
    let from = |sender: &str, text| Incoming { sender: sender.into(), ..world.message(text) };
    let hear = |errand: &mut Errand, after, message| {
        errand.hear(world.now + after, &ChatEvent::Message(message)).and_then(|(_, news)| news)
    };
    let done = Some(ErrandNews::Done(STRANGER.into()));
    let wrong = |tries_left| Some(ErrandNews::WrongCode { tries_left });
    assert_eq!(pairing().1, "0123 4567");
    for (message, expected) in [
        (from(STRANGER, "0123 4567"), done.clone()),
        (from(STRANGER, " 0123-4567\n"), done.clone()),
        (from(STRANGER, "配对码：０１２３　４５６７。"), done.clone()),
        (from(STRANGER, "0123 4568"), wrong(4)),
        (from(STRANGER, "0123 4567 0123 4568"), None),
        (from(STRANGER, "please look at order 01234567 before the meeting"), None),
        (from(OWNER, "0123 4568"), None),
        (world.in_group(STRANGER, "0123 4568"), None),
        (world.in_group(STRANGER, "0123 4567"), Some(ErrandNews::Exposed)),
    ] {
        let (mut errand, _) = pairing();
        assert_eq!(hear(&mut errand, minutes(1), message), expected);
        let is_spent = matches!(expected, Some(ErrandNews::Done(_) | ErrandNews::Exposed));
        assert_eq!(hear(&mut errand, minutes(1), from(OWNER, "01234567")).is_none(), is_spent);
    }
    assert_eq!(hear(&mut pairing().0, minutes(11), from(STRANGER, "01234567")), None);

    let (mut errand, _) = pairing();
    // A redelivery is not another try.
    for (id, tries_left) in [("a", 4), ("a", 4), ("b", 3), ("c", 2), ("d", 1), ("e", 0)] {
        let guess = Incoming { id: id.into(), ..from(STRANGER, "11111111") };
        assert_eq!(hear(&mut errand, minutes(1), guess), wrong(tries_left));
    }
    assert_eq!(hear(&mut errand, minutes(1), from(STRANGER, "01234567")), None);
}
