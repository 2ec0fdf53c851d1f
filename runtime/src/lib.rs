//! The larkrein loop that commits and then acts, for any adapters.
//!
//! A [`Runtime`] feeds what the adapters report to the core, commits the core's writes as one
//! batch, and only then runs its effects. It installs no logger and no signal handler.
//!
//! Give it [`Settings`], [`Ports`] and a store, take its [`Handle`], and run it. The adapters are
//! in `larkrein-transport-feishu`, `larkrein-harness-adapter` and `larkrein-store`; to write your
//! own, implement one of the [`ports`] and check it with `larkrein-contract`.

mod commands;
mod driver;
mod handle;
mod intake;

pub use async_trait::async_trait;
pub use driver::{RunError, Runtime};
pub use handle::Handle;
pub use larkrein_core::{
    Access, AgentName, Blob, Body, CallId, CardSettings, ChatId, Cursor, DeliverySettings, Errand,
    ErrandNews, Event, InstallKey, Language, MediaKey, MessageId, Ports, ProgressDetail, PromptId,
    RequestId, Retention, SendKey, SessionId, Settings, SnapshotId, Status, StreamId, Timestamp,
    TopicId, TurnId, UserId, ports,
};
