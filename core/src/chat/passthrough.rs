//! Slash commands that are not ours: the agent's own, or a slip of the finger.

use super::inbox::Chats;
use super::order::{Asked, Job, Next, fault_words};
use super::row::Order;
use crate::Body;
use crate::command::suggest;
use crate::delivery::Cx;
use crate::machine::{AgentOp, Env, Returned, SessionNo, Value};
use crate::ports::{AgentCommand, Piece};
use crate::render::{Block, Card, Tone};
use crate::task::Said;

/// Longer than this, a line could not be shown whole for its confirmation.
const CONFIRMED_LIMIT_CHARS: usize = 500;

/// Whether the command may let the agent do more without asking. The present level is not known
/// here, so only the narrowest one passes unasked.
fn may_widen_permissions(name: &str, line: &str) -> bool {
    let argument = line.split_once(' ').map_or("", |(_, rest)| rest.trim());
    let about_permissions = ["permission", "approv", "sandbox", "allow", "trust", "add-dir"]
        .iter()
        .any(|part| name.contains(part));
    ["yolo", "bypass"].iter().any(|part| name.contains(part))
        || ((about_permissions || name == "mode") && !matches!(argument, "" | "read-only"))
}

fn unknown(env: &Env, name: &str, others: &[AgentCommand]) -> String {
    let shown = env.excerpt(name, 40);
    let others = others.iter().map(|command| &command.name).chain(env.settings.commands.keys());
    match suggest(name, others.map(String::as_str)) {
        Some(nearest) => env.words.did_you_mean(shown, nearest),
        None => env.words.unknown_command(shown),
    }
}

/// The agent could not be asked, so the command may well be one of its own.
fn unasked(env: &Env, name: &str, why: &str) -> String {
    match suggest(name, env.settings.commands.keys().map(String::as_str)) {
        Some(_) => format!("{}\n{why}", unknown(env, name, &[])),
        None => env.words.not_passed_on(env.excerpt(name, 40), why),
    }
}

pub(super) fn ran(cx: &mut Cx, asked: &Asked, returned: Returned) -> Next {
    match returned {
        Ok(Value::Text(text)) if text.trim().is_empty() => {
            Ok(asked.reply(cx, cx.env.words.command_done()))
        }
        Ok(Value::Text(text)) => Ok(asked.reply(cx, text.into())),
        failed => Err(fault_words(&cx.env, failed)),
    }
}

impl Chats {
    pub(super) fn find_command(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        name: String,
        line: Body,
    ) -> Next {
        let session = self.bound(&cx.env, asked).map_err(|_| unknown(&cx.env, &name, &[]))?;
        self.call_about(&mut cx.env, asked, session, AgentOp::Commands)
            .map_err(|why| unasked(&cx.env, &name, &why))?;
        Ok(Some(Job::FindingCommand { session, name, line }))
    }

    pub(super) fn command_found(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        session: SessionNo,
        typed: (&str, Body),
        returned: Returned,
    ) -> Next {
        let ((name, line), words) = (typed, cx.env.words);
        let commands = match returned {
            Ok(Value::Commands(commands)) => commands,
            failed => return Err(unasked(&cx.env, name, &fault_words(&cx.env, failed))),
        };
        let command = commands.iter().find(|command| command.name.eq_ignore_ascii_case(name));
        let as_prompt = command.ok_or_else(|| unknown(&cx.env, name, &commands))?.as_prompt;
        self.require_owner(&cx.env, asked)?;
        if !may_widen_permissions(name, &line) {
            return self.run_command(cx, asked, session, line, as_prompt);
        }
        if line.chars().count() > CONFIRMED_LIMIT_CHARS {
            return Err(words.command_too_long(CONFIRMED_LIMIT_CHARS));
        }
        let card =
            Card::new(Tone::Red, words.widen_title()).subtitle(self.tasks.session(session).label());
        let card = card.with(Block::Text(line.to_string())).with(Block::Note(words.widen_hint()));
        self.confirm(
            cx,
            asked,
            card,
            line.to_string(),
            Order::AgentCommand { session, line, as_prompt },
        );
        Ok(None)
    }

    pub(super) fn run_command(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        session: SessionNo,
        line: Body,
        as_prompt: bool,
    ) -> Next {
        self.require_owner(&cx.env, asked)?;
        if as_prompt && self.bound(&cx.env, asked)? == session {
            return self.prompt(
                cx,
                asked,
                Said { id: asked.id.clone(), quotes: None, pieces: vec![Piece::Text(line)] },
                false,
            );
        }
        self.call_about(&mut cx.env, asked, session, |session| AgentOp::Command(session, line))?;
        self.point_of_no_return(asked);
        cx.env.audit_by("agent_command", "sent", &session, &asked.sender);
        Ok(Some(Job::RunningCommand))
    }
}

#[cfg(test)]
mod tests {
    use super::may_widen_permissions;

    #[test]
    fn only_a_command_that_may_widen_permissions_needs_confirming() {
        for (name, line, expected) in [
            ("permission", "/permission danger-full-access", true),
            ("permission", "/permission workspace-write", true),
            ("permission", "/permission read-only", false),
            ("permission", "/permission", false),
            ("approval-mode", "/approval-mode auto", true),
            ("yolo", "/yolo", true),
            ("compact", "/compact keep the permission notes", false),
        ] {
            assert_eq!(may_widen_permissions(name, line), expected, "{line}");
        }
    }
}
