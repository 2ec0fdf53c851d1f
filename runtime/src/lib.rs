//! The larkrein loop that commits and then acts, for any adapters.
//!
//! A [`Runtime`] feeds what the adapters report to the core, commits the core's writes as one
//! batch, and only then runs its effects. It installs no logger and no signal handler.

mod driver;
mod handle;
mod intake;

pub use driver::{RunError, Runtime};
pub use handle::Handle;
pub use larkrein_core::{Access, Event, Ports, Settings, Status};
