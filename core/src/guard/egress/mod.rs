//! Where a tool may connect. A host is checked before it is resolved, and its addresses after.

mod address;
mod network;
mod proxy;

pub use network::{Destination, Network};
pub use proxy::{ProxyRequest, proxy_refusal};
