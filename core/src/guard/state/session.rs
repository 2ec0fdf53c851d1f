//! An approver's sign-in to the console. Its cookie names the key that opened it, and the ledger
//! lists each key's open sessions. So any replica knows it, and it ends with the key.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use super::{Credential, Transaction};
use crate::Timestamp;
use crate::guard::{Entry, Keyring, Manifest, Refusal};

/// How long a sign-in lasts.
pub const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 3600);
/// One more sign-in with the same key ends the oldest.
const SESSIONS_PER_KEY: usize = 16;
/// What a cookie is sealed under, so that no token or record can pass for one.
const COOKIE_AUDIENCE: &str = "session 1";

/// The id and end of each session of one key, oldest first.
type Open = Vec<(String, Timestamp)>;

/// What a browser presented, not yet checked against the ledger.
#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    credential: Credential,
    id: String,
}

impl Session {
    /// A session that `credential` may yet [open](Transaction::sign_in).
    pub fn new(credential: Credential, random: [u8; 16]) -> Self {
        Self { credential, id: hex::encode(random) }
    }

    /// Browsers share a host's cookies among its ports, so each installation has its own name.
    pub fn cookie_name(keyring: &Keyring) -> String {
        format!("larkrein_{}", keyring.hashes.hex("cookie name", "", 8))
    }

    /// Reads what [`cookie`](Self::cookie) wrote.
    pub fn from_cookie(keyring: &Keyring, cookie: &str) -> Option<Self> {
        let sealed = URL_SAFE_NO_PAD.decode(cookie).ok()?;
        serde_json::from_slice(&keyring.open(COOKIE_AUDIENCE, &sealed)?).ok()
    }

    /// What the browser keeps. It holds no key, and opens no route but the console's.
    pub fn cookie(&self, keyring: &Keyring) -> String {
        URL_SAFE_NO_PAD.encode(keyring.seal(COOKIE_AUDIENCE, &serde_json::json!(self).to_string()))
    }

    /// What each of its forms carries, and another site cannot know.
    pub fn form_token(&self, keyring: &Keyring) -> String {
        keyring.hashes.hex("form token", &self.id, 32)
    }

    /// Whether `token` is its own. Hashes are compared, so the time taken tells nothing.
    pub fn accepts(&self, keyring: &Keyring, token: &str) -> bool {
        let hash = |token| keyring.hashes.digest("comparison", token);
        hash(token) == hash(&self.form_token(keyring))
    }

    /// The keys of the records that its transitions need: its key's, and that key's sessions'.
    pub fn records(&self) -> [String; 2] {
        let key = self.credential.record();
        [key.to_owned(), format!("session/{key}")]
    }
}

/// What a request's headers say of the page that sent it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Provenance<'a> {
    /// `Sec-Fetch-Site`, which browsers send only over TLS and to loopback.
    pub fetch_site: Option<&'a str>,
    /// `Origin`.
    pub origin: Option<&'a str>,
    /// `Host`.
    pub host: Option<&'a str>,
}

impl Provenance<'_> {
    /// Whether a browser sent it for another site. Another port of the same host is another site.
    pub fn is_foreign(&self, public_url: Option<&str>) -> bool {
        let origin_of = |url: &str| url::Url::parse(url).ok().map(|url| url.origin());
        match (self.fetch_site, self.origin) {
            (Some(site), _) => !matches!(site, "same-origin" | "none"),
            (None, None) => false,
            (None, Some(origin)) => {
                let is_host = origin.split_once("://").is_some_and(|it| Some(it.1) == self.host);
                let public = public_url.and_then(origin_of);
                !is_host && public.is_none_or(|public| Some(public) != origin_of(origin))
            }
        }
    }
}

/// These need the session's [`records`](Session::records) to have been read.
impl Transaction<'_> {
    fn open_sessions(&self, session: &Session) -> Open {
        let [_, record] = session.records();
        let mut open: Open = self.get(&record).unwrap_or_default();
        open.retain(|(_, ends_at)| *ends_at > self.now);
        open
    }

    fn put_sessions(&mut self, session: &Session, open: &Open) {
        let [_, record] = session.records();
        self.put(&record, open, Some(self.now + SESSION_LIFETIME));
    }

    /// Opens `session`.
    ///
    /// # Errors
    /// Unless its key is a current approver's.
    pub fn sign_in(&mut self, manifest: &Manifest, session: &Session) -> Result<(), Refusal> {
        let approver = self.holder(manifest, &session.credential)?.into_approver()?;
        let mut open = self.open_sessions(session);
        open.push((session.id.clone(), self.now + SESSION_LIFETIME));
        open.drain(..open.len().saturating_sub(SESSIONS_PER_KEY));
        self.put_sessions(session, &open);
        self.note(Entry::admin(format!("{approver} signed in to the console")));
        Ok(())
    }

    /// The approver whose session this is, unless it has ended.
    pub fn signed_in(&self, manifest: &Manifest, session: &Session) -> Option<String> {
        self.open_sessions(session).iter().find(|(id, _)| *id == session.id)?;
        self.holder(manifest, &session.credential).ok()?.into_approver().ok()
    }

    /// Ends `session`, also for whoever copied its cookie.
    pub fn sign_out(&mut self, session: &Session) {
        let mut open = self.open_sessions(session);
        open.retain(|(id, _)| *id != session.id);
        self.put_sessions(session, &open);
    }
}
