//! Everything the bot shows. A message is on disk before its first attempt and is sent under one
//! `uuid` until Feishu has definitely taken or refused it; each card has one writer.

mod edit;
mod fallback;
mod lane;
mod outbox;
mod parts;
mod row;
mod unpack;

pub(crate) use outbox::{Outbox, Revision};
pub(crate) use row::{Address, Alarm};

use crate::machine::{DeliveryId, Env};
use crate::render::Card;

/// What the concerns that talk to people are handed.
pub(crate) struct Cx {
    pub(crate) env: Env,
    pub(crate) outbox: Outbox,
}

impl Cx {
    pub(crate) fn say(&mut self, to: &Address, text: impl AsRef<str>) {
        self.outbox.say(&mut self.env, to, text.as_ref());
    }

    /// Sends a card, or changes the one already sent as `id`.
    pub(crate) fn show(&mut self, id: DeliveryId, to: &Address, card: Card, revision: Revision) {
        self.outbox.show(&mut self.env, id, to, card, revision);
    }

    /// Sends a card that will not change by itself.
    pub(crate) fn post(&mut self, to: &Address, card: Card) -> DeliveryId {
        let id = self.env.next_id();
        self.show(id, to, card, Revision::Final);
        id
    }
}
