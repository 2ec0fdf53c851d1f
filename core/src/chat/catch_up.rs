//! Feishu does not flush what was written while we were away, so each known chat is listed after
//! every reconnect. What is found goes through the same admission as an event.

use std::time::Duration;

use super::inbox::Chats;
use super::row::Known;
use crate::Timestamp;
use crate::delivery::Cx;
use crate::machine::{ChatOp, Env, Fault, Returned, Timer, Value, Waiter};
use crate::ports::{ChatLink, Incoming, Place};

pub(super) const PLACES_CAP: usize = 1_000;
/// Covers a socket that was deaf before anyone noticed, and clocks that differ.
const OVERLAP: Duration = Duration::from_secs(5 * 60);
/// A live message moves a chat's mark at most this often, to spare the write.
const MARK_EVERY: Duration = Duration::from_secs(60);
/// Bounds the calls that one busy group can cost.
const MOST_PAGES: u32 = 40;

pub(super) struct CatchUp {
    began_at: Timestamp,
    since: Timestamp,
    page: Option<String>,
    pages: u32,
    failures: u32,
    /// The connection dropped again meanwhile.
    again: bool,
}

impl Chats {
    pub(crate) fn link_changed(&mut self, cx: &mut Cx, link: ChatLink) {
        if link == ChatLink::Up {
            cx.outbox.reconnected(&mut cx.env);
            let groups = &cx.env.settings.access.groups;
            let heard = self
                .places
                .iter()
                .filter(|(_, known)| !known.in_group || groups.contains(&known.place.chat));
            for place in heard.map(|(_, known)| known.place.clone()).collect::<Vec<_>>() {
                self.catch_up(&mut cx.env, place);
            }
        }
        self.link = Some(link);
    }

    pub(super) fn heard_from(
        &mut self,
        env: &mut Env,
        place: &Place,
        in_group: bool,
        sent_at: Timestamp,
    ) {
        if place.topic.is_some() {
            self.heard_from(
                env,
                &Place { chat: place.chat.clone(), topic: None },
                in_group,
                sent_at,
            );
        }
        let (id, checked_at) = (Known::id(place), sent_at.min(env.now));
        match self.places.get(&id) {
            None => {
                self.places.put(
                    id,
                    Known { place: place.clone(), in_group, first_at: sent_at, checked_at },
                );
                // It came late, so whatever followed it may be late too.
                if env.is_stale(sent_at) {
                    self.catch_up(env, place.clone());
                }
            }
            Some(known)
                if checked_at > known.checked_at + MARK_EVERY
                    && !self.catching_up.contains_key(place) =>
            {
                self.places.edit(&id).into_iter().for_each(|known| known.checked_at = checked_at);
            }
            Some(_) => {}
        }
    }

    fn catch_up(&mut self, env: &mut Env, place: Place) {
        let Some(known) = self.places.get(&Known::id(&place)) else { return };
        let timer = Timer::CatchUp(place.clone());
        if let Some(running) =
            self.catching_up.get_mut(&place).filter(|_| env.timers.get(&timer).is_none())
        {
            running.again = true;
            return;
        }
        env.timers.clear(&timer);
        // The list also shows which of the messages that wait here have been recalled.
        let oldest_waiting = self.tasks.doubt_recalls(env, &place);
        let since = (known.checked_at - OVERLAP)
            .min(oldest_waiting.unwrap_or(env.now))
            .max(known.first_at)
            .max(env.now - env.settings.retention.inbound_keep);
        let fresh =
            CatchUp { began_at: env.now, since, page: None, pages: 0, failures: 0, again: false };
        self.catching_up.insert(place.clone(), fresh);
        self.list(env, place);
    }

    pub(crate) fn list(&mut self, env: &mut Env, place: Place) {
        let Some(CatchUp { since, page, .. }) = self.catching_up.get(&place) else { return };
        match env.paused_until() {
            Some(until) => env.timers.set(Timer::CatchUp(place), until),
            None => env.call_chat(
                Waiter::CatchUp(place.clone()),
                ChatOp::History(place, *since, page.clone()),
            ),
        }
    }

    pub(crate) fn listed(&mut self, cx: &mut Cx, place: Place, returned: Returned) {
        let id = Known::id(&place);
        let (Some(running), known) =
            (self.catching_up.get_mut(&place), self.places.get(&id).cloned())
        else {
            return;
        };
        let (messages, recalled) = match returned {
            Ok(Value::History(history)) => {
                running.pages += 1;
                running.page = history.next.filter(|_| running.pages < MOST_PAGES);
                (history.messages, history.recalled)
            }
            Err(Fault::Chat(error)) if error.is_passing() => {
                running.failures += 1;
                return cx.env.after(cx.env.backoff(running.failures), Timer::CatchUp(place));
            }
            // Not allowed to read this chat; Feishu's own redelivery is all there is.
            _ => {
                running.page = None;
                (Vec::new(), Vec::new())
            }
        };
        let (since, more, began_at, again) =
            (running.since, running.page.is_some(), running.began_at, running.again);
        for id in recalled {
            if self.rows.get(&id).is_some() || known.as_ref().is_some_and(|known| !known.in_group) {
                self.recalled(cx, id);
            }
        }
        for message in messages {
            // A group's list holds everyone's words, and only our people's are any business of ours.
            let ours = cx.env.settings.access.users.contains(&message.sender);
            if ours && message.sent_at >= since && !cx.env.may_have_forgotten(message.sent_at) {
                self.admit(
                    cx,
                    Incoming { in_group: known.as_ref().map(|known| known.in_group), ..message },
                );
            }
        }
        if more {
            return self.list(&mut cx.env, place);
        }
        self.catching_up.remove(&place);
        self.tasks.recalls_known(&mut cx.env, &place);
        // A topic's mark stays at its last message, so that a quiet topic ages out.
        if place.topic.is_none() {
            self.places.edit(&id).into_iter().for_each(|known| known.checked_at = began_at);
        }
        if again {
            self.catch_up(&mut cx.env, place);
        }
    }
}
