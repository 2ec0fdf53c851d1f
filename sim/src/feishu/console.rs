//! What is set in the developer console, as the app reads it back.

use serde_json::{Value, json};

use super::{APP_ID, Feishu, USER};

/// What the app is told about itself. It does not change what the stand-in delivers.
#[derive(Clone, Debug)]
pub struct Console {
    /// Whether the tenant has the app enabled.
    pub enabled: bool,
    /// Whether its bot is.
    pub bot: bool,
    /// Whether a version is online.
    pub published: bool,
    /// Whether a newer one, which has no events, waits for an administrator.
    pub in_review: bool,
    /// The events of the published version.
    pub events: Vec<&'static str>,
    /// `websocket` or `webhook`. With `None`, the callbacks are left out of the answer.
    pub callback_type: Option<&'static str>,
    /// The subscribed callbacks.
    pub callbacks: Vec<&'static str>,
    /// Connections that are counted besides the open sockets.
    pub dead_connections: usize,
}

impl Default for Console {
    fn default() -> Self {
        Self {
            enabled: true,
            bot: true,
            published: true,
            in_review: false,
            events: vec!["im.message.receive_v1", "im.message.recalled_v1"],
            callback_type: Some("websocket"),
            callbacks: vec!["card.action.trigger"],
            dead_connections: 0,
        }
    }
}

impl Console {
    pub(super) fn application(&self) -> Value {
        let id = |exists, id| if exists { id } else { "" };
        let mut app = json!({
            "app_id": APP_ID,
            "creator_id": USER,
            "status": u8::from(self.enabled),
            "online_version_id": id(self.published, "oav_1"),
            "unaudit_version_id": id(self.in_review, "oav_2"),
        });
        if let Some(kind) = self.callback_type {
            app["callback_info"] =
                json!({ "callback_type": kind, "subscribed_callbacks": self.callbacks });
        }
        json!({ "app": app })
    }

    pub(super) fn versions(&self) -> Value {
        let events = Vec::from_iter(self.events.iter().map(|it| json!({ "event_type": it })));
        let waiting = json!({ "status": 3, "publish_time": "", "event_infos": [] });
        let online = json!({ "status": 1, "publish_time": "1700000000", "event_infos": events });
        let items = [self.in_review.then_some(waiting), self.published.then_some(online)];
        json!({ "items": Vec::from_iter(items.into_iter().flatten()), "has_more": false })
    }
}

impl Feishu {
    /// Replaces what the app is told about itself. At the start, all is in order.
    pub fn set_console(&self, console: Console) {
        self.shared.change(|world| world.console = console);
    }
}
