use std::path::PathBuf;

use larkrein_embedding::bridge;
use larkrein_runtime::ports::Harness;
use larkrein_runtime::{Handle, RunError, Runtime};
use larkrein_sim::feishu::{Feishu, Options, USER};
use larkrein_transport_feishu::{Brand, Settings};
use tempfile::TempDir;
use tokio::task::JoinHandle;

pub(crate) struct Rig {
    pub(crate) feishu: Feishu,
    pub(crate) project: PathBuf,
    pub(crate) folder: TempDir,
}

pub(crate) struct Running {
    pub(crate) handle: Handle,
    pub(crate) task: JoinHandle<Result<(), RunError>>,
}

impl Rig {
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let project = folder.path().canonicalize().unwrap().join("project");
        std::fs::create_dir(&project).unwrap();
        let feishu = Feishu::with(Options { rate_limits: false, ..Options::default() }).unwrap();
        Self { feishu, project, folder }
    }

    pub(crate) fn bridge(&self, agent: impl Harness + 'static) -> Runtime {
        let Self { feishu, project, folder } = self;
        let mut app = Settings::new(Brand::Feishu, feishu.app_id(), feishu.app_secret().into());
        app.base_url = Some(feishu.base_url().to_owned());
        bridge::new(app, agent, USER, project, &folder.path().join("state")).unwrap()
    }

    pub(crate) async fn run(&self, bridge: Runtime) -> Running {
        let nth = self.feishu.connections_made() + 1;
        let running = Running { handle: bridge.handle(), task: tokio::spawn(bridge.run()) };
        self.feishu.wait_connection(nth).await;
        running
    }

    pub(crate) async fn finish(&self, running: Running) {
        running.handle.shutdown();
        running.task.await.unwrap().unwrap();
        assert_eq!(self.feishu.violations(), [""; 0]);
    }
}
