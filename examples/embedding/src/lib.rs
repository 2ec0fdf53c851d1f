//! Examples of larkrein inside another program. `tests/it` runs each of them.

pub mod agent;
pub mod bridge;
pub mod command;
pub mod guard;

/// Any failure.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
