//! A chat page in the browser for the Feishu stand-in, where a person plays [`USER`].
//!
//! Whoever can use the page drives the bot, so it listens on loopback only, behind a token in its
//! address, and answers no `Host` but loopback's. It loads nothing from elsewhere.
//!
//! | `data-testid` | What it marks |
//! |---|---|
//! | `banner`, `prompt`, `status` | The notice; each suggestion; the bot's state (`data-connected`) |
//! | `refund`, `console` | With a shop: the button that asks for a refund; the link to the console |
//! | `chat-private`, `chat-group` | The two chats |
//! | `input`, `send`, `attach`, `attachment`, `mention`, `context` | The composer; `attach` is the file input |
//! | `message` | A message, with `data-id`, `data-kind` and `data-sender` (`bot` or `user`) |
//! | `quote`, `recall`, `quoted`, `urgent`, `file`, `picture` | A message's actions and parts |
//! | `topic`, `reply-in-topic` | A topic in the group |
//! | `card`, `card-title`, `card-button`, `card-panel`, `card-field` | A card (`data-template`); a field has `data-name` |
//! | `confirm`, `confirm-ok`, `confirm-cancel`, `toast` | The dialog; a toast (`data-kind`) |
//!
//! [`USER`]: crate::feishu::USER

mod act;
mod serve;
mod view;

use std::io;

use serde::Serialize;

use crate::feishu::Feishu;
use crate::feishu::net::{Background, Port};
use crate::feishu::world::secret;
use crate::shop::ShopAgents;

/// The language of the page's own words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    /// Chinese.
    #[default]
    Zh,
    /// English.
    En,
}

/// What the page shows besides the chats.
#[derive(Clone, Debug, Default, Serialize)]
pub struct PageOptions {
    /// Plain text, always in view, that says which parts are stand-ins.
    pub banner: String,
    /// Suggested messages, which one tap sends.
    pub prompts: Vec<String>,
    /// The language of the page's own words.
    pub language: Language,
}

/// The running page. It serves from a thread of its own until it is dropped.
pub struct ChatPage {
    url: String,
    _server: Background,
}

impl ChatPage {
    /// Serves the page for `feishu` on a free loopback port. For a person's use, start `feishu`
    /// with [`real_time`](crate::feishu::Options::real_time).
    ///
    /// # Errors
    /// If the system has no port or thread to give.
    pub fn start(feishu: &Feishu, options: PageOptions) -> io::Result<Self> {
        Self::with_shop(feishu, options, None)
    }

    /// The same, with a button that has `agents` ask for a refund, and a link to their console.
    ///
    /// # Errors
    /// If the system has no port or thread to give.
    pub fn with_shop(
        feishu: &Feishu,
        options: PageOptions,
        agents: Option<ShopAgents>,
    ) -> io::Result<Self> {
        let (port, token) = (Port::bind(0)?, secret());
        let url = format!("http://{}/{token}/", port.address);
        let router = serve::router(feishu.shared.clone(), options, agents, token);
        Ok(Self { url, _server: Background::spawn(port.serve(router))? })
    }

    /// The address to open, which holds the token.
    pub fn url(&self) -> &str {
        &self.url
    }
}
