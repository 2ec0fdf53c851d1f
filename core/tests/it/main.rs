//! The core, seen from outside.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "test helpers act as their tests do")]

mod access;
mod approvals;
mod commands;
mod doctor;
#[cfg(feature = "guard")]
mod guard;
mod markdown;
mod phone;
mod reliability;
mod simulation;
mod tasks;
mod world;
