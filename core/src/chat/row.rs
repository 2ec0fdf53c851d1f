//! The stored forms of inbound messages and of the chats they came from.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::delivery::Address;
use crate::machine::{DeliveryId, Record, SessionNo, TaskId};
use crate::ports::{ModelChoice, Piece, Place};
use crate::{AgentName, Body, MessageId, SessionId, Timestamp, UserId};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Inbound {
    Open(Box<Open>),
    /// It has had its effect. Holds when it was written.
    Done(Timestamp),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Open {
    /// Its place in its chat's queue.
    pub(super) turn: u64,
    pub(super) to: Address,
    pub(super) sender: UserId,
    pub(super) sent_at: Timestamp,
    /// When it last became fresh: when it was written, or confirmed.
    pub(super) fresh_at: Timestamp,
    pub(super) received_at: Timestamp,
    pub(super) stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// Doing it again from the start is harmless.
    Queued,
    /// A call that must not be repeated may have been made.
    Acting,
    /// Too old to run unasked. Holds the notice that lists it.
    Held(Option<DeliveryId>),
}

/// What a message or a tap asks for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Order {
    Message { quotes: Option<MessageId>, pieces: Vec<Piece> },
    Bind(Listed),
    SelectModel(SessionNo, ModelChoice),
    AgentCommand { session: SessionNo, line: Body, as_prompt: bool },
    Diff(TaskId),
    AskUndo(TaskId),
    Undo(TaskId),
}

/// A session on offer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Listed {
    pub(super) agent: AgentName,
    pub(super) id: SessionId,
    pub(super) workspace: PathBuf,
    pub(super) title: Option<Body>,
    pub(super) updated_at: Timestamp,
    pub(super) running: bool,
}

impl Record for Inbound {
    type Id = MessageId;
    type Body = Order;
    const PREFIX: &'static str = "inbound/";

    fn finished_at(&self) -> Option<Timestamp> {
        match self {
            Self::Open(_) => None,
            Self::Done(sent_at) => Some(*sent_at),
        }
    }
}

/// A chat or topic in which an allowed person has written. Feishu lists no private chats.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Known {
    pub(super) place: Place,
    pub(super) in_group: bool,
    /// Its first message to us. Anything earlier was never meant for this installation.
    pub(super) first_at: Timestamp,
    /// Nothing from well before this moment can have been missed.
    pub(super) checked_at: Timestamp,
}

impl Known {
    pub(super) fn id(place: &Place) -> String {
        place
            .topic
            .as_ref()
            .map_or_else(|| place.chat.to_string(), |topic| format!("{}/{topic}", place.chat))
    }
}

impl Record for Known {
    type Id = String;
    type Body = ();
    const PREFIX: &'static str = "place/";

    /// Topics come and go, and each costs a call after every reconnect.
    fn finished_at(&self) -> Option<Timestamp> {
        self.place.topic.as_ref().map(|_| self.checked_at)
    }
}
