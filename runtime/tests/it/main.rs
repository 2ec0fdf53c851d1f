//! Commit, then act: the loop between the real Feishu client and a store that the test holds up.

#![allow(clippy::unwrap_used, reason = "the helpers of a test fail as the test itself does")]

use std::sync::Arc;

use async_trait::async_trait;
use larkrein_core::InstallKey;
use larkrein_core::ports::{Harness, Store, StoreError, Stored, Write};
use larkrein_harness_adapter::{Acp, AcpSettings, LocalWorkspaces};
use larkrein_runtime::{Access, Handle, Ports, RunError, Runtime, Settings};
use larkrein_sim::feishu::{Feishu as StandIn, USER};
use larkrein_store::MemoryStore;
use larkrein_transport_feishu::{self as feishu, Brand, Feishu};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

type Verdict = oneshot::Sender<Result<(), StoreError>>;

/// Asks the test what becomes of each commit that holds an inbound message.
struct HeldStore {
    rows: MemoryStore,
    asks: mpsc::UnboundedSender<Verdict>,
}

#[async_trait]
impl Store for HeldStore {
    async fn load(&self) -> Result<Stored, StoreError> {
        self.rows.load().await
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<(), StoreError> {
        let is_inbound =
            |write: &Write| matches!(write, Write::Put { key, .. } if key.starts_with("inbound/"));
        if writes.iter().any(is_inbound) {
            let (verdict, given) = oneshot::channel();
            self.asks.send(verdict).unwrap();
            given.await.unwrap()?;
        }
        self.rows.commit(writes).await
    }
}

struct Running {
    stand_in: StandIn,
    commits: mpsc::UnboundedReceiver<Verdict>,
    handle: Handle,
    ended: JoinHandle<Result<(), RunError>>,
}

async fn start() -> Running {
    let stand_in = StandIn::start();
    let mut app =
        feishu::Settings::new(Brand::Feishu, stand_in.app_id(), stand_in.app_secret().into());
    app.base_url = Some(stand_in.base_url().to_owned());
    // Neither the agent nor the file system is needed for `/help`, so neither is ever started.
    let agent: Arc<dyn Harness> = Arc::new(Acp::new(AcpSettings::default()));
    let workspaces = Arc::new(LocalWorkspaces::new("unused".as_ref()));
    let ports =
        Ports::new(Arc::new(Feishu::new(app).unwrap()), workspaces).with_agent("agent", agent);
    let settings =
        Settings::new("agent".into(), Access { users: [USER.into()].into(), ..Access::default() });
    let (asks, commits) = mpsc::unbounded_channel();
    let store = HeldStore { rows: MemoryStore::new(InstallKey::new([1; 32])), asks };
    let runtime = Runtime::new(settings, ports, Arc::new(store));
    let (handle, ended) = (runtime.handle(), tokio::spawn(runtime.run()));
    stand_in.wait_connected().await;
    Running { stand_in, commits, handle, ended }
}

#[tokio::test]
async fn a_failed_commit_acknowledges_nothing_and_runs_no_effect() {
    let Running { stand_in, mut commits, handle, ended } = start().await;
    let message = stand_in.say("/help");
    commits
        .recv()
        .await
        .unwrap()
        .send(Err(StoreError::Unavailable("the disk is full".into())))
        .unwrap();
    assert_eq!(stand_in.wait_ack(&message).await, 500);
    assert_eq!(handle.status().await, Err("the disk is full".to_owned()));
    while handle.status().await.is_err() {
        tokio::task::yield_now().await;
    }
    assert!(stand_in.sent().is_empty());

    stand_in.redeliver(&message);
    commits.recv().await.unwrap().send(Ok(())).unwrap();
    assert_eq!(stand_in.wait_ack(&message).await, 200);
    handle.shutdown();
    ended.await.unwrap().unwrap();
    assert_eq!(stand_in.sent().len(), 1, "the reply is drained before the end, and was sent once");
    assert_eq!(stand_in.violations(), [""; 0]);
}

#[tokio::test]
async fn an_unusable_store_ends_the_run_with_its_message() {
    let Running { stand_in, mut commits, ended, .. } = start().await;
    stand_in.say("/help");
    commits.recv().await.unwrap().send(Err(StoreError::Unusable("damaged".into()))).unwrap();
    assert_eq!(ended.await.unwrap().unwrap_err().to_string(), "damaged");
    assert_eq!((stand_in.unacknowledged(), stand_in.sent().len()), (1, 0));
}
