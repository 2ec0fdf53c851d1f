//! Where the database is, and one connection to it.

use std::future::poll_fn;
use std::time::Duration;

use larkrein_core::guard::LedgerError;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_postgres::config::{Host, TargetSessionAttrs};
use tokio_postgres::{AsyncMessage, Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::fault::{Fault, in_time};
use super::tls::{self, Trust};
use crate::ledger::failed;

/// A replica that freezes inside a commit loses the lock that all the others wait for. A commit
/// that has returned is on disk, whatever the server's default. A plan that was made while a table
/// was small must still do after a burst.
const SETTINGS: &str = "
    SET statement_timeout = '5s';
    SET idle_in_transaction_session_timeout = '4s';
    SET idle_session_timeout = 0;
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

/// The address of a PostgreSQL database. It holds a password, so it cannot be printed.
#[derive(Clone)]
pub struct Database {
    config: Config,
    tls: MakeRustlsConnect,
}

/// Takes out what the driver does not know: the modes that verify, and `sslrootcert`.
fn split_trust(url: &str) -> (String, Trust) {
    let Some((place, query)) = url.rsplit_once('?').filter(|(_, query)| !query.contains('@'))
    else {
        return (url.to_owned(), Trust::Anyone);
    };
    let (mut kept, mut trust, mut verifies) = (Vec::new(), None, false);
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let decoded = url::form_urlencoded::parse(pair.as_bytes()).next().unwrap_or_default();
        match (&*decoded.0, &*decoded.1) {
            ("sslrootcert", "system") => trust = Some(Trust::System),
            ("sslrootcert", path) => trust = Some(Trust::File(path.to_owned())),
            ("sslmode", "verify-ca" | "verify-full") => verifies = true,
            _ => kept.push(pair),
        }
    }
    let trust = trust.or(verifies.then_some(Trust::System));
    if trust.is_some() {
        kept.insert(0, "sslmode=require");
    }
    (format!("{place}?{}", kept.join("&")), trust.unwrap_or(Trust::Anyone))
}

impl Database {
    /// Reads a URL such as `postgres://user:password@host/name?sslmode=verify-full`.
    ///
    /// # Errors
    /// If it is no such URL, or its `sslrootcert` is unfit. The text quotes nothing of the URL.
    pub fn parse(url: &str) -> Result<Self, LedgerError> {
        let (url, trust) = split_trust(url.trim());
        let is_url = ["postgres://", "postgresql://"].iter().any(|it| url.starts_with(it));
        let is_torn = |host: &Host| matches!(host, Host::Tcp(name) if name.contains('@'));
        let config = url.parse::<Config>().ok().filter(|config| {
            is_url && !config.get_hosts().is_empty() && !config.get_hosts().iter().any(is_torn)
        });
        let mut config = config.ok_or_else(|| {
            failed("write it as postgres://USER:PASSWORD@HOST:PORT/NAME, with the password percent-encoded, and after `?` only options such as sslmode=verify-full and sslrootcert=FILE")
        })?;
        if config.get_application_name().is_none() {
            config.application_name("larkrein");
        }
        if config.get_connect_timeout().is_none() {
            // Leaves time for the next host.
            config.connect_timeout(Duration::from_secs(2));
        }
        // So that a connection which only listens finds out that its server has gone.
        config.keepalives_idle(Duration::from_secs(10));
        config.keepalives_interval(Duration::from_secs(3)).keepalives_retries(3);
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        let tls = tls::config(&trust).map_err(|error| {
            failed(format!("cannot load the CA certificates (sslrootcert): {error}"))
        })?;
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }

    pub(super) async fn connect(&self) -> Result<Connection, Fault> {
        self.connect_and_hear(|_| {}).await
    }

    /// `hear` is given the payload of each notification.
    pub(super) async fn connect_and_hear(
        &self,
        hear: impl Fn(&str) + Send + 'static,
    ) -> Result<Connection, Fault> {
        let (client, mut wire) = in_time(self.config.connect(self.tls.clone())).await?;
        if !matches!(wire.parameter("server_encoding"), Some("UTF8" | "SQL_ASCII")) {
            let unfit = "the database cannot hold all text; create it with ENCODING 'UTF8'";
            return Err(Fault::Lasting(unfit.to_owned()));
        }
        let major = wire.parameter("server_version").and_then(|it| it.split('.').next());
        if major.and_then(|it| it.parse::<u32>().ok()).is_some_and(|major| major < 14) {
            return Err(Fault::Lasting("larkrein needs PostgreSQL 14 or later".to_owned()));
        }
        let ((alive, ended), mut driver) = (watch::channel(()), JoinSet::new());
        driver.spawn(async move {
            let _alive = alive;
            while let Some(Ok(message)) = poll_fn(|cx| wire.poll_message(cx)).await {
                if let AsyncMessage::Notification(notification) = message {
                    hear(notification.payload());
                }
            }
        });
        in_time(client.batch_execute(SETTINGS)).await?;
        Ok(Connection { client, ended, _driver: driver })
    }
}

/// Dropping it closes it, which ends its transaction and frees its locks.
pub(super) struct Connection {
    pub(super) client: Client,
    ended: watch::Receiver<()>,
    _driver: JoinSet<()>,
}

impl Connection {
    pub(super) async fn ended(&self) {
        let _ = self.ended.clone().changed().await;
    }
}
