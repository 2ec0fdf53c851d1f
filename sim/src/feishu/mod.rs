//! A strict stand-in for Feishu: its long connection, its REST calls and the people in its chats.
//!
//! It shares no code with the transport, so that a mistake in one shows against the other. What a
//! client must never do is refused as Feishu would refuse it, and noted in [`Feishu::violations`].
//! Everything said is kept in memory until the stand-in is dropped.
//!
//! ```no_run
//! # async fn example() {
//! use larkrein_sim::feishu::Feishu;
//!
//! let feishu = Feishu::start();
//! // Point the bot at `feishu.base_url()`, with `feishu.app_id()` and `feishu.app_secret()`.
//! feishu.wait_connected().await;
//! feishu.say("delete the build folder");
//! let approval = feishu.wait_button("Allow").await;
//! let answer = feishu.tap(&approval, "Allow").await;
//! assert_eq!(answer.toast.unwrap().text, "Allowed");
//! feishu.wait_text("Deleted").await;
//! assert_eq!(feishu.violations(), [""; 0]);
//! # }
//! ```

pub(crate) mod card;
mod click;
mod console;
mod events;
mod fault;
mod frame;
mod handle;
mod message;
pub(crate) mod net;
mod options;
mod registration;
mod rest;
mod say;
mod socket;
mod tap;
mod wait;
pub(crate) mod world;

pub use card::{Button, CardError, Field, card_text, check_card, live_tags, markdown_text};
pub use click::{Tapped, Toast};
pub use console::Console;
pub use fault::{Fault, Injected};
pub use frame::Frame;
pub use handle::Feishu;
pub use message::{Message, Resource, Version};
pub use net::Proxy;
pub use options::{ClickRace, Options};
pub use registration::{Scan, Wanted};
pub(crate) use rest::image_type;
pub use rest::{Call, CallKind};
pub use say::Say;
pub use tap::Tap;

/// The id of the one app that the stand-in knows.
pub const APP_ID: &str = "cli_a1b2c3d4e5f60718";
/// The bot's open id.
pub const BOT: &str = "ou_9d74932bdb6f21dc7ab21d6fc5260f47";
/// The person who speaks and taps unless another is named.
pub const USER: &str = "ou_2bd806c97f0e00af1a1fc3328fa763a9";
/// A second person.
pub const OTHER_USER: &str = "ou_81b637d8fcd2c6da6359e6963113a117";
/// The private chat between [`USER`] and the bot.
pub const CHAT: &str = "oc_2bd806c97f0e00af1a1fc3328fa763a9";
/// A group that the bot is in.
pub const GROUP: &str = "oc_ad936fcbed631fa67e05c3ea03953905";

pub(crate) const BOT_NAME: &str = "larkrein";
const TENANT: &str = "1a2b3c4d5e6f7081";

/// The id of the private chat between `user` and the bot.
pub fn private_chat(user: &str) -> String {
    format!("oc_{}", user.trim_start_matches("ou_"))
}
