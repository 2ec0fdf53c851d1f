//! The adapters against scripted and real agents, and the workspace against real folders.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking, also in its helpers")]

mod acp_opencode;
mod acp_process;
mod acp_scripted;
mod acp_sessions;
mod acp_translation;
mod dsh;
mod workspace;

use larkrein_contract::{driver, harness as contract};
