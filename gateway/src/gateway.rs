//! What the doors, the pipeline and the commands share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::try_join_all;
use larkrein_core::guard::state::{Credential, Flood, Holder, Transaction, VAULT, Vault};
use larkrein_core::guard::watch::Alarm;
use larkrein_core::guard::{
    Breaker, Entry, Keyring, Ledger, LedgerError, Manifest, Refusal, Status, TraceId,
};
use larkrein_core::{Language, Timestamp};
use tokio::sync::{OwnedSemaphorePermit, RwLock, Semaphore};

use crate::functions::Functions;
use crate::manifest_file::{CandidateFile, ManifestFile};
use crate::sandbox::Sandboxes;
use crate::upstream::{HttpClient, Servers};
use crate::watch::{Watch, endings};

/// So that one agent's flood leaves room for the others.
const CALLS_PER_AGENT: usize = 128;
const DRAIN: Duration = Duration::from_secs(5);

/// How a gateway behaves.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The manifest's file. MCP servers are started in its folder.
    pub manifest: PathBuf,
    /// The address that callers reach it by, if their `Host` header does not say.
    pub public_url: Option<String>,
    /// How long a call waits for a person before it is answered "pending".
    pub approval_hold: Duration,
    /// How long an approval can be decided, and then how long it can be used.
    pub approvals_expire: Duration,
    /// How long audit records are kept.
    pub audit_keep: Duration,
    /// The language that people are addressed in.
    pub language: Language,
}

impl Settings {
    /// The defaults, for this manifest.
    pub fn new(manifest: PathBuf) -> Self {
        Self {
            manifest,
            public_url: None,
            approval_hold: Duration::from_secs(45),
            approvals_expire: Duration::from_mins(30),
            audit_keep: Duration::from_hours(180 * 24),
            language: Language::default(),
        }
    }
}

/// The guard at work.
pub struct Gateway {
    pub(crate) functions: Functions,
    pub(crate) settings: Settings,
    pub(crate) keyring: Keyring,
    pub(crate) ledger: Arc<dyn Ledger>,
    pub(crate) http: HttpClient,
    pub(crate) servers: Servers,
    pub(crate) sandboxes: Sandboxes,
    /// Each call that runs holds this for reading.
    pub(crate) running: Arc<RwLock<()>>,
    pub(crate) watch: Watch,
    /// Where it listens, once it does.
    pub(crate) url: OnceLock<String>,
    pub(crate) probing: tokio::sync::Mutex<()>,
    pub(crate) probe_trace: Mutex<Option<TraceId>>,
    pub(crate) candidate: CandidateFile,
    manifest: ManifestFile,
    started: Instant,
    tools: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<Breaker>>>>,
    agents: Mutex<BTreeMap<String, (Arc<Semaphore>, Flood)>>,
}

/// Which records a transaction reads.
#[derive(Clone, Copy)]
pub(crate) enum Reads<'a> {
    Keys(&'a [&'a str]),
    Under(&'a str),
}

pub(crate) fn now() -> Timestamp {
    SystemTime::now().into()
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has randomness");
    bytes
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
pub(crate) fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The cause names paths, so it goes to the operator and not to the caller.
pub(crate) fn unrecorded(error: LedgerError) -> Refusal {
    static LOGGED_AT: Mutex<Option<Instant>> = Mutex::new(None);
    let mut logged_at = lock(&LOGGED_AT);
    // In an outage every request ends here, even one without a key.
    if logged_at.is_none_or(|at| at.elapsed() >= Duration::from_secs(1)) {
        *logged_at = Some(Instant::now());
        tracing::error!("a call was refused: {error}");
    }
    Refusal::new(Status::Unavailable, "The gateway cannot keep its records at present.")
}

impl Gateway {
    /// Reads the manifest. Nothing else happens until it is served or given an order.
    ///
    /// # Errors
    /// If the manifest is wrong, or TLS cannot be set up.
    pub fn new(
        settings: Settings,
        keyring: Keyring,
        ledger: Arc<dyn Ledger>,
    ) -> Result<Arc<Self>, String> {
        let folder = settings.manifest.parent().map(Path::to_owned).unwrap_or_default();
        let http = HttpClient::new()?;
        Ok(Arc::new(Self {
            manifest: ManifestFile::open(settings.manifest.clone())?,
            sandboxes: Sandboxes::new(&folder),
            servers: Servers::new(folder, http.for_writes.clone()),
            running: Arc::default(),
            watch: Watch::default(),
            url: OnceLock::new(),
            probing: tokio::sync::Mutex::default(),
            probe_trace: Mutex::default(),
            candidate: CandidateFile::default(),
            started: Instant::now(),
            functions: Functions::default(),
            tools: Mutex::default(),
            agents: Mutex::default(),
            settings,
            keyring,
            ledger,
            http,
        }))
    }

    /// Gives running calls five seconds to end, then ends the MCP servers and containers that it
    /// started.
    pub async fn close(&self) {
        let _drained = tokio::time::timeout(DRAIN, self.running.write()).await;
        self.servers.close();
        self.sandboxes.close().await;
    }

    /// The manifest in force.
    pub async fn manifest(&self) -> Arc<Manifest> {
        self.manifest.current().await
    }

    /// From now on, each call's record also says what the manifest at `path` would make of it.
    /// While that file is missing or wrong, which is logged, nothing is tried.
    pub async fn try_candidate(&self, path: PathBuf) {
        self.candidate.open(path).await;
    }

    /// The time that records are kept by. It is the same on every replica, whatever their clocks say.
    pub(crate) fn now(&self) -> Timestamp {
        self.ledger.time_at(now())
    }

    /// The breakers' clock.
    pub(crate) fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    pub(crate) fn breaker(&self, tool: &str) -> Arc<tokio::sync::Mutex<Breaker>> {
        lock(&self.tools).entry(tool.to_owned()).or_default().clone()
    }

    pub(crate) fn breakers(&self) -> BTreeMap<String, Arc<tokio::sync::Mutex<Breaker>>> {
        lock(&self.tools).clone()
    }

    fn with_agent<R>(
        &self,
        agent: &str,
        work: impl FnOnce(&mut (Arc<Semaphore>, Flood)) -> R,
    ) -> R {
        let fresh = || (Arc::new(Semaphore::new(CALLS_PER_AGENT)), Flood::default());
        work(lock(&self.agents).entry(agent.to_owned()).or_insert_with(fresh))
    }

    /// One of the agent's places for a call in progress.
    pub(crate) fn seat(&self, agent: &str) -> Result<OwnedSemaphorePermit, Refusal> {
        self.with_agent(agent, |(seats, _)| seats.clone()).try_acquire_owned().map_err(|_| {
            Refusal::new(
                Status::Limited,
                format!("This agent has {CALLS_PER_AGENT} calls in progress."),
            )
        })
    }

    /// Applies a pure transition, again if another was quicker, and returns once it is durable.
    pub(crate) async fn transact<R>(
        &self,
        reads: Reads<'_>,
        transition: impl FnMut(&mut Transaction) -> R,
    ) -> Result<R, LedgerError> {
        self.apply(reads, transition).await.inspect_err(|_| self.watch.raise(Alarm::LedgerDown))
    }

    async fn apply<R>(
        &self,
        reads: Reads<'_>,
        mut transition: impl FnMut(&mut Transaction) -> R,
    ) -> Result<R, LedgerError> {
        loop {
            let mut read = BTreeMap::new();
            match reads {
                Reads::Keys(keys) => {
                    let records = try_join_all(keys.iter().map(|key| self.ledger.get(key))).await?;
                    read.extend(keys.iter().map(|key| (*key).to_owned()).zip(records));
                }
                Reads::Under(prefix) => {
                    let listed = self.ledger.list(prefix).await?;
                    read.extend(listed.into_iter().map(|(key, record)| (key, Some(record))));
                }
            }
            let mut transaction = Transaction::new(self.now(), &self.keyring, read);
            let result = transition(&mut transaction);
            let Some(mut commit) = transaction.finish()? else { return Ok(result) };
            let endings = endings(&mut commit);
            if self.ledger.commit(commit).await? {
                self.watch.observe(&endings);
                return Ok(result);
            }
        }
    }

    pub(crate) async fn record(&self, entry: Entry) -> Result<(), LedgerError> {
        self.transact(Reads::Keys(&[]), |it| it.note(entry.clone())).await
    }

    /// Records a call that did nothing, unless its agent is flooding the trail with such calls.
    pub(crate) async fn record_idle(&self, entry: Entry) {
        if entry.trace.is_some() && entry.trace == *lock(&self.probe_trace) {
            // The probe finds out if it went unrecorded.
            return drop(self.record(entry.into_probe()).await);
        }
        let Some(skipped) = self.with_agent(&entry.agent, |(_, flood)| flood.admit(now())) else {
            return;
        };
        if let Err(error) =
            self.record(Entry { unrecorded: (skipped > 0).then_some(skipped), ..entry }).await
        {
            tracing::error!("a refusal went unrecorded: {error}");
        }
    }

    pub(crate) async fn identify(
        &self,
        credential: &Credential,
    ) -> Result<(Arc<Manifest>, Holder), Refusal> {
        let (manifest, keys) = (self.manifest().await, [credential.record()]);
        let holder = self.transact(Reads::Keys(&keys), |it| it.holder(&manifest, credential)).await;
        Ok((
            manifest,
            holder.map_err(unrecorded)?.inspect_err(|_| self.watch.count_unauthorized())?,
        ))
    }

    pub(crate) async fn vault(&self) -> Result<Vault, LedgerError> {
        self.transact(Reads::Keys(&[VAULT]), |it| it.vault()).await
    }
}
