//! The `[gateway]` section.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use larkrein_core::guard::{Chain, Keyring, Ledger, Manifest, ManifestError, Places, Trail};
use larkrein_core::{Language, duration};
use larkrein_gateway::{Settings, master_key, read_manifest};
use larkrein_store::{SledLedger, SledTrail};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::outlets::{AlertsSection, OtlpSection, Planned};
use crate::config::{Config, Source};
use crate::failure::Failure;

const OWN_KEY: &str = "master.key";
/// Those that a hook can bring to the gate with no section of their own.
const AT_THE_DESK: [&str; 3] = ["claude", "codex", "dsh"];
const MINUTE: u64 = 60;
const DAY: u64 = 24 * 3600;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Section {
    #[serde(deserialize_with = "address")]
    listen: SocketAddr,
    manifest: Spanned<String>,
    candidate: Option<Spanned<String>>,
    public_url: Option<Spanned<String>>,
    #[serde(deserialize_with = "at_most::<_, { 10 * MINUTE }>")]
    approval_hold: Duration,
    #[serde(deserialize_with = "at_most::<_, DAY>")]
    approvals_expire: Duration,
    #[serde(deserialize_with = "duration")]
    audit_keep: Duration,
    master_key_file: Option<Spanned<String>>,
    database_url_env: Option<Spanned<String>>,
    tls_certificate: Option<Spanned<String>>,
    tls_key: Option<Spanned<String>>,
    alerts: AlertsSection,
    otlp: Option<OtlpSection>,
}

impl Default for Section {
    fn default() -> Self {
        let Settings { approval_hold, approvals_expire, audit_keep, .. } =
            Settings::new(PathBuf::new());
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7310).into(),
            manifest: Spanned::new(0..0, "tools.yaml".to_owned()),
            candidate: None,
            public_url: None,
            approval_hold,
            approvals_expire,
            audit_keep,
            master_key_file: None,
            database_url_env: None,
            tls_certificate: None,
            tls_key: None,
            alerts: AlertsSection::default(),
            otlp: None,
        }
    }
}

fn address<'de, D: Deserializer<'de>>(input: D) -> Result<SocketAddr, D::Error> {
    let typed = String::deserialize(input).ok();
    let address = typed.and_then(|it| it.trim().replace("localhost:", "127.0.0.1:").parse().ok());
    address.ok_or_else(|| {
        D::Error::custom("write an IP address and a port, such as \"127.0.0.1:7310\"")
    })
}

fn at_most<'de, D: Deserializer<'de>, const SECONDS: u64>(input: D) -> Result<Duration, D::Error> {
    let given = Some(duration(input)?).filter(|it| *it <= Duration::from_secs(SECONDS));
    given.ok_or_else(|| D::Error::custom(format!("it can be at most \"{}m\"", SECONDS / MINUTE)))
}

fn variable(source: &Source, typed: &Spanned<String>) -> Result<String, Failure> {
    let name = typed.get_ref().trim();
    if cfg!(not(feature = "postgres")) {
        return Err(source.fault(typed, "this larkrein was built without the `postgres` feature"));
    }
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(source.fault(typed, "database_url_env is the name of the environment variable that holds the URL, such as \"DATABASE_URL\""));
    }
    Ok(name.to_owned())
}

/// The guard as configured.
#[derive(Clone)]
pub(crate) struct Guard {
    pub(super) settings: Settings,
    pub(super) candidate: Option<PathBuf>,
    pub(super) listen: SocketAddr,
    pub(super) tls: Option<(PathBuf, PathBuf)>,
    pub(super) outlets: Planned,
    /// Holds its ledger, audit trail and socket.
    pub(super) folder: PathBuf,
    /// The configuration and the state folder.
    own: [PathBuf; 2],
    /// The names under `[agents]`.
    agents: Vec<String>,
    master_key_file: Option<PathBuf>,
    /// Set for a replica.
    pub(crate) database_url_env: Option<String>,
}

impl Section {
    pub(crate) fn resolve(
        self,
        source: &Source,
        state_dir: &Path,
        language: Language,
        agents: Vec<String>,
    ) -> Result<Guard, Failure> {
        let tls = match (&self.tls_certificate, &self.tls_key) {
            (Some(certificate), Some(key)) => {
                Some((source.path_of(certificate)?, source.path_of(key)?))
            }
            (None, None) => None,
            (Some(alone), None) | (None, Some(alone)) => {
                return Err(
                    source.fault(alone, "give both tls_certificate and tls_key, or neither")
                );
            }
        };
        let is_url =
            |url: &str| ["http://", "https://"].iter().any(|it| url.trim().starts_with(it));
        if let Some(url) = self.public_url.as_ref().filter(|url| !is_url(url.get_ref())) {
            return Err(source.fault(url, "public_url must start with http:// or https://"));
        }
        let settings = Settings {
            manifest: source.path_of(&self.manifest)?,
            public_url: self.public_url.map(|url| url.get_ref().trim().to_owned()),
            approval_hold: self.approval_hold,
            approvals_expire: self.approvals_expire,
            audit_keep: self.audit_keep,
            language,
        };
        let master_key_file =
            self.master_key_file.map(|typed| source.path_of(&typed)).transpose()?;
        Ok(Guard {
            settings,
            candidate: self.candidate.map(|typed| source.path_of(&typed)).transpose()?,
            listen: self.listen,
            tls,
            outlets: Planned::new(source, self.alerts, self.otlp)?,
            folder: state_dir.join("guard"),
            own: [super::places::configuration(&source.path).to_owned(), state_dir.to_owned()],
            agents,
            master_key_file,
            database_url_env: self.database_url_env.map(|it| variable(source, &it)).transpose()?,
        })
    }
}

impl Guard {
    pub(super) fn of(config: &Config) -> Result<&Self, Failure> {
        config.gateway.as_ref().ok_or_else(|| {
            Failure::usage("the guard is not configured; add [gateway] with manifest = \"tools.yaml\" to the configuration")
        })
    }

    /// What it reads outside its folder, and no agent may.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let tls_key = self.tls.as_ref().map(|(_, key)| key);
        let files = [Some(&self.settings.manifest), self.master_key_file.as_ref(), tls_key];
        files.into_iter().flatten().chain(&self.candidate).cloned().collect()
    }

    /// What no sandbox may see: those files, and the state folder.
    pub(crate) fn private_paths(&self) -> Vec<PathBuf> {
        self.files().into_iter().chain(self.folder.parent().map(Path::to_owned)).collect()
    }

    /// The manifest's own, and those that only the configuration can show.
    pub(super) fn warnings(&self, manifest: &Manifest) -> Vec<ManifestError> {
        let known = Vec::from_iter(self.agents.iter().map(String::as_str).chain(AT_THE_DESK));
        manifest.warnings().into_iter().chain(manifest.unknown_coding_agents(&known)).collect()
    }

    pub(super) fn manifest(&self) -> Result<Manifest, Failure> {
        read_manifest(&self.settings.manifest).map_err(Failure::usage)
    }

    pub(crate) fn is_replica(&self) -> bool {
        self.database_url_env.is_some()
    }

    pub(crate) fn alerts_a_chat(&self) -> bool {
        self.outlets.chat.is_some()
    }

    pub(super) fn has_local_ledger(&self) -> bool {
        self.folder.join("store").exists()
    }

    /// On sled, this takes the ledger's lock.
    pub(super) async fn ledger(&self, keyring: &Keyring) -> Result<Arc<dyn Ledger>, Failure> {
        #[cfg(feature = "postgres")]
        if let Some(database) = self.database()? {
            return Ok(Arc::new(self.shared_ledger(database).await?));
        }
        let ledger = SledLedger::open(&self.folder, Chain::new(keyring)).await;
        Ok(Arc::new(ledger.map_err(Failure::failed)?))
    }

    /// It can be read whether or not the daemon runs.
    pub(super) fn trail(&self) -> Result<Arc<dyn Trail>, Failure> {
        #[cfg(feature = "postgres")]
        if let Some(database) = self.database()? {
            let chain = Chain::new(&self.keyring()?);
            return Ok(Arc::new(larkrein_store::PostgresLedger::connecting(database, chain)));
        }
        Ok(Arc::new(SledTrail::new(&self.folder)))
    }

    /// What the rules keep coding agents off, with no workspaces.
    pub(super) fn places(&self) -> Places {
        super::places::places([&self.own[..], &self.files()].concat())
    }

    /// `None` where [`keyring`](Self::keyring) would make a key.
    pub(super) fn existing_keyring(&self) -> Result<Option<Keyring>, Failure> {
        let is_named = self.master_key_file.is_some() || self.folder.join(OWN_KEY).exists();
        (is_named || self.has_local_ledger()).then(|| self.keyring()).transpose()
    }

    /// A key is made only for a ledger that is yet to be, since no new one could open an old ledger.
    pub(super) fn keyring(&self) -> Result<Keyring, Failure> {
        match &self.master_key_file {
            Some(path) => master_key(path, false),
            None => master_key(&self.folder.join(OWN_KEY), !self.has_local_ledger()),
        }
        .map_err(Failure::usage)
    }
}
