//! `[gateway.alerts]` and `[gateway.otlp]`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use larkrein_core::guard::watch::AlertPace;
use larkrein_core::{ChatId, duration};
use larkrein_gateway::{Collector, Outlets};
use serde::Deserialize;
use toml::Spanned;
use url::Url;

use crate::config::{Config, Source};
use crate::daemon;
use crate::failure::Failure;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AlertsSection {
    chat: Option<Spanned<String>>,
    webhook: Option<Spanned<String>>,
    #[serde(deserialize_with = "duration")]
    gather: Duration,
    #[serde(deserialize_with = "duration")]
    every: Duration,
    #[serde(deserialize_with = "duration")]
    repeat_after: Duration,
}

impl Default for AlertsSection {
    fn default() -> Self {
        let AlertPace { gather, every, repeat_after } = AlertPace::default();
        Self { chat: None, webhook: None, gather, every, repeat_after }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OtlpSection {
    endpoint: Spanned<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

/// The outlets as configured, before there is a Feishu client or an address to name.
#[derive(Clone)]
pub(super) struct Planned {
    pub(super) chat: Option<ChatId>,
    outlets: Outlets,
}

/// The error does not quote it, since such an address is often a secret.
fn address(source: &Source, typed: &Spanned<String>) -> Result<Url, Failure> {
    let url = Url::parse(typed.get_ref().trim()).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| source.fault(typed, "give a whole address, with http:// or https://"))
}

impl Planned {
    pub(super) fn new(
        source: &Source,
        alerts: AlertsSection,
        otlp: Option<OtlpSection>,
    ) -> Result<Self, Failure> {
        let AlertsSection { chat, webhook, gather, every, repeat_after } = alerts;
        let chat = chat.map(|typed| match typed.get_ref().trim() {
            id if id.starts_with("oc_") || id.starts_with("ou_") => Ok(id.into()),
            _ => Err(source.fault(&typed, "give a group's oc_… id, or a person's ou_… id")),
        });
        let collector = otlp.map(|OtlpSection { endpoint, headers }| {
            let collector = Collector::new(address(source, &endpoint)?, &headers);
            collector.map_err(|fault| source.fault(&endpoint, &fault))
        });
        let outlets = Outlets {
            pace: AlertPace { gather, every, repeat_after },
            webhook: webhook.map(|typed| address(source, &typed)).transpose()?,
            collector: collector.transpose()?,
            ..Outlets::default()
        };
        Ok(Self { chat: chat.transpose()?, outlets })
    }

    /// Those of the guard that listens at `url`, without the chat.
    pub(super) fn of(&self, url: &str) -> Outlets {
        // Containers all listen on the same address, and are told their names.
        let host = std::env::var("HOSTNAME").map(|name| name + " ").unwrap_or_default();
        Outlets { source: host + url.rsplit('/').next().unwrap_or(url), ..self.outlets.clone() }
    }

    /// Any replica can send to a chat, whichever holds the long connection.
    pub(super) fn add_chat(&self, outlets: &mut Outlets, config: &Config) -> Result<(), Failure> {
        outlets.language = config.settings.language;
        if let Some(chat) = &self.chat {
            outlets.chat = Some((Arc::new(daemon::feishu(config)?), chat.clone()));
        }
        Ok(())
    }
}
