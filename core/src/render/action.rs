//! What a button carries: a few numbers and a signature, never a path or a session's id.

use serde::{Deserialize, Serialize};

use crate::InstallKey;
use crate::machine::DeliveryId;

macro_rules! verbs {
    ($($(#[$doc:meta])* $verb:ident = $code:literal,)*) => {
        /// What a button does. The codes are on cards that have been sent, so they never change.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub(crate) enum Verb {
            $($(#[$doc])* #[serde(rename = $code)] $verb,)*
        }

        impl Verb {
            fn code(self) -> &'static str {
                match self {
                    $(Self::$verb => $code,)*
                }
            }

            fn from_code(code: &str) -> Option<Self> {
                match code {
                    $($code => Some(Self::$verb),)*
                    _ => None,
                }
            }
        }
    };
}

verbs! {
    Allow = "allow",
    AllowForTask = "grant",
    Reject = "reject",
    Submit = "submit",
    Stop = "stop",
    Remove = "remove",
    Steer = "steer",
    Rerun = "rerun",
    Diff = "diff",
    Undo = "undo",
    RunHeld = "run",
    DiscardHeld = "discard",
    /// Runs one of the help card's commands.
    Shortcut = "do",
    /// Shows a page of a menu's top level.
    Top = "top",
    /// Shows a page of one group of a menu.
    Group = "group",
    /// Picks an item of a menu.
    Pick = "pick",
    Confirm = "confirm",
    Cancel = "cancel",
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Action {
    pub(crate) verb: Verb,
    /// A task, a request or a position in a menu.
    pub(crate) target: u64,
    /// A page, or a second position.
    pub(crate) index: usize,
}

impl Verb {
    pub(crate) fn on(self, target: u64) -> Action {
        Action { verb: self, target, index: 0 }
    }

    pub(crate) fn at(self, target: usize, index: usize) -> Action {
        Action { verb: self, target: target as u64, index }
    }
}

impl Action {
    /// Letters, digits and underscores only, since a form's button uses it as its name too.
    pub(crate) fn sign(self, key: &InstallKey, card: DeliveryId) -> String {
        let text = format!("{}_{card}_{}_{}", self.verb.code(), self.target, self.index);
        format!("{text}_{}", key.hex("action", &text, 12))
    }

    /// The card and action of a text that `sign` made with this key.
    pub(crate) fn verify(key: &InstallKey, signed: &str) -> Option<(DeliveryId, Self)> {
        let mut fields = signed.split('_');
        let verb = Verb::from_code(fields.next()?)?;
        let card = DeliveryId(fields.next()?.parse().ok()?);
        let action = Self {
            verb,
            target: fields.next()?.parse().ok()?,
            index: fields.next()?.parse().ok()?,
        };
        (action.sign(key, card) == signed).then_some((card, action))
    }
}
