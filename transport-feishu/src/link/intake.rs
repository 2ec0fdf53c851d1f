//! Hands one connection's events to the inlet, in order, and gives back their acknowledgements.

use futures_util::future::{BoxFuture, FutureExt, ready};
use futures_util::stream::{FuturesUnordered, StreamExt};
use larkrein_core::ports::{Ack, ChatError, Inlet};
use tokio::time::Instant;

use super::{Assembler, Frame};
use crate::inbound::Event;
use crate::rest::Api;

/// With this many events unanswered, the socket is not read.
const MOST_IN_FLIGHT: usize = 256;

pub(super) struct Intake<'a> {
    api: &'a Api,
    inlet: &'a dyn Inlet,
    assembler: Assembler,
    acks: FuturesUnordered<BoxFuture<'static, Vec<u8>>>,
    /// The call that asks for the bot's id, and the events that wait for it.
    lookup: Option<BoxFuture<'a, Result<(), ChatError>>>,
    held: Vec<(Receipt, Event)>,
}

/// What an acknowledgement is made from.
struct Receipt {
    frame: Frame,
    arrived: Instant,
}

impl<'a> Intake<'a> {
    pub(super) fn new(api: &'a Api, inlet: &'a dyn Inlet) -> Self {
        let (assembler, acks) = Default::default();
        Self { api, inlet, assembler, acks, lookup: None, held: Vec::new() }
    }

    pub(super) fn has_room(&self) -> bool {
        self.acks.len() + self.held.len() < MOST_IN_FLIGHT
    }

    pub(super) fn accept(&mut self, mut frame: Frame) {
        let arrived = Instant::now();
        let Some(payload) = self.assembler.add(&mut frame, arrived) else { return };
        let receipt = Receipt { frame, arrived };
        match Event::parse(&payload) {
            Some(event) if self.must_wait(&event) => {
                self.held.push((receipt, event));
                self.lookup.get_or_insert_with(|| self.api.identify_bot().boxed());
            }
            Some(event) => self.deliver(receipt, event),
            None => {
                tracing::debug!(bytes = payload.len(), "ignored an event of no use");
                self.answer(receipt, ready(Ack::Done));
            }
        }
    }

    /// The next acknowledgement to write. Safe to cancel.
    pub(super) async fn next_ack(&mut self) -> Vec<u8> {
        loop {
            let lookup = async {
                match &mut self.lookup {
                    Some(lookup) => lookup.await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                Some(ack) = self.acks.next() => return ack,
                outcome = lookup => self.release(outcome),
            }
        }
    }

    /// A group's mentions cannot be read without the bot's id, and nothing may overtake a waiting
    /// message that it follows or recalls. Private chats and taps never wait.
    fn must_wait(&self, event: &Event) -> bool {
        let mut held = self.held.iter().filter_map(|(_, event)| match event {
            Event::Message(message) => Some(message),
            Event::Recalled(_) | Event::Tap(_) => None,
        });
        match event {
            Event::Message(message) if message.in_group == Some(false) => false,
            Event::Message(message) => {
                message.has_mentions() && self.api.bot().open_id.is_none()
                    || held.any(|earlier| earlier.place.chat == message.place.chat)
            }
            Event::Recalled(id) => held.any(|earlier| earlier.id == *id),
            Event::Tap(_) => false,
        }
    }

    fn release(&mut self, lookup: Result<(), ChatError>) {
        self.lookup = None;
        if let Err(error) = &lookup {
            tracing::warn!(%error, "cannot learn the bot's id, so mentions in groups must wait");
        }
        for (receipt, event) in std::mem::take(&mut self.held) {
            match &event {
                Event::Message(message) if lookup.is_err() && message.has_mentions() => {
                    self.answer(receipt, ready(Ack::Failed));
                }
                _ => self.deliver(receipt, event),
            }
        }
    }

    fn deliver(&mut self, receipt: Receipt, event: Event) {
        self.answer(receipt, self.inlet.deliver(event.translate(self.api.bot())));
    }

    fn answer(&mut self, receipt: Receipt, ack: impl Future<Output = Ack> + Send + 'static) {
        let Receipt { frame, arrived } = receipt;
        self.acks.push(ack.map(move |ack| frame.acknowledge(ack, arrived.elapsed())).boxed());
    }
}
