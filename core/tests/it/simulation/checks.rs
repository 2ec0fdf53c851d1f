//! The promises, checked from what Feishu, the agent and the disk have seen.

use larkrein_core::ports::*;

use super::{Simulation, text_of};
use crate::world::chat::Sent;
use crate::world::*;

const UNFINISHED: [&str; 7] = [
    "Working",
    "Queued",
    "Steering",
    "Stopping",
    "Waiting for you",
    "Waiting for the agent",
    "Approval needed",
];

/// What the agent would get of a message.
pub(super) fn prompt_of(message: &Incoming) -> String {
    text_of(message).trim_start_matches("/steer ").to_owned()
}

fn repeats<'a>(items: &'a [String], item: &'a str) -> usize {
    items.iter().filter(|other| *other == item).count()
}

impl Simulation {
    /// The prompt of a task's card, whose reply may have lost its parent to a recall.
    pub(super) fn prompt_behind(&self, card: &Sent) -> String {
        let value = |row: &Row| serde_json::from_slice::<serde_json::Value>(&row.value).unwrap();
        let (_, action) = crate::world::chat::buttons(&card.versions.iter().rfind(|(_, content)| {
            matches!(content, Content::Card(json) if json.contains("rerun_"))
        }).unwrap().1).remove(0);
        let task = value(&self.world.disk[&format!("task/{}", action.split('_').nth(2).unwrap())]);
        let chat = self.world.chat.state();
        prompt_of(
            chat.written
                .iter()
                .find(|message| task["to"]["reply_to"] == message.id.as_str())
                .unwrap(),
        )
    }

    pub(super) fn check_safety(&self) {
        let (agent, chat) = (self.world.agent.state(), self.world.chat.state());
        for run in &agent.runs {
            let asked_for = 1 + self.reruns.get(run).copied().unwrap_or_default();
            assert!(repeats(&agent.runs, run) <= asked_for, "{run} ran twice");
            assert!(!self.recalled_in_time.contains(run), "{run} ran although it was recalled");
            assert!(!self.late.contains(run), "{run} came late and ran unasked");
        }
        assert!(
            agent.commands_run.iter().all(|line| repeats(&agent.commands_run, line) == 1),
            "a command ran twice"
        );
        for message in chat.written.iter().filter(|message| message.sender.as_str() == STRANGER) {
            assert!(!agent.runs.contains(&prompt_of(message)), "a stranger's message ran");
        }
        for (request, response) in &agent.responses {
            assert!(
                *response != Response::Allow || self.allowed.contains(request),
                "no owner allowed {request}"
            );
        }
        for (answer, _) in &self.answers {
            let places: Vec<_> = chat
                .sent
                .iter()
                .filter(|sent| sent.raw().contains(answer))
                .map(|sent| &sent.outgoing.place)
                .collect();
            assert!(
                places.iter().enumerate().all(|(at, place)| !places[..at].contains(place)),
                "{answer} was shown twice"
            );
        }
    }

    pub(super) fn check_drained(&mut self) {
        let status = self.world.status();
        assert_eq!(
            (status.running, status.queued, status.waiting_for_people, status.undelivered),
            (0, 0, 0, 0)
        );
        let runs = self.world.runs();
        let durable = self.world.agent.state().durable;
        let chat = self.world.chat.state();
        let cards: Vec<_> = chat.sent.iter().map(|sent| (sent, sent.title())).collect();
        for (card, title) in &cards {
            assert!(!UNFINISHED.contains(&title.as_str()), "{} still says {title}", card.id);
        }
        let is_shown = |text: &str| chat.sent.iter().any(|sent| sent.raw().contains(text));
        for message in chat
            .written
            .iter()
            .filter(|one| one.sender.as_str() != STRANGER && !chat.recalled.contains(&one.id))
        {
            let replies = cards
                .iter()
                .filter(|(sent, _)| sent.outgoing.reply_to.as_ref() == Some(&message.id));
            // In a topic, a task from the computer hangs under the message that bound it.
            let replies = replies.filter(|(sent, _)| !sent.raw().contains("From the computer"));
            let titles: Vec<_> = replies.map(|(_, title)| title.as_str()).collect();
            let prompt = prompt_of(message);
            assert!(
                !titles.is_empty() || is_shown(&text_of(message)),
                "{} met with silence",
                message.id
            );
            assert!(
                !titles.contains(&"Done") || runs.contains(&prompt),
                "{prompt} is shown as done and never ran"
            );
            // Only an agent with no log can finish a turn unseen, and then the card says so.
            for (answer, _) in self.answers.iter().filter(|(_, answered)| *answered == prompt) {
                let excused = !durable
                    && titles
                        .iter()
                        .any(|title| ["Interrupted", "Run again below", "Stopped"].contains(title));
                assert!(is_shown(answer) || excused, "{answer}, to {prompt}, was lost");
            }
        }
        drop(chat);
        for row in self.world.disk.values().map(|row| str::from_utf8(&row.value).unwrap()) {
            assert!(
                ["prompt-", "answer", "command for"].iter().all(|text| !row.contains(text)),
                "text in a row: {row}"
            );
        }
        self.world.advance(minutes(49 * 60));
        assert_eq!(self.world.bodies_on_disk(), [""; 0]);
    }
}
