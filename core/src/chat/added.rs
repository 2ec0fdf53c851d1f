//! The commands that an embedding program added.

use super::inbox::Chats;
use super::order::{Asked, Job, Next};
use crate::delivery::Cx;
use crate::machine::{Env, Op, Returned, Value};
use crate::ports::Invocation;
use crate::render::Block;

/// Their part of the help card.
pub(super) fn help(env: &Env) -> Option<Block> {
    let line = |(name, help)| env.words.help_line(name, help);
    let lines: Vec<_> = env.settings.commands.iter().map(line).collect();
    (!lines.is_empty()).then(|| Block::Text(lines.join("\n")))
}

pub(super) fn ran(cx: &mut Cx, asked: &Asked, returned: Returned) -> Next {
    match returned {
        Ok(Value::Text(_)) => super::passthrough::ran(cx, asked, returned),
        _ => Err(cx.env.words.command_broke_off()),
    }
}

impl Chats {
    pub(super) fn run_added(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        name: String,
        line: &str,
    ) -> Next {
        let invocation = Invocation {
            argument: line.split_once(' ').unwrap_or_default().1.into(),
            sender: asked.sender.clone(),
            place: asked.to.place.clone(),
            message: asked.id.clone(),
        };
        cx.env.call(asked.waiter(), Op::Command(name, invocation));
        self.point_of_no_return(asked);
        cx.env.audit_by("added_command", "sent", &asked.id, &asked.sender);
        Ok(Some(Job::RunningAdded))
    }
}
