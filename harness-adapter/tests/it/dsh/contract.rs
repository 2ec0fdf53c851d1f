//! The contract of the port, on real dsh.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use larkrein_core::ports::Harness;
use larkrein_harness_adapter::Dsh;
use larkrein_sim::{DshRig, ModelGate, ModelStep, ScriptedModel, dsh_steps};
use tempfile::TempDir;

use super::bridge::{CURRENT, attach};
use crate::contract::{Deed, Fixture, check};

struct RealDsh {
    model: ScriptedModel,
    workspace: PathBuf,
    rig: DshRig,
    state: TempDir,
}

impl Fixture for RealDsh {
    async fn harness(&self) -> Arc<dyn Harness> {
        Arc::new(Dsh::new(attach(self.rig.printed_url(), &self.state)).unwrap())
    }

    fn workspace(&self) -> &Path {
        &self.workspace
    }

    fn prompt_to(&self, deed: Deed<'_>) -> String {
        let steps = match deed {
            Deed::Answer(text) => vec![ModelStep::say(text)],
            Deed::AskToRun { remark, command, answer } => {
                vec![dsh_steps::approval(command).with_remark(remark), ModelStep::say(answer)]
            }
            Deed::NeverFinish => vec![ModelStep::hold(&ModelGate::default())],
        };
        let marker = format!("{deed:?}");
        self.model.script(&marker, steps);
        marker
    }

    fn times_received(&self, prompt: &str) -> usize {
        self.model.times_begun(prompt)
    }
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn dsh_keeps_the_contract() {
    let model = ScriptedModel::start().await.unwrap();
    let rig = DshRig::start(CURRENT, &model).await;
    check(&RealDsh { model, workspace: rig.workspace(), rig, state: TempDir::new().unwrap() })
        .await;
}
