//! Who a caller is. Keys are stored as keyed hashes. A token is stored nowhere and names the key
//! that it came from, so revoking the key ends its tokens too.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use super::Transaction;
use crate::Timestamp;
use crate::guard::answer::quoted;
use crate::guard::{Caller, Entry, Keyring, Manifest, Refusal, Status};

/// What the keys of all key records start with.
pub const KEYS: &str = "key/";
/// How long a token works.
pub const TOKEN_LIFETIME: Duration = Duration::from_secs(300);
const PROBE_KEY_LIFETIME: Duration = Duration::from_secs(30);
const KEY_PREFIX: &str = "lrk_";
const TOKEN_PREFIX: &str = "lrt_";
/// What a token is sealed under, so that no record can pass for one.
const TOKEN_AUDIENCE: &str = "token 1";

/// What is known of a key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyRecord {
    /// Whose it is.
    pub name: String,
    /// Fixed when it is made, so that no edit of the manifest turns an agent's key into a vote.
    pub is_approver: bool,
    /// When it was made.
    pub created_at: Timestamp,
}

/// What a caller presented, not yet checked against the ledger.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credential {
    record: String,
    token: Option<(BTreeSet<String>, Timestamp)>,
}

/// Who holds a credential.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holder {
    /// An agent of the manifest.
    Agent(Caller),
    /// An approver of the manifest.
    Approver(String),
}

fn unauthorized(reason: &str) -> Refusal {
    Refusal::new(Status::Unauthorized, reason)
}

impl Credential {
    /// Reads a key or a token. Anything else is a key that no record matches.
    pub fn new(keyring: &Keyring, presented: &str) -> Self {
        let token = || {
            let sealed = URL_SAFE_NO_PAD.decode(presented.strip_prefix(TOKEN_PREFIX)?).ok()?;
            serde_json::from_slice(&keyring.open(TOKEN_AUDIENCE, &sealed)?).ok()
        };
        let record = format!("{KEYS}{}", keyring.hashes.hex("key", presented, 64));
        token().unwrap_or(Self { record, token: None })
    }

    pub(crate) fn is_token(&self) -> bool {
        self.token.is_some()
    }

    /// The key of the record that says who holds it.
    pub fn record(&self) -> &str {
        &self.record
    }
}

impl Holder {
    /// The agent.
    ///
    /// # Errors
    /// If it is an approver.
    pub fn into_caller(self) -> Result<Caller, Refusal> {
        match self {
            Self::Agent(caller) => Ok(caller),
            Self::Approver(_) => Err(unauthorized("An approver's key cannot call tools.")),
        }
    }

    /// The approver's name.
    ///
    /// # Errors
    /// If it is an agent.
    pub fn into_approver(self) -> Result<String, Refusal> {
        match self {
            Self::Approver(name) => Ok(name),
            Self::Agent(_) => {
                Err(Refusal::new(Status::Denied, "Only an approver's key can do this."))
            }
        }
    }
}

impl Transaction<'_> {
    /// Who holds `credential`, whose record must have been read.
    ///
    /// # Errors
    /// If no one does, or no longer.
    pub fn holder(&self, manifest: &Manifest, credential: &Credential) -> Result<Holder, Refusal> {
        let KeyRecord { name, is_approver, .. } = self
            .get(&credential.record)
            .ok_or_else(|| unauthorized("The key is missing, wrong or revoked."))?;
        match &credential.token {
            Some((_, expires_at)) if *expires_at <= self.now => {
                Err(unauthorized("The token has expired."))
            }
            None if is_approver && manifest.approvers.contains_key(&*name) => {
                Ok(Holder::Approver(name))
            }
            token if !is_approver && manifest.agents.contains_key(&*name) => {
                let scope = token.as_ref().map(|(tools, _)| tools.clone());
                Ok(Holder::Agent(Caller { agent: name, scope }))
            }
            _ => Err(unauthorized("The key's holder is no longer in the manifest.")),
        }
    }

    /// A token for some of the tools of the agent that holds `credential`.
    ///
    /// # Errors
    /// If it is itself a token, which could otherwise be renewed for ever, or a tool is not theirs.
    pub fn issue_token(
        &mut self,
        manifest: &Manifest,
        credential: &Credential,
        tools: &BTreeSet<String>,
    ) -> Result<String, Refusal> {
        let caller = self.holder(manifest, credential)?.into_caller()?;
        if credential.token.is_some() {
            return Err(Refusal::new(Status::Denied, "Only a key can be traded for a token."));
        }
        let is_theirs =
            |name: &&String| manifest.tool(name).is_some_and(|it| manifest.offers(&caller, it));
        if let Some(name) = tools.iter().find(|name| !is_theirs(name)) {
            let reason = format!("{} is not one of this agent's tools.", quoted(name));
            return Err(Refusal::new(Status::Denied, reason));
        }
        let token = Some((tools.clone(), self.now + TOKEN_LIFETIME));
        let claims = serde_json::json!(Credential { record: credential.record.clone(), token });
        let sealed = self.keyring.seal(TOKEN_AUDIENCE, &claims.to_string());
        self.note(Entry {
            agent: caller.agent,
            ..Entry::admin(format!("token issued for {tools:?}"))
        });
        Ok(format!("{TOKEN_PREFIX}{}", URL_SAFE_NO_PAD.encode(sealed)))
    }

    /// Makes a key for `name` out of random bytes. Their earlier keys go on working.
    ///
    /// # Errors
    /// If the manifest has no such agent or approver.
    pub fn new_key(
        &mut self,
        manifest: &Manifest,
        name: &str,
        random: [u8; 32],
    ) -> Result<String, String> {
        let is_approver = manifest.approvers.contains_key(name);
        if !is_approver && !manifest.agents.contains_key(name) {
            let known: Vec<&str> =
                manifest.agents.keys().chain(manifest.approvers.keys()).map(|it| &**it).collect();
            return Err(format!(
                "the manifest has no agent or approver {name:?}; it has: {}",
                known.join(", ")
            ));
        }
        let key = format!("{KEY_PREFIX}{}", hex::encode(random));
        let record = KeyRecord { name: name.to_owned(), is_approver, created_at: self.now };
        self.put(&Credential::new(self.keyring, &key).record, &record, None);
        self.note(Entry::admin(format!("key made for {name}")));
        Ok(key)
    }

    /// Makes a key for the gateway's probes of itself. It lapses soon, should it not be deleted.
    pub fn probe_key(&mut self, agent: &str, random: [u8; 32]) -> String {
        let key = format!("{KEY_PREFIX}{}", hex::encode(random));
        let record = KeyRecord { name: agent.to_owned(), is_approver: false, created_at: self.now };
        let lapses_at = Some(self.now + PROBE_KEY_LIFETIME);
        self.put(&Credential::new(self.keyring, &key).record, &record, lapses_at);
        key
    }

    /// The keys, oldest first. Everything under [`KEYS`] must have been read.
    pub fn keys(&self) -> Vec<KeyRecord> {
        let mut keys: Vec<KeyRecord> = self.all().into_iter().map(|(_, key)| key).collect();
        keys.sort_by_key(|key| key.created_at);
        keys
    }

    /// Revokes the keys of `name`, or all but the newest, and says how many that were.
    /// Everything under [`KEYS`] must have been read.
    ///
    /// # Errors
    /// If they have no key.
    pub fn revoke_keys(&mut self, name: &str, keep_newest: bool) -> Result<usize, String> {
        let mut theirs = self.all::<KeyRecord>();
        theirs.retain(|(_, key)| key.name == name);
        if theirs.is_empty() {
            return Err(format!("{name:?} has no key; see `larkrein key list`"));
        }
        theirs.sort_by_key(|(_, key)| key.created_at);
        theirs.truncate(theirs.len() - usize::from(keep_newest));
        theirs.iter().for_each(|(record, _)| self.delete(record));
        self.note(Entry::admin(format!("{} key(s) of {name} revoked", theirs.len())));
        Ok(theirs.len())
    }
}
