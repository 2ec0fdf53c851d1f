//! The guard as a library: tools that are functions of the embedding program, and calls that come
//! from it. Both pass through the same pipeline as everything else.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use larkrein_core::guard::state::Job;
use larkrein_core::guard::{Answer, Attempt, Caller, Manifest, Refusal, Status, TraceId};
use serde_json::Value;
use tokio::task::JoinSet;

use crate::gateway::{Gateway, lock, random};
use crate::pipeline::{Authority, new_call};

type Running = Pin<Box<dyn Future<Output = Result<Value, String>> + Send>>;
type Code = Arc<dyn Fn(FunctionCall) -> Running + Send + Sync>;

/// A call that the embedding program makes for one of the manifest's agents.
#[non_exhaustive]
pub struct Request {
    /// Who calls. No key is asked for, so never let a model choose this.
    pub agent: String,
    /// The tool's name.
    pub tool: String,
    /// An object, not yet checked.
    pub arguments: Value,
    /// Ties calls together in the audit trail, and for a rollback.
    pub trace: TraceId,
    /// Calls with the same key are one and the same, and run once.
    pub idempotency_key: Option<String>,
}

impl Request {
    /// A call in a trace of its own.
    pub fn new(agent: impl Into<String>, tool: impl Into<String>, arguments: Value) -> Self {
        let (agent, tool, trace) = (agent.into(), tool.into(), TraceId::new(random()));
        Self { agent, tool, arguments, trace, idempotency_key: None }
    }
}

/// What a function is given, once the call has been allowed and recorded.
#[non_exhaustive]
pub struct FunctionCall {
    /// Who calls.
    pub agent: String,
    /// An object that fits the tool's parameters, with their defaults filled in.
    pub arguments: Value,
    /// The trace that the call belongs to.
    pub trace: TraceId,
    /// The same on every attempt of this call.
    pub idempotency_key: String,
}

#[derive(Default)]
pub(crate) struct Functions(Mutex<BTreeMap<String, Code>>);

/// A function, and the agent that it is about to run for.
pub(crate) struct Function(Code, String);

impl Functions {
    pub(crate) fn bind(&self, name: &str, agent: &str) -> Result<Function, Refusal> {
        let code = lock(&self.0).get(name).cloned().ok_or_else(|| {
            let reason = format!("The program that runs the guard provides no function `{name}`.");
            Refusal::new(Status::Unavailable, reason)
        })?;
        Ok(Function(code, agent.to_owned()))
    }
}

impl Function {
    /// The function has a task of its own, so that a panic in it still ends in an audit record.
    pub(crate) async fn attempt(&self, job: &Job) -> Attempt {
        let call = FunctionCall {
            agent: self.1.clone(),
            arguments: job.permit.arguments.clone(),
            trace: job.call.trace.clone(),
            idempotency_key: job.upstream_key.clone(),
        };
        let (code, mut task) = (self.0.clone(), JoinSet::new());
        task.spawn(async move { code(call).await });
        task.join_next().await.and_then(Result::ok).map_or(Attempt::Broken, Attempt::Returned)
    }
}

impl Gateway {
    /// Makes `code` what runs for the tools that have `function: name` in the manifest.
    ///
    /// Its result and its error are masked and capped like any reply. An error says that nothing
    /// was done; a panic, or passing the tool's timeout, leaves the outcome of a write unknown.
    pub fn provide<F>(&self, name: &str, code: impl Fn(FunctionCall) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Value, String>> + Send + 'static,
    {
        lock(&self.functions.0).insert(name.to_owned(), Arc::new(move |call| Box::pin(code(call))));
    }

    /// Calls any tool of the manifest, with the same policy, limits and audit as at a door.
    ///
    /// # Errors
    /// Why there is no result. After [`Status::Pending`], repeat the call once it is approved.
    pub async fn invoke(self: &Arc<Self>, request: Request) -> Answer {
        let Request { agent, tool, arguments, trace, idempotency_key } = request;
        let call = new_call(trace, tool, arguments, idempotency_key);
        self.call(Authority::Embedder(agent), call, self.settings.approval_hold, None).await
    }

    pub(crate) async fn vouched_for(
        &self,
        agent: &str,
    ) -> Result<(Arc<Manifest>, Caller), Refusal> {
        let manifest = self.manifest().await;
        if !manifest.agents().any(|known| known == agent) {
            return Err(Refusal::new(Status::Unauthorized, "The manifest has no such agent."));
        }
        Ok((manifest, Caller::new(agent)))
    }
}
