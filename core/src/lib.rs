//! Every decision of larkrein, with no I/O, clock or randomness.

pub mod command;
mod ids;
mod key;
pub mod markdown;
pub mod mask;
pub mod ports;
mod text;
mod time;

pub use ids::*;
pub use key::InstallKey;
pub use text::{Blob, Body};
pub use time::Timestamp;
