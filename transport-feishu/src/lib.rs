//! Feishu and Lark as larkrein's [`Chat`](larkrein_core::ports::Chat): events arrive over the
//! long connection, and everything else is a REST call. Nothing here is process-wide, so one
//! program can serve several apps.
//!
//! ```
//! use larkrein_transport_feishu::{Brand, Feishu, Settings};
//!
//! let feishu = Feishu::new(Settings::new(Brand::Lark, "cli_a1b2c3d4e5f60718", "secret".into()))?;
//! # Ok::<(), larkrein_transport_feishu::SettingsError>(())
//! ```
//!
//! This crate's `tracing` events hold no message text or credential. The WebSocket library writes
//! whole frames to the `log` crate at trace level, so do not forward that level to a log.

mod chat;
#[doc(hidden)]
pub mod fuzzing;
mod inbound;
mod link;
mod needs;
mod network;
mod registration;
mod rest;
mod settings;

pub use chat::Feishu;
pub use needs::{CALLBACKS, EVENTS, NEEDS, SCOPES, Scope};
pub use registration::{Accounts, Registered, Registration, RegistrationError};
pub use secrecy::SecretString;
pub use settings::{Brand, Settings, SettingsError, Timing};
