//! The tenant access token: fetched when first needed, by one caller at a time.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use larkrein_core::Timestamp;
use larkrein_core::ports::ChatError;
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tokio::time::timeout;

use super::Call;
use super::errors::{self, Refusal};
use crate::Settings;
use crate::inbound::nonempty;
use crate::network::Network;

const RENEW_EARLY: Duration = Duration::from_secs(180);

#[derive(Default)]
pub(super) struct Tokens {
    /// With the time to replace it, on the wall clock: the monotonic one stops during sleep.
    current: Mutex<Option<(Arc<SecretString>, Timestamp)>>,
    fetching: tokio::sync::Mutex<()>,
}

impl Tokens {
    /// A token that should work. Whatever goes wrong, the call that wanted it was not made, so
    /// the error is never `Ambiguous`.
    pub(super) async fn get(
        &self,
        network: &Network,
        settings: &Settings,
    ) -> Result<Arc<SecretString>, ChatError> {
        let _turn = timeout(settings.timing.call, self.fetching.lock())
            .await
            .map_err(|_| ChatError::Offline)?;
        let now = Timestamp::from(SystemTime::now());
        if let Some((token, _)) = self.current().as_ref().filter(|(_, until)| now < *until) {
            return Ok(token.clone());
        }
        let (token, life) = fetch(network, settings).await?;
        let token = Arc::new(token);
        *self.current() = Some((token.clone(), now + life.saturating_sub(RENEW_EARLY)));
        Ok(token)
    }

    /// Forgets `refused`, unless another caller has already replaced it.
    pub(super) fn discard(&self, refused: &Arc<SecretString>) {
        self.current().take_if(|(token, _)| Arc::ptr_eq(token, refused));
    }

    fn current(&self) -> MutexGuard<'_, Option<(Arc<SecretString>, Timestamp)>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn call(settings: &Settings) -> Call<'static> {
    Call::new(Method::POST, "auth/v3/tenant_access_token/internal", &[])
        .json(json!({"app_id": settings.app_id, "app_secret": settings.app_secret.expose_secret()}))
}

async fn fetch(
    network: &Network,
    settings: &Settings,
) -> Result<(SecretString, Duration), ChatError> {
    let call = call(settings);
    let answer = network.exchange(call.request(network, call.url(network)?)).await;
    let answer = answer.map_err(|failure| {
        tracing::warn!(%failure, "cannot get a Feishu access token");
        ChatError::Offline
    })?;
    let reply = errors::check(&call, &answer).map_err(|refusal| match refusal {
        Refusal::Token | Refusal::Other(ChatError::Ambiguous) => ChatError::Busy(None),
        // The credentials are at fault, not the call, which will work once they are mended.
        Refusal::Other(ChatError::Permanent(code)) => ChatError::Misconfigured(code),
        Refusal::Other(error) => error,
    })?;
    let token = nonempty(&reply["tenant_access_token"]).ok_or(ChatError::Busy(None))?;
    Ok((token.into(), Duration::from_secs(reply["expire"].as_u64().unwrap_or(0))))
}
