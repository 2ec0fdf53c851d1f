//! The ways out. A name is resolved once, and only addresses that the core admits are connected to.

mod handover;
mod proxy;
mod resolver;

pub use handover::serve_sandbox_helper;
pub(crate) use handover::{HELPER_FLAG, Handover};
pub(crate) use proxy::Proxy;
pub(crate) use resolver::{CheckedResolver, barred};

async fn resolve(host: &str) -> std::io::Result<Vec<std::net::IpAddr>> {
    Ok(tokio::net::lookup_host((host, 0)).await?.map(|found| found.ip()).collect())
}
