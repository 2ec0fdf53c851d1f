//! What goes into the core, and what comes out.

use super::{Call, Reply};
use crate::ports::{Ack, AgentEvent, ChatError, ChatEvent, ChatLink, Choice, Petition, Write};
use crate::{Access, AgentName, ChatId, RequestId, UserId};

/// The runtime's number for an event that waits for its [`Ack`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Receipt(pub u64);

/// Something that happened.
#[derive(Debug)]
pub enum Input {
    /// A deadline may have passed.
    Tick,
    /// The chat service delivered an event. Exactly one [`Effect::Ack`] follows, in the same step.
    Chat(Receipt, ChatEvent),
    /// The connection to the chat service changed.
    ChatLink(ChatLink),
    /// An agent did something.
    Agent(AgentName, AgentEvent),
    /// All of the approvals that the guard holds now.
    Guard(Vec<Petition>),
    /// The allowlists changed. Whatever they no longer admit is let go of at once.
    Access(Access),
    /// A [`Call`] came back.
    Reply(Reply),
    /// The program is about to end, so no further task should be handed to an agent.
    Closing,
}

/// What one input led to.
#[must_use = "commit `writes`, then run `effects`"]
#[derive(Debug, Default)]
pub struct Step {
    /// To be committed as one batch.
    pub writes: Vec<Write>,
    /// To be run only after that.
    pub effects: Vec<Effect>,
}

/// Something to do.
#[derive(Debug)]
pub enum Effect {
    /// Answer the chat service.
    Ack(Receipt, Ack),
    /// Perform the call, without waiting for it, and feed its reply back.
    Call(Call),
    /// Tell the operator.
    Report(Event),
}

/// What an operator or an embedding program may want to know. None holds what someone wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// Someone who is not allowed wrote to the bot. The message was not stored.
    Stranger(UserId),
    /// An allowed person mentioned the bot in a group that is not allowed.
    UnlistedGroup(ChatId),
    /// Work began or ended; while there is some, the computer should stay awake.
    Busy(bool),
    /// A call to the chat service failed.
    ChatFailed(ChatError),
    /// Nine tenths of the month's calls are spent, so progress updates stop.
    ReserveReached,
    /// A message of the bot's was given up.
    GaveUp,
    /// An approver tapped the card of a [`Petition`]. It is repeated until the guard confirms it.
    Decided {
        /// Which approval.
        approval: RequestId,
        /// Who tapped.
        approver: UserId,
        /// What they chose.
        choice: Choice,
    },
}
