//! `kill -9` at random moments, under traffic from four chats. `LARKREIN_KILLS` says how often and
//! `LARKREIN_SEED` picks the schedule, though not the moments at which the system runs each process.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use larkrein_sim::feishu::{CallKind, GROUP, Message, OTHER_USER, Say, USER};
use larkrein_sim::{ModelStep, dsh_steps};
use rustix::process::Signal;
use tokio::time::{sleep, timeout};

use crate::rig::Rig;
use crate::rig_agents::{DSH, Dsh};

const THIRD_USER: &str = "ou_4c26d9074c27d89ede59270c0ac14b71";
const FINAL_TITLES: [&str; 3] = ["Done", "Interrupted", "Not run"];
/// Beyond this backlog no more is written, so that the queues' own bounds stay out of it.
const MOST_UNFINISHED: usize = 12;
const WARM_UP_MESSAGES: usize = 4;
const KILLS_TO_ONE_OF_DSH: u64 = 10;

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect("a whole number"))
}

struct Written {
    id: String,
    text: String,
    /// The agent's answer, or `None` for a command.
    answer: Option<String>,
}

struct Storm {
    rig: Rig,
    dsh: Option<Dsh>,
    random: Rng,
    written: Vec<Written>,
}

fn is_final(card: &Message) -> bool {
    FINAL_TITLES.iter().any(|title| card.title().starts_with(title))
}

impl Storm {
    fn new(mut rig: Rig, dsh: Option<Dsh>) -> Self {
        rig.configure(&format!(
            "access.allowed_open_ids = ['{USER}', '{OTHER_USER}', '{THIRD_USER}']
            access.allowed_groups = ['{GROUP}']
            delivery = {{ freshness = '1h', rest = '2s', monthly_calls = 1000000 }}"
        ));
        Self { rig, dsh, random: Rng::with_seed(number("LARKREIN_SEED", 1)), written: Vec::new() }
    }

    /// A prompt that is answered with `answer`, at once or after some work.
    fn prompt(&mut self, answer: &str) -> String {
        let works = self.random.bool();
        let Some(dsh) = &self.dsh else {
            return format!("!sleep {}\n!tools {}\n!say {answer}", self.random.u8(..), works as u8);
        };
        let prompt = format!("job {}.", self.written.len());
        let work = works.then(|| dsh_steps::write(&format!("{prompt}txt"), "work"));
        dsh.model.script(&prompt, work.into_iter().chain([ModelStep::say(answer)]));
        prompt
    }

    fn write(&mut self) {
        let answer = (self.random.u8(..8) > 0).then(|| format!("answer {}.", self.written.len()));
        let text = answer.as_ref().map_or("/help".into(), |answer| self.prompt(answer));
        let say = match self.random.usize(..4) {
            3 => Say::text(&text).in_group(GROUP).mentioning_bot(),
            chat => Say::text(&text).by([USER, OTHER_USER, THIRD_USER][chat]),
        };
        self.written.push(Written { id: self.rig.feishu.say(say), text, answer });
    }

    fn write_some(&mut self) {
        let sent = self.rig.feishu.sent();
        let ended = sent.iter().filter(|card| is_final(card)).count();
        let tasks = self.written.iter().filter(|written| written.answer.is_some()).count();
        if tasks.saturating_sub(ended) < MOST_UNFINISHED {
            (0..self.random.usize(..3)).for_each(|_| self.write());
        }
    }

    async fn pause(&mut self, most_millis: u64) {
        sleep(Duration::from_millis(self.random.u64(..most_millis))).await;
    }

    /// Lets the bridge show a few things, so that a slow machine is not always killed early.
    async fn let_it_work(&mut self) {
        for _ in 0..self.random.usize(1..5) {
            self.write_some();
            let feishu = &self.rig.feishu;
            let kind = if self.random.bool() { CallKind::Send } else { CallKind::Patch };
            let next = feishu.wait_calls(kind, feishu.count(kind) + 1);
            let _ = timeout(Duration::from_millis(700), next).await;
            self.pause(60).await;
        }
    }

    async fn die_while_starting(&mut self) {
        self.rig.spawn();
        self.pause(100).await;
        self.rig.kill().await;
    }

    async fn live_once(&mut self, kills_dsh: bool) {
        self.rig.start().await;
        if self.random.bool() {
            self.rig.feishu.redeliver_unacknowledged();
        }
        if let Some(old) = self.random.choice(&self.written) {
            self.rig.feishu.redeliver(&old.id);
        }
        self.let_it_work().await;
        let together = self.random.bool();
        if let Some(dsh) = self.dsh.as_ref().filter(|_| kills_dsh) {
            if together {
                // As in a power cut, the bridge sees nothing of dsh's end or return.
                self.rig.signal(Signal::STOP);
            }
            dsh.process.kill().await;
            dsh.process.launch().await;
            if !together {
                self.let_it_work().await;
            }
        }
        // These race the kill: stored or not, acknowledged or not.
        self.write_some();
        self.pause(10).await;
        self.rig.kill().await;
        self.write_some();
    }

    async fn run(mut self, default_kills: u64) {
        let kills = number("LARKREIN_KILLS", default_kills);
        // An agent's first turn is slow, and every early kill would find it at the same point.
        self.rig.start().await;
        (0..WARM_UP_MESSAGES).for_each(|_| self.write());
        self.rig.drained().await;
        self.rig.terminate().await;
        for left in (0..kills).rev() {
            let kills_dsh = left % KILLS_TO_ONE_OF_DSH == KILLS_TO_ONE_OF_DSH / 2;
            // Not last: its half-made connection could be taken for that of the final start.
            if left > 0 && !kills_dsh && self.random.u8(..8) == 0 {
                self.die_while_starting().await;
            } else {
                self.live_once(kills_dsh).await;
            }
        }
        self.rig.start().await;
        self.rig.feishu.redeliver_unacknowledged();
        self.rig.drained().await;

        let mut outcomes = BTreeMap::<_, usize>::new();
        for written in &self.written {
            *outcomes.entry(self.outcome(written)).or_default() += 1;
        }
        let agent = self.dsh.as_ref().map_or("ACP".into(), |dsh| {
            format!("dsh, killed {} times", dsh.process.times_started() - 1)
        });
        eprintln!("{agent}: {kills} kills, {} messages: {outcomes:?}", self.written.len());
        assert!(outcomes["answered"] > WARM_UP_MESSAGES, "the kills left no time to work");
        self.rig.finish();
    }

    /// Checks that the message took effect once, and says how it ended.
    fn outcome(&self, Written { id, text, answer }: &Written) -> &'static str {
        let replies = self.rig.replies_to(id);
        let shown: Vec<_> = replies.iter().map(|reply| reply.text()).collect();
        let Some(answer) = answer else {
            assert_eq!(replies.len(), 1, "{text}: {shown:?}");
            return "command";
        };
        let cards: Vec<_> = replies.iter().filter(|reply| !reply.title().is_empty()).collect();
        let [card] = cards.as_slice() else { panic!("{text} has not one card: {shown:?}") };
        let runs = match &self.dsh {
            Some(dsh) => dsh.model.times_begun(text),
            None => self.rig.times_prompted(text),
        };
        let answers = shown.iter().filter(|shown| shown.trim() == answer).count();
        let notices =
            shown.iter().filter(|shown| shown.starts_with("The task was interrupted")).count();
        let offered = card.button("Run again").is_some();
        match (card.title().as_str(), runs, answers, notices, offered) {
            ("Done", 1, 1, 0, false) => "answered",
            ("Interrupted", 0 | 1, 0 | 1, 1, true) => "interrupted",
            ("Not run", 0, 0, 0, true) => "not run",
            facts => panic!("{text}: (card, runs, answers, notices, offered) {facts:?} {shown:?}"),
        }
    }
}

#[tokio::test]
async fn kills_lose_and_repeat_nothing_with_an_acp_agent() {
    let mut rig = Rig::new();
    rig.add_scripted();
    Storm::new(rig, None).run(25).await;
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn kills_lose_and_repeat_nothing_with_dsh() {
    let mut rig = Rig::new();
    let dsh = rig.add_dsh(DSH).await;
    Storm::new(rig, Some(dsh)).run(12).await;
}
