//! What an app must be granted and subscribed to.

use larkrein_core::doctor::Needs;
pub use larkrein_core::doctor::Scope;

const fn scope(name: &'static str, purpose: &'static str, required: bool) -> Scope {
    Scope { name, purpose, required }
}

/// The scopes that a new app asks for. `im:message.group_msg`, which reads all that a group says,
/// is left to those who want it.
pub const SCOPES: &[Scope] = &[
    scope("im:message.p2p_msg:readonly", "receiving private messages", true),
    scope("im:message:send_as_bot", "messages and cards", true),
    scope("im:message:readonly", "attachments, quotes, recalls and missed messages", true),
    scope("im:resource", "sending files, pictures and long answers", true),
    scope("im:message.group_at_msg:readonly", "mentions in groups", false),
    scope("im:message.urgent", "the buzz for a waiting approval", false),
    scope("cardkit:card:write", "cards.streaming", false),
    scope("application:bot.basic_info:read", "recognising mentions of the bot", false),
    scope("application:application:self_manage", "checking the app's own settings", false),
];

/// The events that must come over the long connection.
pub const EVENTS: &[&str] = &["im.message.receive_v1", "im.message.recalled_v1"];

/// The callbacks that must come over the long connection.
pub const CALLBACKS: &[&str] = &["card.action.trigger"];

/// All three together.
pub const NEEDS: Needs = Needs { scopes: SCOPES, events: EVENTS, callbacks: CALLBACKS };
