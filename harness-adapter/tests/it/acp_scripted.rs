//! The scripted ACP agent as a fixture, and the contract run against it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use larkrein_core::ports::{Harness, SessionRef};
use larkrein_harness_adapter::{Acp, AcpSettings};
use larkrein_sim::agent::{self, Received};
use tempfile::TempDir;

use crate::contract::{self, Deed, Fixture};
use crate::driver::Driver;

const AGENT_DIR: &str = "LARKREIN_TEST_AGENT_DIR";

/// Cargo builds no other package's program for these tests, so they start this one as the agent.
#[tokio::test]
async fn keeps_the_contract() {
    if let Some(state_dir) = std::env::var_os(AGENT_DIR) {
        // Ends the test runner's line.
        println!();
        agent::serve_stdio(state_dir.as_ref()).await.unwrap();
        std::process::exit(0);
    }
    contract::check(&Scripted::new()).await;
}

/// The command that runs one test of this program.
pub(crate) fn only_test(name: &str) -> Vec<String> {
    let program = std::env::current_exe().unwrap();
    [program.to_str().unwrap(), "--exact", name, "--nocapture"].map(String::from).into()
}

pub(crate) fn settings(state_dir: &Path) -> AcpSettings {
    AcpSettings {
        command: only_test("acp_scripted::keeps_the_contract"),
        env: [(AGENT_DIR.into(), state_dir.display().to_string())].into(),
        ..AcpSettings::default()
    }
}

pub(crate) struct Scripted {
    pub(crate) state_dir: PathBuf,
    pub(crate) workspace: PathBuf,
    pub(crate) settings: AcpSettings,
    _root: TempDir,
}

impl Scripted {
    pub(crate) fn new() -> Self {
        let root = TempDir::new().unwrap();
        let [state_dir, workspace] = ["agent", "我的 project"].map(|name| {
            std::fs::create_dir(root.path().join(name)).unwrap();
            root.path().join(name).canonicalize().unwrap()
        });
        Self { settings: settings(&state_dir), state_dir, workspace, _root: root }
    }

    pub(crate) fn with_quirk(name: &str) -> Self {
        let agent = Self::new();
        std::fs::write(agent.state_dir.join(name), "").unwrap();
        agent
    }

    pub(crate) async fn driver(&self) -> Driver {
        Driver::start(self.harness().await).await
    }

    /// A driver that follows one new session.
    pub(crate) async fn session(&self) -> (Driver, SessionRef) {
        let mut driver = self.driver().await;
        let session = driver.create(&self.workspace).await;
        (driver, session)
    }

    pub(crate) fn journal(&self) -> Vec<Received> {
        agent::journal(&self.state_dir)
    }
}

impl Fixture for Scripted {
    async fn harness(&self) -> Arc<dyn Harness> {
        Arc::new(Acp::new(self.settings.clone()))
    }

    fn workspace(&self) -> &Path {
        &self.workspace
    }

    fn prompt_to(&self, deed: Deed<'_>) -> String {
        match deed {
            Deed::Answer(text) => format!("!say {text}"),
            Deed::AskToRun { remark, command, answer } => {
                format!("!say {remark}\n!run {command}\n!say {answer}")
            }
            Deed::NeverFinish => "!wait".into(),
        }
    }

    fn times_received(&self, prompt: &str) -> usize {
        self.journal().iter().filter(|received| received.text == prompt).count()
    }
}
