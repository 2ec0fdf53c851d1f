//! A language model that follows scripts, for real agents to talk to offline.
//!
//! A reply depends on the conversation in the request, never on the order of arrival, so sessions
//! can run side by side and an agent's own side requests disturb nothing.

mod conversation;
mod script;
mod sse;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::response::Response;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use conversation::Conversation;
use script::Scripts;
pub use script::{ModelGate, ModelStep};
use sse::Dialect;

const REQUEST_LIMIT_BYTES: usize = 64 << 20;
/// How long a test waits for a real agent on a loaded machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// A model server on loopback that speaks OpenAI's and Anthropic's streaming formats.
///
/// The latest human prompt that contains a marker picks the script, and each reply since that
/// prompt moves it on by one. Any other prompt is answered with `echo: ` and its text. A request
/// that offers no tools is an agent's side request, and is answered with [`Self::TITLE`].
pub struct ScriptedModel {
    address: SocketAddr,
    memory: Shared,
    server: JoinHandle<io::Result<()>>,
}

/// One request that an agent made for a step of a turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelRequest {
    /// The model's id.
    pub model: String,
    /// Each text that a person sent since the model's last reply.
    pub prompts: Vec<String>,
    /// How many pictures came since the model's last reply.
    pub images: usize,
    /// What tools returned since the model's last reply.
    pub tool_results: Vec<String>,
}

#[derive(Default)]
struct Memory {
    scripts: Scripts,
    requests: Vec<ModelRequest>,
}

type Shared = Arc<watch::Sender<Memory>>;

impl ScriptedModel {
    /// The title that agents are given for every session.
    pub const TITLE: &str = "Scripted title";

    /// Serves on a free port until dropped.
    pub async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let memory = Shared::default();
        let speaking = |dialect| post(move |memory, body| serve(dialect, memory, body));
        let routes = Router::new()
            .route("/chat/completions", speaking(Dialect::OpenAi))
            .route("/v1/chat/completions", speaking(Dialect::OpenAi))
            .route("/v1/responses", speaking(Dialect::Responses))
            .route("/v1/messages", speaking(Dialect::Anthropic))
            .layer(DefaultBodyLimit::max(REQUEST_LIMIT_BYTES))
            .with_state(memory.clone());
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { address, memory, server })
    }

    /// Such as `http://127.0.0.1:4000`, with no path.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Plays `steps` for every prompt that contains `marker`; of two markers the longer wins.
    ///
    /// Steps after an answer serve the turns that the agent starts by itself. A later prompt
    /// without a marker steers a script that waits for a tool, and ends one that was cut off.
    pub fn script(&self, marker: &str, steps: impl IntoIterator<Item = ModelStep>) {
        self.memory.send_modify(|memory| memory.scripts.add(marker, steps.into_iter().collect()));
    }

    /// Every request so far, in order, without side requests.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.memory.borrow().requests.clone()
    }

    /// How often a turn began with exactly this prompt. An agent's retries count too.
    pub fn times_begun(&self, prompt: &str) -> usize {
        self.memory.borrow().requests.iter().filter(|request| request.begins(prompt)).count()
    }

    /// Waits until a turn has begun with exactly this prompt, and returns that request. Panics
    /// after two minutes.
    pub async fn begun(&self, prompt: &str) -> ModelRequest {
        let find = |memory: &Memory| memory.requests.iter().find(|it| it.begins(prompt)).cloned();
        let mut memory = self.memory.subscribe();
        let found = timeout(PATIENCE, memory.wait_for(|memory| find(memory).is_some())).await;
        let found = found.ok().and_then(|memory| find(&*memory.ok()?));
        found.unwrap_or_else(|| panic!("{prompt:?} did not begin a turn: {:#?}", self.requests()))
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl ModelRequest {
    fn begins(&self, prompt: &str) -> bool {
        self.prompts.last().is_some_and(|last| last == prompt)
    }
}

async fn serve(
    dialect: Dialect,
    State(memory): State<Shared>,
    Json(body): Json<Value>,
) -> Response {
    let mut play = script::Play::saying(ScriptedModel::TITLE.into());
    if body["tools"].as_array().is_some_and(|tools| !tools.is_empty()) {
        let conversation = Conversation::read(&body);
        memory.send_modify(|memory| {
            memory.requests.push(conversation.request());
            play = memory.scripts.play(&conversation);
        });
    }
    for gate in &play.gates {
        gate.pass().await;
    }
    dialect.respond(&play.reply)
}
