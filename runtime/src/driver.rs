//! Commit, then act. If a commit fails, no effect runs and the core is loaded again from the store.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use larkrein_core::ports::{
    Ack, AgentEvent, AgentLink, ChatEvent, ChatLink, Gating, Invocation, LoginRefused, Petition,
    Store, StoreError,
};
use larkrein_core::{
    Access, AgentName, Bridge, Effect, Errand, ErrandNews, Input, Ports, Receipt, Reply, Settings,
    Step, Timestamp, command,
};
use tokio::sync::{broadcast, mpsc, oneshot};
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::Handle;
use crate::commands::Contained;
use crate::intake::{AgentOutlet, Arrival, ChatInlet};

const DRAIN: Duration = Duration::from_secs(5);
const REOPEN_EVERY: Duration = Duration::from_secs(2);
/// Bounds how long the first input of a batch waits for its commit.
const BATCH_INPUTS: usize = 256;
const EVENTS_BUFFERED: usize = 64;

/// Why a runtime ended by itself.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The chat service does not accept the app.
    #[error(transparent)]
    Login(#[from] LoginRefused),
    /// The store cannot be used.
    #[error(transparent)]
    Store(StoreError),
    /// The store holds something that this version cannot read.
    #[error(
        "{0}; run the version of larkrein that wrote it, or move the state folder away to start afresh"
    )]
    Unreadable(#[from] larkrein_core::UnreadableRow),
    /// The settings and the ports disagree.
    #[error("the agent `{0}` is in the settings but has no adapter in the ports")]
    NoAdapter(AgentName),
    /// An added command could never run.
    #[error(
        "/{0} cannot be added as a command: it needs code, and a name in lower-case ASCII with no \
         slash that is neither built in nor a top-level folder such as `data`"
    )]
    UnusableCommand(String),
}

/// A bridge and its adapters, ready to run.
pub struct Runtime {
    settings: Settings,
    ports: Arc<Ports>,
    store: Arc<dyn Store>,
    handle: Handle,
    arrivals: mpsc::UnboundedReceiver<Arrival>,
    reports: mpsc::Receiver<(AgentName, AgentEvent)>,
    /// Kept so that `reports` never closes.
    reporter: mpsc::Sender<(AgentName, AgentEvent)>,
    listener: JoinSet<LoginRefused>,
    calls: JoinSet<Reply>,
    acks: BTreeMap<Receipt, oneshot::Sender<Ack>>,
    receipts: u64,
    /// What the adapters last said, to tell a core that has been loaded again.
    chat_link: Option<ChatLink>,
    agent_links: BTreeMap<AgentName, AgentLink>,
    gating: BTreeMap<AgentName, Gating>,
    petitions: Option<Vec<Petition>>,
    drain_until: Option<Instant>,
    changed_access: Box<dyn FnMut() -> Option<Access> + Send>,
    errands: Vec<(Errand, mpsc::UnboundedSender<ErrandNews>)>,
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

/// An adapter that panicked would leave the core waiting for ever; a restart recovers instead.
fn joined<T>(result: Result<T, JoinError>) -> T {
    result.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

fn append(batch: &mut Step, mut step: Step) {
    batch.writes.append(&mut step.writes);
    batch.effects.append(&mut step.effects);
}

impl Runtime {
    /// Nothing happens until [`run`](Self::run).
    pub fn new(mut settings: Settings, ports: Ports, store: Arc<dyn Store>) -> Self {
        settings.secrets.extend(ports.chat.secrets());
        let (arrive, arrivals) = mpsc::unbounded_channel();
        let (reporter, reports) = mpsc::channel(BATCH_INPUTS);
        Self {
            settings,
            ports: Arc::new(ports),
            store,
            handle: Handle { arrivals: arrive, events: broadcast::Sender::new(EVENTS_BUFFERED) },
            arrivals,
            reports,
            reporter,
            listener: JoinSet::new(),
            calls: JoinSet::new(),
            acks: BTreeMap::new(),
            receipts: 0,
            chat_link: None,
            agent_links: BTreeMap::new(),
            gating: BTreeMap::new(),
            petitions: None,
            drain_until: None,
            changed_access: Box::new(|| None),
            errands: Vec::new(),
        }
    }

    /// Adds `/name` to the chat and to `/help`. Only people who are allowed reach `code`, at most
    /// once for a message, and what it returns is their reply, masked and as plain text.
    ///
    /// Later messages of that chat wait for it. After a minute, a panic or a crash, the sender is
    /// told that the outcome is unknown. It goes before an agent's command of the same name.
    #[must_use]
    pub fn with_command<F: Future<Output = String> + Send + 'static>(
        mut self,
        name: &str,
        help: &str,
        code: impl Fn(Invocation) -> F + Send + Sync + 'static,
    ) -> Self {
        self.settings.commands.insert(name.to_owned(), help.to_owned());
        let commands = &mut Arc::make_mut(&mut self.ports).commands;
        commands.insert(name.to_owned(), Arc::new(Contained(Arc::new(code))));
        self
    }

    /// Asks `changed` for new allowlists each time that something happens, before that is judged.
    /// It is never asked while all is idle, and must be quick.
    pub fn follow_access(&mut self, changed: impl FnMut() -> Option<Access> + Send + 'static) {
        self.changed_access = Box::new(changed);
    }

    /// A way to watch and end it.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Runs until [`Handle::shutdown`], through every failure that can pass.
    ///
    /// # Errors
    /// If the app is refused at the first connection, the store is unusable, or the settings
    /// name an agent or command that cannot run.
    pub async fn run(mut self) -> Result<(), RunError> {
        for name in self.settings.agents.keys() {
            self.ports.agents.get(name).ok_or_else(|| RunError::NoAdapter(name.clone()))?;
        }
        let is_usable =
            |name: &&String| command::is_free(name) && self.ports.commands.contains_key(*name);
        if let Some(name) = self.settings.commands.keys().find(|name| !is_usable(name)) {
            return Err(RunError::UnusableCommand(name.clone()));
        }
        let mut agents = JoinSet::new();
        let ended = self.run_with(&mut agents).await;
        self.listener.shutdown().await;
        self.calls.shutdown().await;
        // An adapter that reports while it shuts down must not wait for room.
        self.reports.close();
        for agent in self.ports.agents.values() {
            agent.shutdown().await;
        }
        agents.shutdown().await;
        ended
    }

    async fn run_with(&mut self, agents: &mut JoinSet<()>) -> Result<(), RunError> {
        // The store comes first: connecting without one would take events that we cannot keep.
        let Some(mut loaded) = self.load().await? else { return Ok(()) };
        let (chat, inlet) =
            (self.ports.chat.clone(), Arc::new(ChatInlet(self.handle.arrivals.clone())));
        self.listener.spawn(async move { chat.listen(inlet).await });
        for (name, agent) in &self.ports.agents {
            let (agent, outlet) =
                (agent.clone(), AgentOutlet { name: name.clone(), reports: self.reporter.clone() });
            agents.spawn(async move { agent.run(Arc::new(outlet)).await });
        }
        loop {
            let failure = match self.serve(loaded, agents).await {
                Err(RunError::Store(failure @ StoreError::Unavailable(_))) => failure,
                ended => return ended,
            };
            tracing::error!(
                "nothing is acknowledged or sent until the store works again: {failure}"
            );
            self.acks.clear();
            // Their replies mean nothing to the next core, but it should not race their effects.
            let _ = timeout(DRAIN, async { while self.calls.join_next().await.is_some() {} }).await;
            self.calls.shutdown().await;
            self.refuse_for_a_while(&failure).await;
            let Some(again) = self.load().await? else { return Ok(()) };
            loaded = again;
        }
    }

    /// `None` if told to shut down while the store was unavailable.
    async fn load(&mut self) -> Result<Option<(Bridge, Step)>, RunError> {
        let mut told = false;
        while self.drain_until.is_none() {
            match self.store.load().await {
                Ok(stored) => {
                    if let Some(access) = (self.changed_access)() {
                        self.settings.access = access;
                    }
                    let (mut bridge, mut batch) =
                        Bridge::recover(now(), self.settings.clone(), stored)?;
                    let agents = self.agent_links.clone().into_iter();
                    let agents =
                        agents.map(|(name, link)| Input::Agent(name, AgentEvent::Link(link)));
                    let gating = self.gating.clone().into_iter();
                    let gating =
                        gating.map(|(name, it)| Input::Agent(name, AgentEvent::Gating(it)));
                    let links =
                        agents.chain(gating).chain(self.chat_link.clone().map(Input::ChatLink));
                    for input in links.chain(self.petitions.clone().map(Input::Guard)) {
                        append(&mut batch, bridge.step(now(), input));
                    }
                    return Ok(Some((bridge, batch)));
                }
                Err(failure @ StoreError::Unavailable(_)) => {
                    if !std::mem::replace(&mut told, true) {
                        tracing::error!("waiting for the store: {failure}");
                    }
                    self.refuse_for_a_while(&failure).await;
                }
                Err(failure) => return Err(RunError::Store(failure)),
            }
        }
        Ok(None)
    }

    /// Keeps the adapters moving with no core. Feishu delivers again, and agents are followed again.
    async fn refuse_for_a_while(&mut self, failure: &StoreError) {
        let until = Instant::now() + REOPEN_EVERY;
        while self.drain_until.is_none() {
            tokio::select! {
                Some(arrival) = self.arrivals.recv() => drop(self.take(arrival, Err(failure))),
                Some(report) = self.reports.recv() => drop(self.take_report(report)),
                () = sleep_until(until) => return,
            }
            self.acks.clear();
        }
    }

    async fn serve(
        &mut self,
        (mut bridge, mut batch): (Bridge, Step),
        agents: &mut JoinSet<()>,
    ) -> Result<(), RunError> {
        loop {
            let Step { writes, effects } = std::mem::take(&mut batch);
            if !writes.is_empty() {
                self.store.commit(writes).await.map_err(RunError::Store)?;
            }
            effects.into_iter().for_each(|effect| self.act(effect));
            if self.is_drained(&bridge) {
                return Ok(());
            }
            let drain =
                self.drain_until.map(|until| until.saturating_duration_since(Instant::now()));
            let wait =
                bridge.next_deadline().map(|at| at.since(now())).into_iter().chain(drain).min();
            let mut input = tokio::select! {
                biased;
                Some(arrival) = self.arrivals.recv() => self.take(arrival, Ok(&bridge)),
                Some(reply) = self.calls.join_next() => Some(Input::Reply(joined(reply))),
                Some(report) = self.reports.recv() => Some(self.take_report(report)),
                Some(refused) = self.listener.join_next(), if self.drain_until.is_none() => {
                    return Err(joined(refused).into());
                }
                Some(ended) = agents.join_next() => {
                    joined(ended);
                    None
                }
                () = sleep(wait.unwrap_or_default()), if wait.is_some() => Some(Input::Tick),
            };
            if let Some(access) = (self.changed_access)() {
                self.settings.access = access.clone();
                append(&mut batch, bridge.step(now(), Input::Access(access)));
            }
            for _ in 0..BATCH_INPUTS {
                let Some(next) = input.take().or_else(|| self.waiting(&bridge)) else { break };
                append(&mut batch, bridge.step(now(), next));
            }
        }
    }

    /// An input that is there already.
    fn waiting(&mut self, bridge: &Bridge) -> Option<Input> {
        while let Ok(arrival) = self.arrivals.try_recv() {
            if let Some(input) = self.take(arrival, Ok(bridge)) {
                return Some(input);
            }
        }
        let reply = self.calls.try_join_next().map(|reply| Input::Reply(joined(reply)));
        reply.or_else(|| self.reports.try_recv().ok().map(|report| self.take_report(report)))
    }

    fn take(&mut self, arrival: Arrival, bridge: Result<&Bridge, &StoreError>) -> Option<Input> {
        match arrival {
            Arrival::Errand(errand, news) => {
                self.errands.push((errand, news));
                None
            }
            Arrival::Chat(event, ack) => {
                let event = match (self.taken_by_errand(&event), event) {
                    (None, event) => event,
                    // As if it were taken back, so that catching up cannot run a code as a task.
                    (Some(_), ChatEvent::Message(message)) => ChatEvent::Recalled(message.id),
                    (Some(answer), _) => return ack.send(answer).ok().and(None),
                };
                self.receipts += 1;
                self.acks.insert(Receipt(self.receipts), ack);
                Some(Input::Chat(Receipt(self.receipts), event))
            }
            Arrival::ChatLink(link) => Some(Input::ChatLink(self.chat_link.insert(link).clone())),
            Arrival::Status(answer) => {
                answer.send(bridge.map(Bridge::status).map_err(ToString::to_string)).ok().and(None)
            }
            Arrival::Audience(session, answer) => {
                answer.send(bridge.ok()?.audience(&session)).ok().and(None)
            }
            Arrival::Guard(petitions) => {
                Some(Input::Guard(self.petitions.insert(petitions).clone()))
            }
            Arrival::Shutdown => {
                self.listener.abort_all();
                self.drain_until.get_or_insert(Instant::now() + DRAIN);
                Some(Input::Closing)
            }
        }
    }

    fn taken_by_errand(&mut self, event: &ChatEvent) -> Option<Ack> {
        self.errands.retain(|(_, listener)| !listener.is_closed());
        // The newest first: an older one would take its code for a wrong one.
        self.errands.iter_mut().rev().find_map(|(errand, listener)| {
            let (ack, news) = errand.hear(now(), event)?;
            let _ = news.map(|news| listener.send(news));
            Some(ack)
        })
    }

    fn take_report(&mut self, (name, event): (AgentName, AgentEvent)) -> Input {
        match &event {
            AgentEvent::Link(link) => drop(self.agent_links.insert(name.clone(), link.clone())),
            AgentEvent::Gating(gating) => drop(self.gating.insert(name.clone(), *gating)),
            AgentEvent::Session(..) => {}
        }
        Input::Agent(name, event)
    }

    fn act(&mut self, effect: Effect) {
        match effect {
            Effect::Ack(receipt, ack) => {
                drop(self.acks.remove(&receipt).map(|waiting| waiting.send(ack)))
            }
            Effect::Call(call) => {
                let ports = self.ports.clone();
                self.calls.spawn(async move { call.perform(&ports).await });
            }
            Effect::Report(event) => drop(self.handle.events.send(event)),
        }
    }

    fn is_drained(&self, bridge: &Bridge) -> bool {
        self.drain_until.is_some_and(|until| {
            let status = bridge.status();
            let at_work = status.running > status.waiting_for_people;
            Instant::now() >= until
                || (self.calls.is_empty() && status.undelivered == 0 && !at_work)
        })
    }
}
