//! DeepSeek Harness over its Web API, sharing its sessions live with its Web GUI.

mod api;
mod connect;
mod follow;
pub mod fuzzing;
mod gate;
mod json;
mod launch;
mod link;
mod log;
mod login;
mod models;
mod mux;
mod queue;
mod sessions;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use larkrein_core::confine::Confinement;
use larkrein_core::ports::{
    AgentCommand, AgentEvent, AgentLink, Catalogue, Follow, Harness, HarnessError, ModelChoice,
    Outlet, Prompt, Response, SessionInfo, SessionRef, Trouble,
};
use larkrein_core::{Body, PromptId, RequestId, SessionId};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::Instant;

use connect::{Connector, Obstacle};
use follow::Follower;
pub use gate::{DSH_GATE_ID, DSH_GATE_PLUGIN, dsh_gate_patch};
use link::Link;
use mux::Stream;

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A start costs far more than a refused connection.
const LONGEST_PAUSE_BETWEEN_STARTS: Duration = Duration::from_secs(60);

/// Where dsh is, and how to start it. It has no `Debug`, since `url` may hold a token.
#[derive(Clone, Default)]
pub struct DshSettings {
    /// Such as `http://127.0.0.1:3080`; the first time, the whole address that dsh printed.
    pub url: String,
    /// Starts dsh when nothing answers at `url`. We add the profile, the host and the port. The
    /// home that is kept to one dsh is the one that `DSH_HOME` names in our environment or `env`.
    pub command: Option<Vec<String>>,
    /// The folder in which dsh's cookie is kept.
    pub state_dir: PathBuf,
    /// Variables of ours, besides the Feishu credentials, that `command` must not inherit.
    pub hidden_env: Vec<String>,
    /// Further variables for `command`.
    pub env: Vec<(String, String)>,
    /// What it may see of the file system. It needs `command`, and no other dsh is then used.
    pub confinement: Option<Confinement>,
    /// A patch file with [`dsh_gate_patch`] in it. A dsh that we start loads it, and any dsh is
    /// checked for the plugin.
    pub gate_patch: Option<PathBuf>,
    /// Whether a dsh that we start ends with us. By default it stays, and so do its turns.
    pub stop_with_us: bool,
}

/// Why [`DshSettings`] cannot work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DshSettingsError {
    /// `url` is no web address.
    #[error("`url` must be an address such as http://127.0.0.1:3080, as `dsh web` prints it")]
    Url,
    /// `command` names no program.
    #[error("`command` is empty; write [\"dsh\"], or leave it out")]
    EmptyCommand,
    /// `command` could not start what `url` names.
    #[error("`command` needs a `url` like http://127.0.0.1:3080; leave it out for a dsh elsewhere")]
    CommandElsewhere,
    /// There is a confinement, but no `command`.
    #[error("only a dsh that larkrein starts can be confined; add command = [\"dsh\"]")]
    NothingToConfine,
    /// The system's certificates could not be loaded.
    #[error("`url` is https, but TLS cannot be set up; install the system's CA certificates")]
    Tls,
}

/// A DeepSeek Harness, version 0.1.2 or later.
pub struct Dsh {
    connector: Connector,
    is_gated: bool,
    state: Mutex<Result<Live, Trouble>>,
}

/// All that ends with the link.
struct Live {
    link: Arc<Link>,
    outlet: Arc<dyn Outlet>,
    /// One task in each set, which ends it when dropped.
    followers: HashMap<SessionId, JoinSet<()>>,
}

/// Ends the link and its follows, also when `run` is dropped.
struct Disconnect<'a>(&'a Dsh);

impl Drop for Disconnect<'_> {
    fn drop(&mut self) {
        if let Ok(live) = std::mem::replace(&mut *self.0.state(), Err(Trouble::Unreachable)) {
            live.link.mux.hang_up();
        }
    }
}

impl Dsh {
    /// Checks the settings. Nothing is contacted or started before [`Harness::run`].
    pub fn new(settings: DshSettings) -> Result<Self, DshSettingsError> {
        Ok(Self {
            is_gated: settings.gate_patch.is_some(),
            connector: Connector::new(settings)?,
            state: Mutex::new(Err(Trouble::Unreachable)),
        })
    }

    /// Logs in once and leaves, without starting a dsh or storing its cookie. It is on standby if
    /// none answers but one could be started. Also says whether it has the gate's plugin.
    pub async fn look(&self) -> (AgentLink, Option<larkrein_core::ports::Gating>) {
        self.connector.look().await
    }

    /// What `dsh --version` prints, if the command is dsh itself and is not confined.
    pub async fn installed_version(&self) -> Option<String> {
        self.connector.launcher.as_ref()?.version().await
    }

    fn state(&self) -> MutexGuard<'_, Result<Live, Trouble>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_live<T>(&self, work: impl FnOnce(&mut Live) -> T) -> Result<T, HarnessError> {
        self.state().as_mut().map(work).map_err(|trouble| HarnessError::Unavailable(*trouble))
    }

    fn link(&self) -> Result<Arc<Link>, HarnessError> {
        self.with_live(|live| live.link.clone())
    }

    async fn serve(&self, link: Link, events: Stream, outlet: &Arc<dyn Outlet>) {
        let link = Arc::new(link);
        *self.state() =
            Ok(Live { link: link.clone(), outlet: outlet.clone(), followers: HashMap::new() });
        let disconnect = Disconnect(self);
        let web_url = Some(self.connector.api.base.to_string());
        let listening = async {
            tokio::select! {
                () = link.listen(events) => {}
                () = link.watch_gating(&**outlet), if self.is_gated => {}
            }
            drop(disconnect);
        };
        tokio::join!(biased; listening, outlet.report(AgentEvent::Link(AgentLink::Up { web_url })));
    }
}

#[async_trait]
impl Harness for Dsh {
    async fn run(&self, outlet: Arc<dyn Outlet>) {
        let url = self.connector.api.base.as_str();
        let mut reported: Option<Obstacle> = None;
        let mut pause = SHORTEST_PAUSE;
        loop {
            let obstacle = match self.connector.connect().await {
                Ok((link, events)) => {
                    tracing::info!(url, "connected to dsh");
                    let since = Instant::now();
                    self.serve(link, events, &outlet).await;
                    if since.elapsed() > pause {
                        pause = SHORTEST_PAUSE;
                    }
                    reported = None;
                    Obstacle {
                        trouble: Trouble::Unreachable,
                        advice: "lost the connection to dsh".into(),
                    }
                }
                Err(obstacle) => obstacle,
            };
            let trouble = obstacle.trouble;
            *self.state() = Err(trouble);
            if reported.as_ref() != Some(&obstacle) {
                tracing::warn!(url, "{}", obstacle.advice);
            }
            if reported.replace(obstacle).is_none_or(|earlier| earlier.trouble != trouble) {
                outlet.report(AgentEvent::Link(AgentLink::Down(trouble))).await;
            }
            let longest = if trouble == Trouble::CannotStart {
                LONGEST_PAUSE_BETWEEN_STARTS
            } else {
                LONGEST_PAUSE
            };
            pause = pause.min(longest);
            tokio::time::sleep(pause).await;
            pause = longest.min(pause * 2);
        }
    }

    async fn create(&self, workspace: &Path) -> Result<SessionId, HarnessError> {
        self.link()?.create(workspace).await
    }

    async fn follow(&self, session: &SessionRef, follow: Follow) -> Result<(), HarnessError> {
        let (opened, outcome) = oneshot::channel();
        self.with_live(|live| {
            let (link, outlet) = (live.link.clone(), live.outlet.clone());
            let follower = Follower { link, outlet, session: session.id.clone(), follow };
            let task = live.followers.entry(session.id.clone()).or_default();
            let mut earlier = std::mem::take(task);
            earlier.abort_all();
            task.spawn(async move {
                earlier.shutdown().await;
                follower.run(opened).await;
            });
        })?;
        // With no word, this follow was itself replaced or ended, or the link went down.
        outcome.await.unwrap_or_else(|_| self.link().map(drop))
    }

    async fn unfollow(&self, session: &SessionId) {
        if let Ok(Some(mut task)) = self.with_live(|live| live.followers.remove(session)) {
            task.shutdown().await;
        }
    }

    async fn prompt(&self, session: &SessionRef, prompt: &Prompt) -> Result<(), HarnessError> {
        self.report_gating().await;
        self.link()?.prompt(&session.id, prompt).await
    }

    async fn cancel(&self, session: &SessionId) -> Result<(), HarnessError> {
        self.link()?.cancel(session).await
    }

    async fn respond(
        &self,
        session: &SessionId,
        request: &RequestId,
        response: &Response,
    ) -> Result<(), HarnessError> {
        self.link()?.respond(session, request, response).await
    }

    async fn sessions(&self) -> Result<Vec<SessionInfo>, HarnessError> {
        self.link()?.sessions().await
    }

    async fn withdraw(&self, session: &SessionId, prompt: &PromptId) -> Result<(), HarnessError> {
        self.link()?.withdraw(session, prompt).await
    }

    async fn unpark(&self, session: &SessionId) -> Result<(), HarnessError> {
        self.link()?.unpark(session).await
    }

    async fn models(&self, session: &SessionRef) -> Result<Catalogue, HarnessError> {
        // `/status` asks for the models, and shows this beside them.
        self.report_gating().await;
        self.link()?.models(&session.id).await
    }

    async fn select_model(
        &self,
        session: &SessionRef,
        choice: &ModelChoice,
    ) -> Result<(), HarnessError> {
        self.link()?.select_model(&session.id, choice).await
    }

    async fn commands(&self, session: &SessionRef) -> Result<Vec<AgentCommand>, HarnessError> {
        self.link()?.commands(&session.id).await
    }

    async fn command(&self, session: &SessionRef, line: &Body) -> Result<Body, HarnessError> {
        self.link()?.command(&session.id, line).await
    }

    async fn shutdown(&self) {
        if let Some(launcher) = &self.connector.launcher {
            launcher.shutdown().await;
        }
    }
}
