//! The calls that identify the app: discovery, tokens and the bot's own details.

use std::time::Duration;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::{Outcome, Refusal, Request, success};
use crate::feishu::card::string;
use crate::feishu::world::{World, secret};
use crate::feishu::{APP_ID, BOT, BOT_NAME};

const TOKEN_LIFE: Duration = Duration::from_hours(2);
const RENEW_WITHIN: Duration = Duration::from_mins(30);

impl World {
    pub(super) fn discover(&mut self, request: &Request) -> Outcome {
        let (id, secret) = (string(&request.body["AppID"]), string(&request.body["AppSecret"]));
        if id.is_empty() || secret.is_empty() {
            return Err(Refusal::new(1_000_040_344, "app_id or app_secret is empty"));
        }
        if !id.starts_with("cli_") {
            return Err(Refusal::new(1_000_040_346, "app_id is invalid"));
        }
        if (id, secret) != (APP_ID, &self.app_secret) {
            return Err(Refusal::new(1_000_040_345, "app_id or app_secret is invalid"));
        }
        success(json!({ "URL": self.socket_url(), "ClientConfig": self.client_config() }))
    }

    pub(super) fn issue_token(&mut self, request: &Request) -> Outcome {
        if request.body["app_id"] != APP_ID {
            return Err(Refusal::new(10003, "invalid param"));
        }
        if request.body["app_secret"] != self.app_secret {
            return Err(Refusal::new(10014, "app secret invalid"));
        }
        let now = self.now();
        let tokens = &mut self.gate.tokens;
        if tokens.last().is_none_or(|(_, expiry)| *expiry < now + RENEW_WITHIN) {
            tokens.push((format!("t-{}", secret()), now + TOKEN_LIFE));
        }
        let (token, expiry) = &tokens[tokens.len() - 1];
        let expire = (*expiry - now).as_secs();
        let body =
            json!({ "code": 0, "msg": "ok", "tenant_access_token": token, "expire": expire });
        Ok(Json(body).into_response())
    }
}

pub(super) fn bot_info(is_enabled: bool) -> Response {
    let bot = json!({
        "activate_status": if is_enabled { 2 } else { 0 },
        "app_name": BOT_NAME,
        "avatar_url": "",
        "ip_white_list": [],
        "open_id": BOT,
    });
    Json(json!({ "code": 0, "msg": "ok", "bot": bot })).into_response()
}
