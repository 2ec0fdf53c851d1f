//! The front doors. Each translates its protocol to and from the pipeline, and decides nothing.

mod listener;
mod mcp;
mod mcp_http;
mod rest;

pub use listener::Listener;
pub(crate) use listener::SEND_WITHIN;

const BODY_LIMIT_BYTES: usize = 1 << 20;
