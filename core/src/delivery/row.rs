//! The stored form of a message of the bot's.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::machine::{DeliveryId, Record, Tag};
use crate::ports::{MediaKind, Place};
use crate::render::Card;
use crate::{Body, MediaKey, MessageId, StreamId, Timestamp};

/// Where a message goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Address {
    pub(crate) place: Place,
    pub(crate) reply_to: Option<MessageId>,
}

impl Address {
    /// The same place with no quoted line, except in a topic, which only a reply can enter.
    pub(crate) fn unquoted(&self) -> Self {
        Self {
            place: self.place.clone(),
            reply_to: self.place.topic.as_ref().and(self.reply_to.clone()),
        }
    }
}

/// A notice about the outbox itself. A place has at most one of each waiting, and it never expires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Alarm {
    GaveUp,
    Full,
}

/// How much had to go before Feishu's content policy took the message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Redaction {
    #[default]
    None,
    Contacts,
    Everything,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Delivery {
    pub(super) to: Address,
    /// The first part of the same answer, or the row itself. Queues are ordered by it.
    pub(super) group: DeliveryId,
    pub(super) alarm: Option<Alarm>,
    /// When what waits to be shown was written.
    pub(super) since: Timestamp,
    /// Makes the `uuid`. Drawn anew whenever the content or the address changes.
    pub(super) form: u64,
    /// The first attempt that Feishu may have applied.
    pub(super) tried_at: Option<Timestamp>,
    /// The card that updates go to.
    pub(super) message: Option<MessageId>,
    pub(super) stream: Option<Stream>,
    pub(super) redaction: Redaction,
    /// Whether its owner still has a final state to give it.
    pub(super) open: bool,
    pub(super) finished_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Stream {
    pub(super) id: StreamId,

    pub(super) sequence: u32,
    pub(super) closed: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Parcel {
    /// What has yet to be sent.
    pub(super) letter: Option<Letter>,
    /// The final state that the card has yet to be given.
    pub(super) ending: Option<Card>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Letter {
    Card(Card),
    Text(Body),
    Media(MediaKind, MediaKey),
    /// An answer whose pictures are still being uploaded.
    Draft(Draft),
    /// Text to upload as a file.
    Document {
        name: Body,
        text: Body,
        form: TextForm,
    },
    /// A file of the workspace to read, check and upload.
    File {
        workspace: PathBuf,
        typed: Body,
        /// Feishu would not take it as a picture.
        as_file: bool,
    },
}

/// How a document is written out in the chat if Feishu refuses it as a file.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TextForm {
    Diff,
    /// `opening`: the part that went ahead of the file.
    Answer {
        pictures: BTreeMap<String, MediaKey>,
        opening: Tag,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Draft {
    pub(super) markdown: Body,
    /// The file's name if it is too long for cards.
    pub(super) name: String,
    pub(super) workspace: PathBuf,
    pub(super) wanted: Vec<String>,
    pub(super) uploaded: BTreeMap<String, MediaKey>,
}

impl Record for Delivery {
    type Id = DeliveryId;
    type Body = Parcel;
    const PREFIX: &'static str = "delivery/";

    fn finished_at(&self) -> Option<Timestamp> {
        self.finished_at
    }
}
