//! A strict stand-in for Feishu, with a scripted model and a scripted ACP agent.

pub mod agent;
pub mod feishu;
pub mod page;
pub mod peers;
pub mod shop;

mod model;
mod postgres;

pub use model::{ModelGate, ModelRequest, ModelStep, ScriptedModel};
pub use postgres::Postgres;

mod dsh_rig;
pub mod dsh_steps;
mod dsh_web;

pub use dsh_rig::DshRig;
pub use dsh_web::DshWeb;

/// For plain HTTP on loopback.
fn plain_client() -> reqwest::ClientBuilder {
    #[expect(deprecated, reason = "reqwest wants a provider even for plain HTTP")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = rustls::ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .expect("ring has them")
        .with_root_certificates(rustls::RootCertStore::empty())
        .with_no_client_auth();
    reqwest::Client::builder().no_proxy().tls_backend_preconfigured(tls)
}
