//! The transport against constructed vectors and the stand-in, on loopback only.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

mod calls;
mod content;
mod contract;
mod failures;
mod link;
mod network;
mod reading;
mod registration;
mod rig;
mod vectors;
