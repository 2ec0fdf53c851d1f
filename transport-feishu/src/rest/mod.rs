//! REST calls: the token, one resend after replacing it, and what each failure means.

mod call;
mod errors;
mod inspect;
mod reading;
mod token;

use larkrein_core::Blob;
use larkrein_core::ports::ChatError;
use reqwest::header::CONTENT_DISPOSITION;
use reqwest::{Method, Response, StatusCode};
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::sync::OnceCell;

pub(crate) use self::call::{Call, media_names};
use self::errors::Refusal;
pub(crate) use self::errors::is_passing;
pub(crate) use self::reading::{fetch, find, history};
use self::token::Tokens;
use crate::inbound::{Bot, nonempty};
use crate::network::{Failure, JSON_LIMIT_BYTES, Network, header};
use crate::{Settings, SettingsError};

/// Room for an error's JSON, however small the limit on a download.
const ERROR_LIMIT_BYTES: usize = 64 << 10;

pub(crate) struct Api {
    pub(crate) settings: Settings,
    pub(crate) network: Network,
    tokens: Tokens,
    bot_open_id: OnceCell<String>,
}

impl Api {
    pub(crate) fn new(settings: Settings) -> Result<Self, SettingsError> {
        let network = Network::new(&settings)?;
        Ok(Self { settings, network, tokens: Tokens::default(), bot_open_id: OnceCell::new() })
    }

    /// Makes a call and gives the whole JSON answer.
    pub(crate) async fn call(&self, call: Call<'_>) -> Result<Value, ChatError> {
        self.authorised(&call, |response| async {
            errors::check(&call, &self.network.read(response, JSON_LIMIT_BYTES).await?)
        })
        .await
    }

    /// Makes a call that creates something, and gives its id, the member `name` of `data`.
    pub(crate) async fn create<Id: for<'a> From<&'a str>>(
        &self,
        call: Call<'_>,
        name: &str,
    ) -> Result<Id, ChatError> {
        nonempty(&self.call(call).await?["data"][name]).map(Id::from).ok_or(ChatError::Ambiguous)
    }

    /// Makes a call whose answer is raw bytes, or JSON if it fails.
    pub(crate) async fn download(
        &self,
        call: Call<'_>,
        limit_bytes: usize,
    ) -> Result<Blob, ChatError> {
        self.authorised(&call, |response| async {
            let ok = response.status() == StatusCode::OK;
            // An error can come with HTTP 200, and an attachment can be a JSON file.
            let may_be_error = !ok
                || header(response.headers(), "content-type").starts_with("application/json")
                    && !response.headers().contains_key(CONTENT_DISPOSITION);
            let room = if may_be_error { limit_bytes.max(ERROR_LIMIT_BYTES) } else { limit_bytes };
            let answer = match self.network.read(response, room).await {
                Err(Failure::Oversized) if ok => return Err(ChatError::TooLarge.into()),
                answer => answer?,
            };
            if !ok || may_be_error && errors::is_refusal(&answer.json()) {
                return Err(errors::check(&call, &answer).err().unwrap_or(Refusal::UNCLEAR));
            }
            if answer.body.len() > limit_bytes {
                return Err(ChatError::TooLarge.into());
            }
            Ok(answer.body.into())
        })
        .await
    }

    pub(crate) async fn sign_in(&self) -> Result<(), ChatError> {
        self.tokens.get(&self.network, &self.settings).await.map(drop)
    }

    /// What is known of the bot's ids, without asking.
    pub(crate) fn bot(&self) -> Bot<'_> {
        Bot { app_id: &self.settings.app_id, open_id: self.bot_open_id.get().map(String::as_str) }
    }

    /// Asks for the bot's `open_id`, unless it is known.
    pub(crate) async fn identify_bot(&self) -> Result<(), ChatError> {
        let ask = || async {
            let info = self.call(Call::new(Method::GET, "bot/v3/info", &[])).await?;
            nonempty(&info["bot"]["open_id"]).map(str::to_owned).ok_or(ChatError::Ambiguous)
        };
        self.bot_open_id.get_or_try_init(ask).await.map(drop)
    }

    /// Sends `call`, and once more with a new token if `read` finds that the first was refused.
    async fn authorised<T, F: Future<Output = Result<T, Refusal>>>(
        &self,
        call: &Call<'_>,
        read: impl Fn(Response) -> F,
    ) -> Result<T, ChatError> {
        let url = call.url(&self.network)?;
        for _ in 0..2 {
            let token = self.tokens.get(&self.network, &self.settings).await?;
            let request =
                call.request(&self.network, url.clone()).bearer_auth(token.expose_secret());
            let outcome = match self.network.send(request, call.size_bytes()).await {
                Ok(response) => read(response).await,
                Err(failure) => Err(failure.into()),
            };
            match outcome {
                Ok(value) => return Ok(value),
                Err(Refusal::Token) => self.tokens.discard(&token),
                Err(Refusal::Other(error)) => return Err(error),
            }
        }
        Err(ChatError::Busy(None))
    }
}
