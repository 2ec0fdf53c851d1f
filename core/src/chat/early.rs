//! A command that comes a moment too early, just after a start or `/new`, waits for its agent. It
//! keeps its place, so that a prompt cannot overtake the `/permission` or `/model` before it.

use std::time::Duration;

use super::inbox::Chats;
use super::order::text_of;
use super::row::Order;
use crate::MessageId;
use crate::command::{self, Command, Parsed};
use crate::machine::{Env, Timer};
use crate::ports::Place;

/// After this the command goes ahead, and its reply says what is missing.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

impl Chats {
    /// Whether the order at the head of the place's queue is to stay there for now.
    pub(super) fn holds_back(&mut self, env: &mut Env, place: &Place, head: &MessageId) -> bool {
        let timer = Timer::Early(place.clone());
        let too_early = self.is_too_early(env, place, head);
        if too_early && self.early.insert(place.clone()) {
            env.after(LONGEST_WAIT, timer.clone());
        }
        let holds = too_early && env.timers.get(&timer).is_some();
        if !holds {
            self.early.remove(place);
            env.timers.clear(&timer);
        }
        holds
    }

    fn is_too_early(&self, env: &Env, place: &Place, id: &MessageId) -> bool {
        let any_agent = || env.settings.agents.keys().any(|name| self.tasks.link(name).is_none());
        let its_session =
            || self.tasks.bound_to(place).is_some_and(|bound| self.tasks.is_opening(env, bound));
        match self.rows.body(id) {
            Some(Order::SelectModel(..) | Order::AgentCommand { .. }) => its_session(),
            Some(Order::Message { pieces, .. }) => match command::parse(&text_of(pieces)) {
                Parsed::Command(Command::List | Command::Use(_)) => any_agent(),
                Parsed::Unknown { name, .. } if env.settings.commands.contains_key(&name) => false,
                Parsed::Command(Command::Model | Command::Effort(_)) | Parsed::Unknown { .. } => {
                    its_session()
                }
                _ => false,
            },
            _ => false,
        }
    }
}
