//! The core, seen from outside.

#![allow(clippy::unwrap_used, reason = "the helpers of a test fail as the test itself does")]

mod approvals;
mod commands;
#[cfg(feature = "guard")]
mod guard;
mod markdown;
mod phone;
mod reliability;
mod simulation;
mod tasks;
mod world;
