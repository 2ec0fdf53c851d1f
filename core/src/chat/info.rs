//! `/status`, `/queue` and `/help`.

use super::inbox::Chats;
use super::order::{Asked, Job, Next};
use crate::delivery::Cx;
use crate::machine::{AgentOp, Value};
use crate::ports::{AgentLink, Catalogue, ChatError, ChatLink};
use crate::render::{Block, Button, Card, Style, Tone, Verb};

/// The help card's buttons, by the position that their action carries.
pub(super) const SHORTCUTS: [&str; 6] = ["/ls", "/new", "/status", "/model", "/queue", "/diff"];
const QUEUE_SHOWN: usize = 10;

impl Chats {
    pub(super) fn help(&mut self, cx: &mut Cx, asked: &Asked) -> Next {
        let words = cx.env.words;
        let labels = words.shortcut_labels();
        let buttons = labels
            .into_iter()
            .zip(0..)
            .map(|(label, index)| Button::new(label, Style::Default, Verb::Shortcut.on(index)));
        let mut card = Card::new(Tone::Blue, words.help_title()).with(Block::Text(words.help()));
        super::added::help(&cx.env).into_iter().for_each(|added| card.push(added));
        card.push(Block::Note(words.help_note()));
        cx.post(&asked.to, card.with(Block::Buttons(buttons.collect())));
        Ok(None)
    }

    pub(super) fn status(&mut self, cx: &mut Cx, asked: &Asked) -> Next {
        let session = self.tasks.bound_to(&asked.to.place);
        if session.is_some_and(|session| {
            self.call_about(&mut cx.env, asked, session, AgentOp::Models).is_ok()
        }) {
            return Ok(Some(Job::Status));
        }
        self.show_status(cx, asked, None)
    }

    pub(super) fn show_status(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        models: Option<Value>,
    ) -> Next {
        let (env, words) = (&cx.env, cx.env.words);
        let session = match self.tasks.bound_to(&asked.to.place) {
            None => words.no_session(),
            Some(number) => {
                let (session, activity) =
                    (self.tasks.session(number), self.tasks.activity(cx, number));
                let (model, effort) = match models {
                    Some(Value::Models(Catalogue { current: Some(current), .. })) => {
                        super::models::describe(env, &current)
                    }
                    _ => (words.not_known(), words.not_known()),
                };
                let id =
                    session.id.as_ref().map_or_else(|| words.not_made_yet(), ToString::to_string);
                let title = activity.title.unwrap_or_else(|| words.untitled());
                let state = if activity.running { words.running() } else { words.idle() };
                let queued = activity.waiting.len() + activity.waiting_elsewhere;
                let place =
                    words.status_session(title, id, session.workspace.display(), &session.agent);
                let mut lines = vec![place, words.status_work(model, effort, state, queued)];
                if self.tasks.trouble(&session.agent).is_none() {
                    lines.push(words.gating(self.tasks.gating(&session.agent)));
                }
                lines.join("\n")
            }
        };
        let connected = |up: bool| if up { words.connected() } else { words.disconnected() };
        let mut links =
            vec![words.status_link(words.feishu(), connected(self.link == Some(ChatLink::Up)))];
        links.extend(env.settings.agents.keys().map(|agent| match self.tasks.link(agent) {
            Some(AgentLink::Down(trouble)) => words.trouble(agent, *trouble),
            Some(AgentLink::Standby) => words.status_link(agent, words.on_standby()),
            Some(AgentLink::Up { .. }) => words.status_link(agent, words.connected()),
            None => words.status_link(agent, words.connecting()),
        }));
        let mut calls =
            words.status_calls(env.calls_this_month(), env.settings.delivery.monthly_calls);
        if !env.has_spare_calls() || env.chat_error == Some(ChatError::AllowanceSpent) {
            calls = format!("{calls}\n{}", words.saving_calls());
        }
        let card = Card::new(Tone::Blue, words.status_title())
            .with(Block::Text(session))
            .with(Block::Rule);
        cx.post(&asked.to, card.with(Block::Text(links.join("\n"))).with(Block::Note(calls)));
        Ok(None)
    }

    pub(super) fn show_queue(&mut self, cx: &mut Cx, asked: &Asked) -> Next {
        let (activity, words) =
            (self.tasks.activity(cx, self.bound(&cx.env, asked)?), cx.env.words);
        let (ours, elsewhere) = (activity.waiting.len(), activity.waiting_elsewhere);
        if ours + elsewhere == 0 {
            return Ok(asked.reply(cx, words.queue_empty()));
        }
        let mut card = Card::new(Tone::Blue, words.queue_title(ours + elsewhere));
        for (index, (task, opening)) in activity.waiting.into_iter().enumerate().take(QUEUE_SHOWN) {
            card.push(Block::Text(format!("{}. {opening}", index + 1)));
            card.push(Block::Buttons(vec![
                Button::new(words.steer_now(), Style::Default, Verb::Steer.on(task.0)),
                Button::new(words.remove(), Style::Default, Verb::Remove.on(task.0)),
            ]));
        }
        let notes = [
            (ours > QUEUE_SHOWN).then(|| words.and_more(ours - QUEUE_SHOWN)),
            (elsewhere > 0).then(|| words.queued_elsewhere(elsewhere)),
        ];
        notes.into_iter().flatten().for_each(|note| card.push(Block::Note(note)));
        cx.post(&asked.to, card);
        Ok(None)
    }
}
