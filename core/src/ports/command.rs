//! Chat commands that an embedding program adds.

use async_trait::async_trait;

use super::Place;
use crate::{Body, MessageId, UserId};

/// What a command of the embedding program does.
#[async_trait]
pub trait ChatCommand: Send + Sync {
    /// Runs at most once for a message, and has a deadline, since its chat waits for it. Gives the
    /// reply, which is shown as plain text, or `None` if it broke off and may have had its effect.
    async fn run(&self, invocation: Invocation) -> Option<Body>;
}

/// One use of a [`ChatCommand`], by a person who is allowed in that place.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Invocation {
    /// What follows the name, as typed. May be empty.
    pub argument: Body,
    /// Who wrote it.
    pub sender: UserId,
    /// Where.
    pub place: Place,
    /// The message that holds it.
    pub message: MessageId,
}
