//! Turns a task's messages into a prompt: fetches what they quote or forward, downloads their
//! pictures and files, and takes the snapshot that an undo goes back to. Typed text stays as it
//! is. None of this is stored, since it can all be done again.

use std::collections::{BTreeMap, VecDeque};

use super::follow::PATIENCE;
use super::row::{NoUndo, Obstacle, Review, Said, Stage};
use super::tasks::Tasks;
use crate::delivery::Cx;
use crate::machine::{ChatOp, Env, Fault, FileOp, Returned, TaskId, Timer, Value, Waiter};
use crate::ports::{Attachment, ChatError, MediaKind, Piece, PromptPart, Quoted, SnapshotError};
use crate::render::picture_type;
use crate::{Blob, Body, MessageId};

const DOWNLOAD_LIMIT_BYTES: usize = 30_000_000;
/// Pictures past this total go to the agent as files.
const PICTURES_LIMIT_BYTES: usize = 15_000_000;
const ATTACHMENTS_A_TASK: usize = 30;
const FILE_NAME_LIMIT_BYTES: usize = 160;

enum Job {
    Add(PromptPart),
    Fetch { message: MessageId, forwarded: bool },
    Download(MessageId, Attachment),
    Save(Body, Blob),
    Snapshot,
}

#[derive(Default)]
pub(super) struct Preparation {
    /// The first is in flight, or waits to be tried again.
    jobs: VecDeque<Job>,
    parts: Vec<PromptPart>,
    /// What to tell the sender.
    problems: Vec<String>,
    attachments: usize,
    picture_bytes: usize,
    failures: u32,
}

fn text(text: impl Into<Body>) -> Job {
    Job::Add(PromptPart::Text(text.into()))
}

/// One path component that names no special file, keeping the extension when it has to be cut.
fn safe_name(untrusted: &str) -> String {
    let odd = |c: char| {
        c.is_control()
            || r#"/\:*?"<>|`$"#.contains(c)
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let cleaned = untrusted.replace(odd, "_");
    let name = cleaned.trim_start_matches(['.', '-', ' ']).trim_end_matches(['.', ' ']);
    let tail =
        name.split_at(name.ceil_char_boundary(name.len().saturating_sub(FILE_NAME_LIMIT_BYTES))).1;
    if tail.is_empty() { "file".to_owned() } else { tail.trim_start_matches('.').to_owned() }
}

impl Preparation {
    /// The jobs for one message. `mark` starts each line of text that the sender did not write.
    fn jobs_for(
        &mut self,
        env: &Env,
        message: &MessageId,
        pieces: &[Piece],
        mark: Option<&str>,
    ) -> Vec<Job> {
        let marked = |body: &Body| match mark {
            None => text(body.clone()),
            Some(mark) => {
                text(body.lines().map(|line| format!("{mark}{line}\n")).collect::<String>())
            }
        };
        let mut jobs = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Text(body) | Piece::Voice(Some(body)) => jobs.push(marked(body)),
                Piece::Attachment(_) if self.attachments == ATTACHMENTS_A_TASK => {
                    self.problems.push(env.words.too_many_attachments(ATTACHMENTS_A_TASK));
                }
                Piece::Attachment(attachment) => {
                    self.attachments += 1;
                    jobs.push(Job::Download(message.clone(), attachment.clone()));
                }
                Piece::Forwarded if mark.is_none() => {
                    jobs.push(Job::Fetch { message: message.clone(), forwarded: true })
                }
                Piece::Forwarded => self.problems.push(env.words.unreadable("merge_forward")),
                Piece::Voice(None) => self.problems.push(env.words.no_transcript()),
                Piece::Unreadable(kind) => {
                    self.problems.push(env.words.unreadable(env.excerpt(kind, 40)))
                }
            }
        }
        jobs
    }

    fn fetched(&mut self, env: &Env, message: &MessageId, forwarded: bool, messages: &[Quoted]) {
        let mut jobs = vec![text(if forwarded {
            env.words.forwarded_heading()
        } else {
            env.words.quoted_heading()
        })];
        let mut speakers = BTreeMap::new();
        for quoted in messages {
            if messages.len() > 1 {
                let next = speakers.len() + 1;
                let speaker =
                    quoted.sender.as_ref().map(|sender| *speakers.entry(sender).or_insert(next));
                jobs.push(text(format!(
                    "> {}\n",
                    speaker.map_or_else(|| env.words.speaker_bot(), |n| env.words.speaker(n))
                )));
            }
            jobs.extend(self.jobs_for(env, message, &quoted.pieces, Some("> ")));
        }
        jobs.push(text("\n"));
        jobs.into_iter().rev().for_each(|job| self.jobs.push_front(job));
    }

    fn downloaded(&mut self, attachment: &Attachment, bytes: Blob) {
        let media_type = picture_type(&bytes)
            .filter(|_| self.picture_bytes + bytes.len() <= PICTURES_LIMIT_BYTES);
        self.jobs.push_front(match media_type {
            Some(media_type) if attachment.kind == MediaKind::Image => {
                self.picture_bytes += bytes.len();
                Job::Add(PromptPart::Image { media_type, bytes })
            }
            _ if attachment.kind == MediaKind::Image => save_picture(bytes),
            _ => Job::Save(safe_name(&attachment.name).into(), bytes),
        });
    }

    fn add(&mut self, part: PromptPart) {
        match (self.parts.last_mut(), part) {
            (_, PromptPart::Text(more)) if more.is_empty() => {}
            (Some(PromptPart::Text(earlier)), PromptPart::Text(more)) => {
                let mut joined = String::from(std::mem::take(earlier));
                if !joined.ends_with('\n') {
                    joined.push('\n');
                }
                joined.push_str(&more);
                *earlier = joined.into();
            }
            (_, part) => self.parts.push(part),
        }
    }
}

fn save_picture(bytes: Blob) -> Job {
    let extension = picture_type(&bytes)
        .and_then(|media_type| media_type.strip_prefix("image/"))
        .unwrap_or("img");
    Job::Save(format!("picture.{extension}").into(), bytes)
}

impl Tasks {
    pub(super) fn prepare(&mut self, cx: &mut Cx, id: TaskId) {
        let mut preparation = Preparation::default();
        for Said { id: message, quotes, pieces } in self.rows.body(&id).into_iter().flatten() {
            preparation
                .jobs
                .extend(quotes.clone().map(|message| Job::Fetch { message, forwarded: false }));
            let jobs = preparation.jobs_for(&cx.env, message, pieces, None);
            preparation.jobs.extend(jobs);
        }
        preparation.jobs.push_back(Job::Snapshot);
        self.preparing.insert(id, preparation);
        self.continue_preparing(cx, id);
    }

    /// For a model that takes no pictures. Returns whether there were any.
    pub(super) fn save_pictures_instead(&mut self, cx: &mut Cx, id: TaskId) -> bool {
        let Some(preparation) = self.preparing.get_mut(&id).filter(|one| one.picture_bytes > 0)
        else {
            return false;
        };
        let as_job = |part| match part {
            PromptPart::Image { bytes, .. } => save_picture(bytes),
            text @ PromptPart::Text(_) => Job::Add(text),
        };
        preparation.jobs = std::mem::take(&mut preparation.parts).into_iter().map(as_job).collect();
        preparation.picture_bytes = 0;
        preparation.problems.push(cx.env.words.pictures_saved());
        self.edit(id).stage = Stage::Waiting;
        self.continue_preparing(cx, id);
        true
    }

    pub(crate) fn continue_preparing(&mut self, cx: &mut Cx, id: TaskId) {
        let (Some(task), Some(preparation)) = (self.rows.get(&id), self.preparing.get_mut(&id))
        else {
            return;
        };
        let Some(session) = self.sessions.get(&task.session) else { return };
        let (env, waiter) = (&mut cx.env, Waiter::Prepare(id));
        while let Some(job) = preparation.jobs.front() {
            match job {
                Job::Fetch { message, .. } => {
                    return env.call_chat(waiter, ChatOp::Fetch(message.clone()));
                }
                Job::Download(message, file) => {
                    return env.call_chat(
                        waiter,
                        ChatOp::Download(message.clone(), file.clone(), DOWNLOAD_LIMIT_BYTES),
                    );
                }
                Job::Save(name, bytes) => {
                    // A folder of its own lets each file keep its name.
                    let folder = env.next_id::<u64>().to_string();
                    let save = FileOp::Save { folder, name: name.clone(), bytes: bytes.clone() };
                    return env.call_files(waiter, &session.workspace, save);
                }
                Job::Snapshot
                    if task.review == Review::NotBegun
                        && !task.steer
                        && !preparation.parts.is_empty() =>
                {
                    return env.call_files(waiter, &session.workspace, FileOp::Snapshot);
                }
                Job::Snapshot | Job::Add(_) => {
                    if let Some(Job::Add(part)) = preparation.jobs.pop_front() {
                        preparation.add(part);
                    }
                }
            }
        }
        preparation.problems.dedup();
        cx.say(&task.to, std::mem::take(&mut preparation.problems).join("\n"));
        let parts = preparation.parts.clone();
        if parts.is_empty() {
            return self.close(
                cx,
                id,
                Stage::Over(super::row::End::NotRun(Obstacle::NothingReadable)),
            );
        }
        self.send(cx, id, parts);
    }

    pub(crate) fn prepared(&mut self, cx: &mut Cx, id: TaskId, returned: Returned) {
        let Some(preparation) = self.preparing.get_mut(&id) else { return };
        if matches!(&returned, Err(Fault::Chat(error)) if error.is_passing()) {
            preparation.failures += 1;
            if preparation.failures > PATIENCE {
                return self.refuse(cx, id, Obstacle::Download);
            }
            return cx.env.after(cx.env.backoff(preparation.failures), Timer::Prepare(id));
        }
        let (env, words) = (&cx.env, cx.env.words);
        let name = |file: &Attachment| {
            if file.name.is_empty() { words.a_picture() } else { env.excerpt(&file.name, 80) }
        };
        match (preparation.jobs.pop_front(), returned) {
            (Some(Job::Fetch { message, forwarded }), Ok(Value::Quoted(messages)))
                if !messages.is_empty() =>
            {
                preparation.fetched(env, &message, forwarded, &messages);
            }
            (Some(Job::Fetch { .. }), _) => preparation.problems.push(words.quote_unreadable()),
            (Some(Job::Download(_, file)), Ok(Value::Bytes(bytes))) => {
                preparation.downloaded(&file, bytes)
            }
            (Some(Job::Download(_, file)), Err(Fault::Chat(ChatError::TooLarge))) => {
                preparation.problems.push(
                    words.attachment_too_large(name(&file), DOWNLOAD_LIMIT_BYTES / 1_000_000),
                );
            }
            (Some(Job::Download(_, file)), _) => {
                preparation.problems.push(words.attachment_unreadable(name(&file)))
            }
            (Some(Job::Save(..)), Ok(Value::Saved(path))) => {
                preparation.add(PromptPart::Text(words.attached_file(path.display()).into()));
            }
            (Some(Job::Save(name, _)), _) => {
                preparation.problems.push(words.attachment_not_saved(&*name))
            }
            (Some(Job::Snapshot), returned) if self.task(id).review == Review::NotBegun => {
                self.edit(id).review = match returned {
                    Ok(Value::Snapshot(before)) => Review::Begun(before),
                    Err(Fault::Snapshot(error)) => Review::Missing(NoUndo::Snapshot(error)),
                    _ => Review::Missing(NoUndo::Snapshot(SnapshotError::Failed)),
                };
            }
            (Some(Job::Snapshot | Job::Add(_)) | None, _) => {}
        }
        self.continue_preparing(cx, id);
    }
}

#[cfg(test)]
mod tests {
    use super::safe_name;

    #[test]
    fn a_senders_file_name_becomes_one_harmless_component() {
        let long = format!("{}.pdf", "长".repeat(200));
        for (untrusted, safe) in [
            ("报告（终稿）v2.md", "报告（终稿）v2.md"),
            ("../../etc/passwd", "_.._etc_passwd"),
            ("..", "file"),
            (".gitignore", "gitignore"),
            ("-rf $(x)\n.sh", "rf _(x)_.sh"),
            (&long, &format!("{}.pdf", "长".repeat(52))),
        ] {
            assert_eq!(safe_name(untrusted), safe);
        }
    }
}
