//! Random schedules of everything that can go wrong, against three chats. `checks` holds what must
//! be true after every action, and once the faults have stopped. A schedule is made from its seed
//! alone, so `LARKREIN_SEED=n` repeats one and prints it.

mod checks;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fastrand::Rng;
use larkrein_core::ports::*;
use larkrein_core::{Input, MessageId, Receipt, RequestId, SessionId};

use crate::world::chat::{Api, Fault, buttons};
use crate::world::*;

const ACTIONS: usize = 60;
const SCHEDULES_IN_CI: u64 = 1_500;
/// Seeds that once found a fault.
const REGRESSIONS: &[u64] = &[2495, 3897, 77_005];
const COMMANDS: [&str; 8] =
    ["/stop", "/stop", "/new", "/release", "/status", "/compact", "/queue", "/use session-1"];

struct Simulation {
    world: World,
    rng: Rng,
    /// Acknowledged, so Feishu need not deliver them again.
    acknowledged: BTreeSet<MessageId>,
    /// Prompts that were recalled before the core had handed them on.
    recalled_in_time: BTreeSet<String>,
    /// Prompts that came too late to run unasked, until their owner taps Run.
    late: BTreeSet<String>,
    /// How often Run again was accepted for each prompt.
    reruns: BTreeMap<String, usize>,
    /// Requests whose own Allow button their owner tapped on the genuine card.
    allowed: BTreeSet<RequestId>,
    /// Each answer that the agent wrote, with the prompt that its turn began with.
    answers: Vec<(String, String)>,
}

fn text_of(message: &Incoming) -> String {
    message
        .pieces
        .iter()
        .map(|piece| if let Piece::Text(text) = piece { &**text } else { "" })
        .collect()
}

impl Simulation {
    fn new(seed: u64, verbose: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut world = World::with(|settings| settings.cards.streaming = rng.u8(..8) == 0);
        world.agent.state().durable = rng.u8(..3) > 0;
        world.verbose = verbose;
        world.chat.state().lenient = seed >= SCHEDULES_IN_CI / 10;
        let (acknowledged, recalled_in_time, late, reruns, allowed, answers) = Default::default();
        Self { world, rng, acknowledged, recalled_in_time, late, reruns, allowed, answers }
    }

    fn act(&mut self) {
        match self.rng.u8(..100) {
            0..14 => self.write(),
            14..17 => self.deliver_again(),
            17..19 => self.recall(),
            19..29 => self.tap(),
            29..45 => self.agent_moves(),
            45..52 => self.inject_fault(),
            52..57 => self.crash(),
            57..59 => self.world.agent.state().die(),
            59..63 => self.world.agent.state().restart(),
            63..65 => drop(self.world.input(Input::ChatLink(ChatLink::Up))),
            65..73 => self.pass_time(),
            73..85 => self.world.settle(),
            _ => {}
        }
        (0..self.rng.u8(..8)).for_each(|_| self.carry_one());
    }

    /// Moves one call, reply or report, in any order that the ports allow.
    fn carry_one(&mut self) {
        let (world, rng) = (&mut self.world, &mut self.rng);
        match rng.u8(..3) {
            0 if !world.calls.is_empty() => world.perform(rng.usize(..world.calls.len())),
            1 if !world.replies.is_empty() => world.pass_reply(rng.usize(..world.replies.len())),
            _ => drop(world.pass_report()),
        }
    }

    fn write(&mut self) {
        let number = self.world.chat.state().written.len();
        let text = match self.rng.u8(..10) {
            0..3 => COMMANDS[self.rng.usize(..COMMANDS.len())]
                .replace("/compact", &format!("/compact {number}")),
            3 => format!("/steer prompt-{number}."),
            _ => format!("prompt-{number}."),
        };
        let topic = Place { chat: GROUP.into(), topic: Some("omt_1".into()) };
        let (place, sender) =
            [(place("oc_owner"), OWNER), (place("oc_colleague"), COLLEAGUE), (topic, OWNER)]
                [self.rng.usize(..5) % 3]
                .clone();
        let sender = if self.rng.u8(..20) == 0 { STRANGER } else { sender };
        let in_group = place.topic.is_some();
        self.world.sleep(Duration::from_millis(1));
        let message = Incoming {
            place,
            sender: sender.into(),
            in_group: Some(in_group),
            mentions_bot: in_group,
            ..self.world.message(&text)
        };
        self.world.log(format_args!("{} writes {text} in {}", message.id, message.place.chat));
        self.world.write(&message);
        match self.rng.u8(..12) {
            0 => {}
            1 => self.world.crash_during(Input::Chat(Receipt(0), ChatEvent::Message(message))),
            _ => self.deliver(message),
        }
    }

    fn is_stored(&self, message: &Incoming) -> bool {
        self.world.disk.contains_key(&format!("inbound/{}", message.id))
    }

    fn deliver(&mut self, message: Incoming) {
        if !self.is_stored(&message) && self.world.now.since(message.sent_at) > minutes(13) {
            self.late.insert(checks::prompt_of(&message));
        }
        assert_eq!(self.world.deliver(ChatEvent::Message(message.clone())), Ack::Done);
        assert_eq!(
            self.is_stored(&message),
            message.sender.as_str() != STRANGER,
            "acknowledged means stored"
        );
        self.acknowledged.insert(message.id);
    }

    fn any_message(&mut self) -> Option<Incoming> {
        self.rng.choice(&self.world.chat.state().written).cloned()
    }

    fn deliver_again(&mut self) {
        self.any_message().into_iter().for_each(|message| self.deliver(message));
    }

    fn recall(&mut self) {
        let Some(message) =
            self.any_message().filter(|message| message.sender.as_str() != STRANGER)
        else {
            return;
        };
        self.world.input(Input::Tick);
        let replying = format!(r#""reply_to":"{}""#, message.id);
        let tasks = self
            .world
            .disk
            .values()
            .filter(|row| row.key.starts_with("task/"))
            .map(|row| str::from_utf8(&row.value).unwrap());
        let handed_on = tasks
            .filter(|task| task.contains(&replying))
            .any(|task| !task.contains(r#""stage":"waiting""#));
        if !handed_on && !self.world.runs().contains(&checks::prompt_of(&message)) {
            self.recalled_in_time.insert(checks::prompt_of(&message));
        }
        self.world.chat.state().recalled.push(message.id.clone());
        self.world.deliver(ChatEvent::Recalled(message.id));
    }

    /// Anyone may tap any button that any recent card ever had, on the card or on a copy.
    fn tap(&mut self) {
        let chat = self.world.chat.state();
        let versions = chat.sent.iter().rev().take(6).flat_map(|sent| {
            sent.versions.iter().rev().take(2).map(move |(_, content)| (sent, content))
        });
        let tappable: Vec<_> = versions
            .filter(
                |(_, content)| matches!(content, Content::Card(json) if json.contains("callback")),
            )
            .collect();
        let Some((sent, content)) =
            self.rng.choice(tappable).map(|(sent, content)| (sent.clone(), content.clone()))
        else {
            return;
        };
        drop(chat);
        let all = buttons(&content);
        let index = self.rng.usize(..all.len());
        let (label, action) = all[index].clone();
        let owner =
            if sent.outgoing.place.chat.as_str() == "oc_colleague" { COLLEAGUE } else { OWNER };
        let user = [STRANGER, COLLEAGUE, OWNER].get(self.rng.usize(..10)).copied().unwrap_or(owner);
        // Until the send has returned, the core has no id to tell a copy by.
        let returned = self.world.disk.values().any(|row| {
            str::from_utf8(&row.value).unwrap().contains(&format!(r#""message":"{}""#, sent.id))
        });
        let genuine = !returned || self.rng.u8(..10) > 0;
        let message = if genuine { sent.id.clone() } else { "om_copy".into() };
        let ack = self.world.deliver(ChatEvent::Tap(Tap {
            message,
            user: user.into(),
            action,
            form: BTreeMap::new(),
        }));
        self.world.log(format_args!("{user} taps {label} on {}: {ack:?}", sent.id));
        let toast = match ack {
            Ack::Tapped { toast: Some(toast), .. } => toast,
            Ack::Tapped { card: Some(_), .. } => return,
            _ => panic!("a tap got no feedback"),
        };
        if !genuine || user != owner || !toast.success {
            return;
        }
        let Content::Card(json) = &content else { unreachable!() };
        match label.as_str() {
            "Allow" => {
                // A waiting request shows its command alone, and the cards are in order.
                let nth = all[..index].iter().filter(|(label, _)| label == "Allow").count();
                let sections = json
                    .split(r#""content":"command for "#)
                    .skip(1)
                    .filter(|section| section.contains(r#""content":"Allow""#));
                self.allowed.extend(
                    sections.map(|section| section.split('"').next().unwrap().into()).nth(nth),
                );
            }
            "Run" => self.late.retain(|prompt| !json.contains(prompt)),
            "Run again" => {
                let prompt = self.prompt_behind(&sent);
                self.recalled_in_time.remove(&prompt);
                *self.reruns.entry(prompt).or_default() += 1;
            }
            _ => {}
        }
    }

    fn agent_moves(&mut self) {
        let mut agent = self.world.agent.state();
        let Some(id) = self.rng.choice(agent.sessions.keys()).cloned().filter(|_| !agent.down)
        else {
            return;
        };
        let busy: Vec<SessionId> = agent
            .sessions
            .iter()
            .filter(|(_, one)| one.turn.is_some())
            .map(|(id, _)| id.clone())
            .collect();
        let (roll, id) = (self.rng.u8(..12), self.rng.choice(busy).unwrap_or(id));
        let (turn, asked) =
            (agent.session(&id).turn.clone(), agent.session(&id).asked.first().cloned());
        self.world.log(format_args!("agent does {roll} in {id} ({turn:?})"));
        match (roll, turn, asked) {
            (0, ..) if agent.durable => {
                agent.type_on_web(&id, &format!("web-{}.", self.rng.u32(..)))
            }
            (1, _, Some(request)) if agent.durable => {
                assert!(agent.settle(&id, &request, Outcome::Rejected))
            }
            (2..5, Some(_), _) => {
                let action = format!("command for {}", agent.next_request()).into();
                agent.ask(&id, Ask::Approval { tool: "bash".into(), reason: "".into(), action });
            }
            (5..7, Some(_), _) => {
                let (call, at) = (self.rng.u32(..).to_string().into(), self.world.now);
                agent.emit(
                    &id,
                    SessionEvent::ToolStarted {
                        call,
                        activity: Activity::Change,
                        object: "a.rs".into(),
                        at,
                    },
                );
                self.world
                    .files
                    .state()
                    .files
                    .insert("/code/app/a.rs".into(), vec![self.rng.u8(..)]);
            }
            (7, Some(_), _) => agent.end_turn(&id, Ending::Failed("SERVER".into())),
            (_, Some(_), _) => {
                drop(agent);
                self.finish_turn(&id);
            }
            (_, None, _) => {}
        }
    }

    fn finish_turn(&mut self, id: &SessionId) {
        let mut agent = self.world.agent.state();
        let answer = format!("answer{}x", self.answers.len());
        self.answers.push((answer.clone(), agent.session(id).turn.clone().unwrap()));
        agent.emit(id, SessionEvent::Answer(answer.into()));
        agent.end_turn(id, Ending::Completed);
    }

    fn inject_fault(&mut self) {
        let faults = [
            Fault::Unanswered,
            Fault::Unanswered,
            Fault::Refuse(ChatError::Ambiguous),
            Fault::Refuse(ChatError::Offline),
            Fault::Refuse(ChatError::Busy(Some(seconds(3)))),
            Fault::Refuse(ChatError::AllowanceSpent),
        ];
        let mut agent_faults = [
            (HarnessError::Ambiguous, true),
            (HarnessError::Ambiguous, false),
            (HarnessError::Unavailable(Trouble::Unreachable), false),
        ];
        self.rng.shuffle(&mut agent_faults);
        let (fault, times) = (self.rng.choice(faults).unwrap(), self.rng.usize(1..4));
        self.world.log(format_args!("fault {fault:?} x{times} or {:?}", agent_faults[0]));
        match self.rng.u8(..8) {
            0..3 => self.world.fail(Api::Send, fault, times),
            3 => self.world.fail(Api::Update, fault, times),
            4 => self.world.fail(Api::List, fault, times),
            5 => self.world.fail(Api::Stream, fault, times),
            _ => self.world.agent.state().faults.push_back(agent_faults[0].clone()),
        }
    }

    /// Each call in flight is applied or not, and no reply is seen.
    fn crash(&mut self) {
        for index in (0..self.world.calls.len()).rev() {
            if self.rng.bool() {
                self.world.perform(index);
            }
        }
        self.world.die();
        self.world.sleep([seconds(1), seconds(1), minutes(20), minutes(90)][self.rng.usize(..4)]);
        self.world.boot();
    }

    fn pass_time(&mut self) {
        match self.rng.u8(..8) {
            0 => self.world.clock_lag = seconds(self.rng.u64(..120)),
            1 => {
                // Calls have deadlines, so none is applied an hour after it was made.
                while !self.world.calls.is_empty() {
                    self.world.perform(0);
                }
                self.world.sleep(minutes(self.rng.u64(5..120)));
            }
            _ => self.world.sleep(Duration::from_millis(self.rng.u64(..12_000))),
        }
        self.world.input(Input::Tick);
    }

    /// The faults stop, Feishu delivers what it still owes, and the agent finishes every turn.
    fn calm_down(&mut self) {
        self.world.log(format_args!("calming down"));
        self.world.chat.state().faults.clear();
        self.world.agent.state().faults.clear();
        self.world.agent.state().restart();
        let written = self.world.chat.state().written.clone();
        for message in written {
            if !self.acknowledged.contains(&message.id) {
                self.deliver(message);
            }
        }
        let mut quiet_rounds = 0;
        while quiet_rounds < 2 {
            self.world.advance(if quiet_rounds == 0 { seconds(45) } else { minutes(65) });
            let agent = self.world.agent.state();
            let busy: Vec<_> = agent
                .sessions
                .iter()
                .filter(|(_, one)| one.turn.is_some())
                .map(|(id, _)| id.clone())
                .collect();
            drop(agent);
            quiet_rounds = if busy.is_empty() { quiet_rounds + 1 } else { 0 };
            busy.iter().for_each(|id| self.finish_turn(id));
        }
    }

    fn run(&mut self) {
        for _ in 0..ACTIONS {
            self.act();
            self.check_safety();
        }
        self.calm_down();
        if self.world.verbose {
            println!("{}", self.world.transcript());
        }
        self.check_safety();
        self.check_drained();
    }
}

fn number_from(variable: &str) -> Option<u64> {
    #[expect(clippy::disallowed_methods, reason = "the test's size comes from outside")]
    std::env::var(variable).ok().map(|text| text.parse().expect("a whole number"))
}

#[test]
fn no_schedule_loses_repeats_or_invents_anything() {
    if let Some(seed) = number_from("LARKREIN_SEED") {
        return Simulation::new(seed, true).run();
    }
    let (count, next) =
        (number_from("LARKREIN_SCHEDULES").unwrap_or(SCHEDULES_IN_CI), AtomicU64::new(0));
    let run = |seed: u64| {
        if seed > 0 && seed.is_multiple_of(50_000) {
            println!("{seed} schedules so far");
        }
        if catch_unwind(|| Simulation::new(seed, false).run()).is_err() {
            next.store(count, Ordering::Relaxed);
            panic!("the schedule failed; repeat it with LARKREIN_SEED={seed}");
        }
    };
    REGRESSIONS.iter().copied().for_each(run);
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            let seeds = std::iter::from_fn(|| {
                Some(next.fetch_add(1, Ordering::Relaxed)).filter(|seed| *seed < count)
            });
            scope.spawn(|| seeds.for_each(run));
        }
    });
    println!("{count} schedules passed");
}
