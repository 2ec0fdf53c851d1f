//! The guard's commands and wiring.

mod audit;
mod commands;
mod config;
#[cfg(feature = "demo")]
pub(crate) mod demo;
pub(crate) mod doctor;
mod gate;
pub(crate) mod hook;
mod host;
mod outlets;
mod places;
mod policy;
#[cfg(feature = "postgres")]
mod replica;
mod rollout;
mod rules;
mod socket;
mod stdio;

pub(crate) use self::audit::{Command as AuditCommand, recent};
pub(crate) use self::commands::Command;
pub(crate) use self::config::{Guard, Section};
pub(crate) use self::host::run;
pub(crate) use self::socket::presence;
