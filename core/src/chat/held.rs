//! Messages that came too late to run by themselves. One notice lists them, and a tap acts on
//! exactly the ones that its notice lists.

use std::collections::BTreeSet;
use std::time::Duration;

use super::inbox::Chats;
use super::order::text_of;
use super::row::{Open, Order, Stage};
use crate::delivery::{Address, Cx, Revision};
use crate::machine::{DeliveryId, Env, Timer};
use crate::ports::Place;
use crate::render::{Block, Button, Card, Style, Tone, Verb};
use crate::{MessageId, UserId};

/// Late messages come in bursts, and one notice should hold them all.
const GATHER_FOR: Duration = Duration::from_secs(1);
const LISTED_A_NOTICE: usize = 20;

impl Chats {
    pub(super) fn hold(&mut self, env: &mut Env, id: &MessageId) {
        let Some(open) = self.edit_open(id) else { return };
        if !matches!(open.stage, Stage::Held(_)) {
            open.stage = Stage::Held(None);
            env.audit("message", "held", id);
        }
        let (whose, entry) =
            ((open.to.place.clone(), open.sender.clone()), (open.sent_at, open.turn, id.clone()));
        env.after(GATHER_FOR, Timer::Held(whose.0.clone(), whose.1.clone()));
        self.held.entry(whose).or_default().insert(entry);
    }

    fn held_by(&self, whose: &(Place, UserId)) -> Vec<(MessageId, Open)> {
        let ids = self.held.get(whose).into_iter().flatten().map(|(_, _, id)| id);
        ids.filter_map(|id| Some((id.clone(), self.open(id)?.clone()))).collect()
    }

    fn release_held(&mut self, env: &mut Env, id: &MessageId, open: &Open) {
        let whose = (open.to.place.clone(), open.sender.clone());
        let Some(held) = self.held.get_mut(&whose) else { return };
        held.remove(&(open.sent_at, open.turn, id.clone()));
        if held.is_empty() {
            self.held.remove(&whose);
        } else {
            env.after(GATHER_FOR, Timer::Held(whose.0, whose.1));
        }
    }

    fn list_of(&self, env: &Env, messages: &[(MessageId, Open)]) -> Block {
        let line = |(index, (id, open)): (usize, &(MessageId, Open))| {
            let text = match self.rows.body(id) {
                Some(Order::Message { pieces, .. }) => env.excerpt(&text_of(pieces), 150),
                _ => String::new(),
            };
            let text = if text.is_empty() { env.words.an_attachment() } else { text };
            format!("{}. {text} ({})", index + 1, env.words.ago(env.now.since(open.sent_at)))
        };
        Block::Text(messages.iter().enumerate().map(line).collect::<Vec<_>>().join("\n"))
    }

    /// Posts a notice unless one already lists just the oldest of the person's held messages.
    pub(crate) fn held_due(&mut self, cx: &mut Cx, place: Place, user: UserId) {
        if self.catching_up.contains_key(&place)
            && cx.env.timers.get(&Timer::CatchUp(place.clone())).is_none()
        {
            return cx.env.after(GATHER_FOR, Timer::Held(place, user));
        }
        let all = self.held_by(&(place, user));
        let listed = &all[..all.len().min(LISTED_A_NOTICE)];
        let Some((_, last)) = listed
            .last()
            .filter(|_| listed.iter().any(|(_, open)| open.stage == Stage::Held(None)))
        else {
            return;
        };
        let (to, words) = (last.to.unquoted(), cx.env.words);
        self.retire_notices(cx, &all, &words.held_superseded());
        let mut card = Card::new(Tone::Orange, words.held_title(listed.len()))
            .with(Block::Text(words.held_hint()));
        card.push(self.list_of(&cx.env, listed));
        card.push(Block::Note(if all.len() > listed.len() {
            words.and_more(all.len() - listed.len())
        } else {
            String::new()
        }));
        card.push(Block::Buttons(vec![
            Button::new(words.run_held(), Style::Primary, Verb::RunHeld.on(0)),
            Button::new(words.discard_held(), Style::Default, Verb::DiscardHeld.on(0)),
        ]));
        let notice = cx.post(&to, card);
        for (id, _) in listed {
            self.edit_open(id).into_iter().for_each(|open| open.stage = Stage::Held(Some(notice)));
        }
    }

    /// Closes the notices that list any of `messages`, which are then listed nowhere.
    fn retire_notices(&mut self, cx: &mut Cx, messages: &[(MessageId, Open)], title: &str) {
        let mut retired = BTreeSet::new();
        for (id, open) in messages {
            let Stage::Held(Some(notice)) = open.stage else { continue };
            self.edit_open(id).into_iter().for_each(|open| open.stage = Stage::Held(None));
            if retired.insert(notice) {
                cx.show(notice, &open.to.unquoted(), Card::new(Tone::Grey, title), Revision::Final);
            }
        }
    }

    pub(super) fn drop_held(&mut self, cx: &mut Cx, id: &MessageId) {
        let Some(open) = self.open(id).cloned() else { return };
        let all = self.held_by(&(open.to.place.clone(), open.sender.clone()));
        self.retire_notices(cx, &all, &cx.env.words.held_superseded());
        self.release_held(&mut cx.env, id, &open);
        self.finish(id);
    }

    pub(super) fn held_tapped(
        &mut self,
        cx: &mut Cx,
        notice: DeliveryId,
        to: &Address,
        user: &UserId,
        run: bool,
    ) -> Result<String, String> {
        let words = cx.env.words;
        let mut listed = self.held_by(&(to.place.clone(), user.clone()));
        listed.retain(|(_, open)| open.stage == Stage::Held(Some(notice)));
        if listed.is_empty() {
            return Err(words.nothing_held_for_you());
        }
        let (tone, title) = if run {
            (Tone::Green, words.held_run())
        } else {
            (Tone::Grey, words.held_discarded())
        };
        cx.show(
            notice,
            to,
            Card::new(tone, &title).with(self.list_of(&cx.env, &listed)),
            Revision::Final,
        );
        for (id, open) in listed {
            self.release_held(&mut cx.env, &id, &open);
            cx.env.audit_by("message", if run { "confirmed" } else { "discarded" }, &id, user);
            if run {
                let confirmed = Open {
                    turn: cx.env.next_id(),
                    fresh_at: cx.env.now,
                    stage: Stage::Queued,
                    ..open
                };
                self.enqueue(id.clone(), &confirmed);
                self.edit_open(&id).into_iter().for_each(|open| *open = confirmed.clone());
            } else {
                self.finish(&id);
            }
        }
        Ok(title)
    }

    pub(super) fn expire_held(&mut self, cx: &mut Cx) {
        let horizon = cx.env.now - cx.env.settings.retention.inbound_expire;
        for whose in self.held.keys().cloned().collect::<Vec<_>>() {
            let all = self.held_by(&whose);
            let expired: Vec<_> =
                all.iter().filter(|(_, open)| open.received_at < horizon).collect();
            let Some((_, first)) = expired.first() else { continue };
            cx.say(&first.to, cx.env.words.held_expired(expired.len()));
            self.retire_notices(cx, &all, &cx.env.words.held_discarded());
            for (id, open) in expired {
                self.release_held(&mut cx.env, id, open);
                cx.env.audit("message", "expired", id);
                self.finish(id);
            }
        }
    }
}
