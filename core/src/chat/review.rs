//! `/diff` and `/undo`, and the same from a task's buttons.

use std::path::{Path, PathBuf};

use super::inbox::Chats;
use super::order::{Asked, Job, Next, fault_words};
use super::row::Order;
use crate::Body;
use crate::delivery::Cx;
use crate::machine::{Env, FileOp, Returned, TaskId, Value};
use crate::markdown::fenced;
use crate::mask::is_credential_file;
use crate::ports::{Restored, Span};
use crate::render::{Block, Button, Card, Style, Tone, Verb};
use crate::task::{Binding, Review, change_lines, no_undo_words};

const DIFF_LIMIT_BYTES: usize = 20_000_000;
/// Past this, a diff is easier to read as a file than to scroll through on a phone.
const DIFF_IN_CHAT_BYTES: usize = 12_000;
const NAMES_SHOWN: usize = 20;
const FILE_HEADER: &str = "diff --git ";

/// The diff without the contents of files that `/get` would refuse.
fn without_credentials(env: &Env, diff: &str) -> String {
    let (mut kept, mut hiding) = (String::with_capacity(diff.len()), false);
    for line in diff.split_inclusive('\n') {
        if let Some(paths) = line.strip_prefix(FILE_HEADER) {
            hiding = paths.split(['"', ' ', '\n']).any(|path| is_credential_file(Path::new(path)));
            kept.push_str(line);
            kept.extend(hiding.then(|| format!("{}\n", env.words.diff_hidden())));
        } else if !hiding && !line.starts_with("index ") {
            kept.push_str(line);
        }
    }
    kept
}

fn names(env: &Env, heading: String, paths: &[Body]) -> Block {
    let lines = paths.iter().take(NAMES_SHOWN).map(|path| env.excerpt(path, 100));
    let rest = (paths.len() > NAMES_SHOWN).then(|| env.words.and_more(paths.len() - NAMES_SHOWN));
    let text = [heading].into_iter().chain(lines).chain(rest).collect::<Vec<_>>().join("\n");
    Block::Text(if paths.is_empty() { String::new() } else { text })
}

impl Chats {
    pub(super) fn last_change(&self, env: &Env, asked: &Asked) -> Result<TaskId, String> {
        self.tasks
            .session(self.bound(env, asked)?)
            .last_change
            .ok_or_else(|| env.words.nothing_changed())
    }

    fn span_of(&self, env: &Env, id: TaskId) -> Result<(PathBuf, Span), String> {
        let task =
            self.tasks.get(id).ok_or_else(|| env.words.no_undo(env.words.snapshot_expired()))?;
        if !self.tasks.is_allowed(env, task.session) {
            return Err(env.words.not_allowed_any_more());
        }
        match &task.review {
            Review::Taken(span) => {
                Ok((self.tasks.session(task.session).workspace.clone(), span.clone()))
            }
            Review::Missing(why) => Err(no_undo_words(env, *why)),
            Review::NotBegun | Review::Begun(_) => Err(env.words.nothing_changed()),
        }
    }

    /// The same, if the sender may put it back now.
    fn span_to_undo(
        &self,
        env: &Env,
        asked: &Asked,
        id: TaskId,
    ) -> Result<(PathBuf, Span), String> {
        let (workspace, span) = self.span_of(env, id)?;
        if self.tasks.get(id).is_some_and(|task| task.owner != asked.sender) {
            return Err(env.words.owner_only());
        }
        if self.tasks.working_in(&workspace).next().is_some() {
            return Err(env.words.undo_while_working());
        }
        Ok((workspace, span))
    }

    pub(super) fn diff(&mut self, cx: &mut Cx, asked: &Asked, id: TaskId) -> Next {
        let (workspace, span) = self.span_of(&cx.env, id)?;
        cx.env.call_files(asked.waiter(), &workspace, FileOp::Diff(span, DIFF_LIMIT_BYTES));
        Ok(Some(Job::Diffing(id)))
    }

    pub(super) fn diffed(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        id: TaskId,
        returned: Returned,
    ) -> Next {
        let diff = match returned {
            Ok(Value::Text(diff)) if diff.is_empty() => return Err(cx.env.words.nothing_changed()),
            Ok(Value::Text(diff)) => without_credentials(&cx.env, &diff),
            failed => return Err(fault_words(&cx.env, failed)),
        };
        if diff.len() > DIFF_IN_CHAT_BYTES {
            cx.outbox.send_diff(&mut cx.env, &asked.to, &diff);
        } else {
            let (workspace, _) = self.span_of(&cx.env, id)?;
            cx.outbox.send_markdown(
                &mut cx.env,
                &asked.to,
                &fenced("diff", &diff),
                "changes.md",
                &workspace,
            );
        }
        Ok(None)
    }

    pub(super) fn ask_undo(&mut self, cx: &mut Cx, asked: &Asked, id: TaskId) -> Next {
        let (workspace, span) = self.span_to_undo(&cx.env, asked, id)?;
        cx.env.call_files(asked.waiter(), &workspace, FileOp::Changes(span));
        Ok(Some(Job::ListingChanges(id)))
    }

    pub(super) fn confirm_undo(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        id: TaskId,
        returned: Returned,
    ) -> Next {
        let words = cx.env.words;
        let lines = match returned {
            Ok(Value::Changes(changes)) if changes.is_empty() => {
                return Err(words.nothing_changed());
            }
            Ok(Value::Changes(changes)) => change_lines(&cx.env, &changes),
            failed => return Err(fault_words(&cx.env, failed)),
        };
        let task = self.tasks.get(id).ok_or_else(|| words.nothing_changed())?;
        let title = if task.is_undo() { words.redo_title() } else { words.undo_title() };
        let label = self
            .tasks
            .find_session(task.session)
            .map(|session| session.label())
            .unwrap_or_default();
        let card = Card::new(Tone::Orange, &title).subtitle(label).with(Block::Text(lines));
        self.confirm(cx, asked, card.with(Block::Note(words.undo_hint())), title, Order::Undo(id));
        Ok(None)
    }

    pub(super) fn undo(&mut self, cx: &mut Cx, asked: &Asked, id: TaskId) -> Next {
        let (workspace, span) = self.span_to_undo(&cx.env, asked, id)?;
        self.point_of_no_return(asked);
        cx.env.call_files(asked.waiter(), &workspace, FileOp::Restore(span));
        Ok(Some(Job::Restoring(id)))
    }

    pub(super) fn restored(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        id: TaskId,
        returned: Returned,
    ) -> Next {
        let Ok(Value::Restored(Restored { restored, skipped, span })) = returned else {
            return Err(fault_words(&cx.env, returned));
        };
        let words = cx.env.words;
        cx.env.audit_by("undo", "done", &id, &asked.sender);
        let mut card = match (restored.is_empty(), skipped.is_empty()) {
            (true, _) => Card::new(Tone::Grey, words.nothing_restored()),
            (false, true) => Card::new(Tone::Green, words.undone()),
            (false, false) => Card::new(Tone::Orange, words.partly_undone()),
        };
        card.push(names(&cx.env, words.restored_heading(), &restored));
        card.push(names(&cx.env, words.skipped_heading(), &skipped));
        let session = self
            .tasks
            .get(id)
            .map(|task| task.session)
            .filter(|session| self.tasks.is_allowed(&cx.env, *session));
        if let Some(session) = session.filter(|_| !restored.is_empty()) {
            let by = Binding { to: asked.to.clone(), owner: asked.sender.clone() };
            let undo = self.tasks.record_undo(cx, session, by, span);
            card.push(Block::Buttons(vec![Button::new(
                words.undo_this(),
                Style::Default,
                Verb::Undo.on(undo.0),
            )]));
        }
        cx.post(&asked.to, card);
        Ok(None)
    }
}
