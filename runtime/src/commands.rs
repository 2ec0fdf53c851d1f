//! An async function as a chat command, kept from holding up its chat or ending the bridge.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use larkrein_core::Body;
use larkrein_core::ports::{ChatCommand, Invocation};
use tokio::task::JoinSet;
use tokio::time::timeout;

const DEADLINE: Duration = Duration::from_secs(60);

pub(crate) struct Contained<C>(pub(crate) Arc<C>);

#[async_trait]
impl<C, F> ChatCommand for Contained<C>
where
    C: Fn(Invocation) -> F + Send + Sync + 'static,
    F: Future<Output = String> + Send + 'static,
{
    async fn run(&self, invocation: Invocation) -> Option<Body> {
        let (code, mut task) = (self.0.clone(), JoinSet::new());
        task.spawn(async move { code(invocation).await });
        timeout(DEADLINE, task.join_next()).await.ok()??.ok().map(Body::from)
    }
}
