//! The core's own ids. All come from one stored counter, so none is ever used twice.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        pub(crate) struct $name(pub(crate) u64);

        impl From<u64> for $name {
            fn from(number: u64) -> Self {
                Self(number)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

numbers! {
    /// A message of the bot's, and every later state of it if it is a card.
    DeliveryId;
    /// One piece of work, with one card.
    TaskId;
    /// A session, which exists here before the agent has made and named it.
    SessionNo;
    /// An approval or question.
    RequestNo;
    /// A keyed hash of an agent's id, which keeps rows small whatever the agent sends.
    Tag;
}
