//! The front doors and executors of larkrein's guard.
//!
//! Every door hands its calls to one pipeline, which asks `larkrein_core::guard` what to do,
//! commits that to a ledger, and only then reaches an upstream. It installs no logger and no signal
//! handler.

mod admin;
mod bridge_store;
mod console;
mod disk;
mod doors;
mod egress;
mod ending;
mod functions;
mod gate;
mod gateway;
mod manifest_file;
mod master_key;
mod pipeline;
mod probe;
mod sandbox;
mod shared;
mod upkeep;
mod upstream;
mod watch;

pub use admin::{Order, RollbackStep};
pub use disk::LocalDisk;
pub use doors::Listener;
pub use egress::serve_sandbox_helper;
pub use functions::{FunctionCall, Request};
pub use gate::{CodingGate, GateSocket};
pub use gateway::{Gateway, Settings};
pub use larkrein_core::guard::{Answer, Chain, Output, Refusal, Status, TraceId};
pub use manifest_file::read_manifest;
pub use master_key::master_key;
pub use probe::Probed;
pub use sandbox::{Containment, probe_sandbox};
pub use watch::{Collector, Outlets};
