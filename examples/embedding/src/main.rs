//! A whole bridge: `OWNER`, an `open_id`, drives the ACP agent that the arguments name, here.

use std::env::{args, current_dir, var};
use std::sync::Arc;

use larkrein_harness_adapter::{Acp, AcpSettings, LocalWorkspaces};
use larkrein_runtime::{Access, Ports, Runtime, Settings};
use larkrein_store::SledStore;
use larkrein_transport_feishu::{self as feishu, Brand, Feishu};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let env = |name| var(name).map_err(|error| format!("{name}: {error}"));
    let (id, secret, state) = (env("FEISHU_APP_ID")?, env("FEISHU_APP_SECRET")?, env("STATE")?);
    let mut app = feishu::Settings::new(Brand::Feishu, id, secret.into());
    app.base_url = env("BASE_URL").ok();
    let (users, here) = ([env("OWNER")?.into()].into(), current_dir()?);
    let (roots, default_workspace) = (vec![here.clone()], Some(here));
    let access = Access { users, roots, default_workspace, ..Access::default() };
    let agent = Acp::new(AcpSettings { command: args().skip(1).collect(), ..Default::default() });
    let (chat, workspaces) = (Feishu::new(app)?, LocalWorkspaces::new(state.as_ref()));
    let ports = Ports::new(Arc::new(chat), Arc::new(workspaces)).with_agent("acp", Arc::new(agent));
    let store = Arc::new(SledStore::open(state.as_ref())?);
    Ok(Runtime::new(Settings::new("acp".into(), access), ports, store).run().await?)
}
