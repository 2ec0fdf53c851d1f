//! Sends alerts and spans on. Each outlet goes at its own pace, and none can hold up a call.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use larkrein_core::guard::watch::{Alarm, AlertPace, Alerts, Bulletin, Spans};
use larkrein_core::guard::{Chain, LedgerError, Verifier};
use larkrein_core::ports::{Chat, Content, Outgoing, Place};
use larkrein_core::{ChatId, Language, Timestamp};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName};
use reqwest::{Client, Url};
use tokio::sync::broadcast::{self, error::RecvError};
use tokio::time::{sleep, timeout};

use super::State;
use crate::gateway::{Gateway, now, random};

/// The pauses between attempts add up to less than the hour in which Feishu knows a repeat.
const ALERT_PAUSES_SECONDS: &[u64] = &[1, 5, 30, 120, 600, 1800];
const SPAN_PAUSES_SECONDS: &[u64] = &[1, 5];
const POST_WITHIN: Duration = Duration::from_secs(10);
const LAST_EXPORT_WITHIN: Duration = Duration::from_secs(2);
const WAITING_BULLETINS: usize = 16;
const VERIFY_EVERY: Duration = Duration::from_secs(6 * 3600);
/// If the ledger was away.
const VERIFY_AGAIN_AFTER: Duration = Duration::from_secs(60);

/// Where a gateway's alerts and spans go. Alerts are always logged too.
#[derive(Clone, Default)]
pub struct Outlets {
    /// Tells this replica from others.
    pub source: String,
    /// Of alerts.
    pub language: Language,
    /// How often they may come.
    pub pace: AlertPace,
    /// A chat for them. An `open_id` stands for that person's private chat.
    pub chat: Option<(Arc<dyn Chat>, ChatId)>,
    /// An address that is sent them as JSON. It is never logged.
    pub webhook: Option<Url>,
    /// Takes a span for each call.
    pub collector: Option<Collector>,
}

/// An OTLP/HTTP receiver.
#[derive(Clone)]
pub struct Collector {
    url: Url,
    headers: HeaderMap,
}

impl Collector {
    /// `/v1/traces` is added to an `endpoint` that does not end in it. `headers` go with each
    /// request.
    ///
    /// # Errors
    /// If they are unfit for HTTP.
    pub fn new(mut endpoint: Url, headers: &BTreeMap<String, String>) -> Result<Self, String> {
        let base = endpoint.path().trim_end_matches('/').trim_end_matches("/v1/traces");
        endpoint.set_path(&format!("{base}/v1/traces"));
        let header = |(name, value): (&String, &String)| {
            let parsed = HeaderName::try_from(name.trim()).ok().zip(value.trim().parse().ok());
            parsed.ok_or_else(|| format!("the header {name:?} has a character that HTTP forbids"))
        };
        Ok(Self { url: endpoint, headers: headers.iter().map(header).collect::<Result<_, _>>()? })
    }
}

/// The error never quotes the address, which may be a secret.
async fn post(client: &Client, url: &Url, headers: HeaderMap, json: String) -> Result<(), String> {
    let request = client.post(url.clone()).headers(headers).timeout(POST_WITHIN);
    let response = request.header(CONTENT_TYPE, "application/json").body(json).send().await;
    match response.map_err(|error| error.without_url().to_string())?.status() {
        status if status.is_success() => Ok(()),
        status => Err(format!("it answers {status}")),
    }
}

impl Gateway {
    /// Sends alerts and spans until `stop`, and then the spans that are left. If alerts go to a
    /// chat or a webhook, it also verifies the audit trail, now and every six hours.
    pub async fn report_to(&self, outlets: &Outlets, stop: impl Future<Output = ()>) {
        let Outlets { source, language, pace, chat, webhook, collector } = outlets;
        self.watch.change(|state| {
            state.alerts = Some(Alerts::new(*pace));
            state.spans = collector.as_ref().map(|_| Spans::default());
        });
        let client = &self.http.for_writes;
        let (bulletins, for_chat) = broadcast::channel(WAITING_BULLETINS);
        let for_webhook = bulletins.subscribe();
        let log = |bulletin: &Bulletin| {
            tracing::warn!("{}", bulletin.text(Language::En, source).replace('\n', " "));
        };
        let gather = async {
            loop {
                self.until(|state| state.alerts.as_ref()?.due()).await;
                if let Some(bulletin) = self.watch.change(|it| it.alerts.as_mut()?.take(now())) {
                    log(&bulletin);
                    let _ = bulletins.send(Arc::new(bulletin));
                }
            }
        };
        let to_chat = self.each(for_chat, async |bulletin| {
            let Some((service, chat)) = chat else { return };
            let message = Outgoing {
                key: hex::encode(random::<16>()).as_str().into(),
                place: Place { chat: chat.clone(), topic: None },
                reply_to: None,
                content: Content::Text(bulletin.text(*language, source).into()),
            };
            let send = async || service.send(&message).await.map(drop).map_err(|it| it.to_string());
            self.insist("gateway.alerts.chat", ALERT_PAUSES_SECONDS, 1, send).await;
        });
        let to_webhook = self.each(for_webhook, async |bulletin| {
            let Some(url) = webhook else { return };
            let json = bulletin.json(*language, source).to_string();
            let send = || post(client, url, HeaderMap::new(), json.clone());
            self.insist("gateway.alerts.webhook", ALERT_PAUSES_SECONDS, 1, send).await;
        });
        let export = async || {
            let Collector { url, headers } = collector.as_ref()?;
            let (json, count) = self.watch.change(|state| state.spans.as_mut()?.take(source))?;
            let send = || post(client, url, headers.clone(), json.clone());
            self.insist("gateway.otlp.endpoint", SPAN_PAUSES_SECONDS, count, send).await;
            Some(())
        };
        let to_collector = async {
            loop {
                self.until(|state| state.spans.as_ref()?.due()).await;
                export().await;
            }
        };
        let verify = async {
            while chat.is_some() || webhook.is_some() {
                let verified = self.verify_trail().await;
                let pause = if verified.is_ok() { VERIFY_EVERY } else { VERIFY_AGAIN_AFTER };
                match verified {
                    Ok(Ok(_)) => {}
                    Ok(Err(fault)) => self.watch.raise(Alarm::BrokenAudit { fault }),
                    Err(_) => self.watch.raise(Alarm::LedgerDown),
                }
                sleep(pause).await;
            }
        };
        tokio::select! {
            biased;
            _ = async { tokio::join!(gather, to_chat, to_webhook, to_collector, verify) } => {}
            () = stop => {}
        }
        let unsent = self.watch.change(|state| state.alerts.take());
        unsent.and_then(|mut alerts| alerts.take(alerts.due()?)).inspect(log);
        let _ = timeout(LAST_EXPORT_WITHIN, async { while export().await.is_some() {} }).await;
    }

    /// The number of records in the audit trail, or what is wrong with it.
    pub(crate) async fn verify_trail(&self) -> Result<Result<u64, String>, LedgerError> {
        let check = async |head| {
            Verifier::new(Chain::new(&self.keyring), head, None).read(&*self.ledger).await
        };
        let before = self.ledger.head().await?;
        let found = check(before.clone()).await?;
        // Retention may have taken the oldest records from under it.
        match self.ledger.head().await? {
            after if found.is_err() && after.dropped != before.dropped => check(after).await,
            _ => Ok(found),
        }
    }

    async fn until(&self, due: impl Fn(&State) -> Option<Timestamp>) {
        loop {
            let changed = self.watch.changed.notified();
            match self.watch.change(|state| due(state)) {
                None => changed.await,
                Some(due) if timeout(due.since(now()), changed).await.is_err() => return,
                Some(_) => {}
            }
        }
    }

    async fn each(
        &self,
        mut bulletins: broadcast::Receiver<Arc<Bulletin>>,
        send: impl AsyncFn(&Bulletin),
    ) {
        loop {
            match bulletins.recv().await {
                Ok(bulletin) => send(&bulletin).await,
                Err(RecvError::Lagged(lost)) => self.give_up(lost),
                Err(RecvError::Closed) => return,
            }
        }
    }

    fn give_up(&self, count: u64) {
        self.watch.change(|state| state.metrics.undelivered += count);
    }

    async fn insist<F: Future<Output = Result<(), String>>>(
        &self,
        setting: &str,
        pauses_seconds: &[u64],
        count: u64,
        send: impl Fn() -> F,
    ) {
        let mut pauses = pauses_seconds.iter();
        while let Err(error) = send().await {
            tracing::warn!("cannot send to {setting}: {error}");
            let Some(pause) = pauses.next() else { return self.give_up(count) };
            sleep(Duration::from_secs(*pause)).await;
        }
    }
}
