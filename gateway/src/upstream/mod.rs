//! The executors. Each makes one attempt and reports it; the core says what that means.

mod http;
mod link;
mod servers;

pub(crate) use http::HttpClient;
pub(crate) use link::{Callback, Link, Relay, Watcher, list_field, recast};
pub(crate) use servers::Servers;
