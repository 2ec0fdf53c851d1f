//! Letting go of what the allowlists no longer admit, at a start and whenever they change.

use super::inbox::Chats;
use super::row::{Inbound, Stage};
use crate::delivery::Cx;
use crate::machine::Env;
use crate::{Access, ChatId};

impl Chats {
    pub(crate) fn access_changed(&mut self, cx: &mut Cx, access: Access) {
        cx.env.settings.access = access;
        cx.env.audit("access", "changed", &"access");
        for id in self.rows.ids_where(|row| matches!(row, Inbound::Open(_))) {
            let Some(open) = self.open(&id) else { continue };
            match open.stage {
                _ if self.may_write(&cx.env, &open.sender, &open.to.place) => {}
                Stage::Held(_) => self.drop_held(cx, &id),
                // Its replies are on their way, and would be taken for the next order's.
                _ if self.has_begun(&open.to.place, &id) => {}
                Stage::Queued | Stage::Acting => self.finish(&id),
            }
        }
        self.tasks.enforce_access(cx, &self.barred_groups(&cx.env));
    }

    /// The groups that were heard once and are not allowed now.
    pub(super) fn barred_groups(&self, env: &Env) -> Vec<ChatId> {
        let groups = self.places.iter().filter(|(_, known)| known.in_group);
        let chats = groups.map(|(_, known)| &known.place.chat);
        chats.filter(|chat| !env.settings.access.groups.contains(chat)).cloned().collect()
    }
}
