//! Every decision of larkrein, with no I/O, clock or randomness.
//!
//! A [`Bridge`] takes one [`Input`] at a time and answers with a [`Step`]: writes to commit, and
//! effects to run once they are on disk. The [`ports`] say what it needs from the world.

mod approval;
mod bridge;
mod chat;
pub mod command;
pub mod confine;
mod delivery;
pub mod doctor;
mod errand;
#[cfg(feature = "guard")]
pub mod guard;
mod ids;
mod key;
mod machine;
pub mod markdown;
pub mod mask;
pub mod ports;
mod render;
pub mod service;
mod settings;
mod task;
mod text;
mod time;
mod wording;

pub use bridge::{Bridge, Status};
pub use errand::{Errand, ErrandNews};
pub use ids::*;
pub use key::InstallKey;
pub use machine::{Call, Effect, Event, Input, Ports, Receipt, Reply, Step, UnreadableRow};
pub use settings::{
    Access, CardSettings, DeliverySettings, Language, ProgressDetail, Retention, Settings,
    any_case, duration,
};
pub use text::{Blob, Body, visible};
pub use time::Timestamp;
