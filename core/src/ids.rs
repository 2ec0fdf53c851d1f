//! One type for each kind of id, so that swapped arguments fail to compile.

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(std::sync::Arc<str>);

        impl $name {
            /// The id as its issuer wrote it.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.into())
            }
        }

        impl From<String> for $name {
            fn from(id: String) -> Self {
                Self(id.into())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}

ids! {
    /// Feishu's id for a message. A redelivery keeps it, so it is the deduplication key.
    MessageId;
    /// Feishu's id for a private chat or a group.
    ChatId;
    /// Feishu's id for a topic (thread) inside a chat.
    TopicId;
    /// A person's `open_id`.
    UserId;
    /// Feishu's key for a picture or file.
    MediaKey;
    /// Feishu's id for a card that can stream text.
    StreamId;
    /// The `uuid` of a send: 32 hex digits, the same on every attempt.
    SendKey;
    /// An agent's name in the configuration.
    AgentName;
    /// An agent's id for a session.
    SessionId;
    /// Names a prompt inside a session. The core makes those of its own prompts.
    PromptId;
    /// Names a turn. The same in every replay, and never reused, even after the agent crashed.
    TurnId;
    /// Names a tool call inside its turn.
    CallId;
    /// Names an approval or question. The same in every replay, and never reused.
    RequestId;
    /// A position in a session's log, of at most 512 bytes. Only its adapter can read it.
    Cursor;
    /// Names the state of a workspace's files at one moment.
    SnapshotId;
}

impl SendKey {
    /// The `element_id` that a card sent under this key carries, by which it can be found again.
    pub fn mark(&self) -> String {
        std::iter::once('k').chain(self.0.chars().take(16)).collect()
    }
}
