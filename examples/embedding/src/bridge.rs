//! A bridge for any agent, which the other examples build on.

use std::path::Path;
use std::sync::Arc;

use larkrein_harness_adapter::LocalWorkspaces;
use larkrein_runtime::ports::Harness;
use larkrein_runtime::{Access, Ports, Runtime, Settings};
use larkrein_store::SledStore;
use larkrein_transport_feishu::{self as feishu, Feishu};

use crate::Error;

/// A bridge on which `owner`, an `open_id`, drives `agent` in `project`.
pub fn new(
    app: feishu::Settings,
    agent: impl Harness + 'static,
    owner: &str,
    project: &Path,
    state: &Path,
) -> Result<Runtime, Error> {
    let project = project.canonicalize()?;
    let access = Access {
        users: [owner.into()].into(),
        roots: vec![project.clone()],
        default_workspace: Some(project),
        ..Access::default()
    };
    let ports = Ports::new(Arc::new(Feishu::new(app)?), Arc::new(LocalWorkspaces::new(state)))
        .with_agent("agent", Arc::new(agent));
    let store = Arc::new(SledStore::open(state)?);
    Ok(Runtime::new(Settings::new("agent".into(), access), ports, store))
}
