//! Test suites for adapters of larkrein's ports. larkrein's own adapters pass the same ones.
//!
//! Call a module's `check` from a `#[tokio::test]`. It panics at the first broken promise.

#![expect(clippy::unwrap_used, reason = "a suite fails by panicking")]

pub mod chat;
pub mod driver;
pub mod harness;
#[cfg(feature = "guard")]
pub mod ledger;
pub mod store;

/// Reached only by a failing test.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(120);
