//! Feishu's errors, each under the HTTP status that it really has.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::CallKind;

#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub(crate) code: i64,
    pub(super) msg: String,
    /// Whether a correct client would never have made the call.
    pub(super) violation: bool,
}

impl Refusal {
    pub(crate) fn new(code: i64, msg: impl Into<String>) -> Self {
        Self { code, msg: msg.into(), violation: false }
    }

    pub(super) fn violation(code: i64, msg: impl Into<String>) -> Self {
        Self { violation: true, ..Self::new(code, msg) }
    }

    pub(super) fn invalid(field: &str) -> Self {
        Self::violation(99_992_402, format!("field validation failed: {field}"))
    }

    pub(crate) fn card(cause: impl Display) -> Self {
        Self::new(230099, format!("Failed to create card content, ext={cause} "))
    }

    pub(crate) fn card_locked() -> Self {
        Self::card("ErrCode: 11310; ErrMsg: card action is lock;")
    }

    pub(crate) fn response(&self, kind: CallKind) -> Response {
        let status = match (kind, self.code) {
            (_, 99_991_400 | 99_991_403) => StatusCode::TOO_MANY_REQUESTS,
            (_, 1500 | 2200 | 5000 | 55001 | 300120) => StatusCode::INTERNAL_SERVER_ERROR,
            (CallKind::Discovery | CallKind::Token, _) => StatusCode::OK,
            // A bad token has been seen under both statuses.
            (CallKind::Send | CallKind::Download, 99_991_663) => StatusCode::OK,
            _ => StatusCode::BAD_REQUEST,
        };
        let limit = [("x-ogw-ratelimit-limit", "50"), ("x-ogw-ratelimit-reset", "1")];
        let body = Json(json!({ "code": self.code, "msg": self.msg }));
        (status, (self.code == 99_991_400).then_some(limit), body).into_response()
    }
}
