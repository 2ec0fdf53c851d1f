//! Turns answers and files into messages that can be sent: reads, uploads and splits them.

use super::lane::Errand;
use super::outbox::Outbox;
use super::parts;
use super::row::{Letter, Parcel};
use crate::ChatId;
use crate::machine::{ChatOp, DeliveryId, Env, Fault, FileOp, Returned, Value, Waiter};
use crate::markdown;
use crate::mask::is_credential_file;
use crate::ports::{ChatError, FileError, MediaKind, WorkspaceFile};
use crate::render::{base_name, picture_type};

/// Feishu's limits, read as powers of ten to be safe.
const PICTURE_LIMIT_BYTES: usize = 10_000_000;
const FILE_LIMIT_BYTES: usize = 30_000_000;

pub(super) enum Unpacking {
    Reading,
    /// `masked`: the file differs from the one on disk.
    Uploading {
        kind: MediaKind,
        masked: bool,
    },
}

pub(super) fn begin(env: &mut Env, letter: &Letter, waiter: Waiter) -> Unpacking {
    let (workspace, typed, limit) = match letter {
        Letter::Draft(draft) => {
            let target =
                draft.wanted.first().expect("a draft with no pictures to fetch is split at once");
            (&draft.workspace, markdown::picture_path(target).into(), PICTURE_LIMIT_BYTES)
        }
        Letter::File { workspace, typed, .. } => (workspace, typed.clone(), FILE_LIMIT_BYTES),
        Letter::Document { name, text, .. } => {
            env.call_chat(
                waiter,
                ChatOp::Upload(MediaKind::File, name.clone(), text.as_bytes().to_vec().into()),
            );
            return Unpacking::Uploading { kind: MediaKind::File, masked: false };
        }
        Letter::Card(_) | Letter::Text(_) | Letter::Media(..) => {
            unreachable!("these are sent as they are")
        }
    };
    env.call_files(waiter, workspace, FileOp::Read(typed, limit));
    Unpacking::Reading
}

impl Outbox {
    pub(super) fn unpacked(
        &mut self,
        env: &mut Env,
        chat: &ChatId,
        id: DeliveryId,
        step: Unpacking,
        returned: Returned,
    ) {
        let mut refusal = None;
        if let Ok(Value::File(file)) = &returned {
            match self.upload(env, chat, id, file) {
                Ok(uploading) => return self.fly(chat, id, Errand::Unpack(uploading)),
                Err(why) => refusal = Some(why),
            }
        }
        if let Some(Parcel { letter: Some(Letter::Draft(draft)), .. }) = self.rows.edit_body(&id) {
            // A picture that cannot be shown stays as its label and path.
            let target = draft.wanted.remove(0);
            if let Ok(Value::Uploaded(key)) = returned {
                draft.uploaded.insert(target, key);
            }
            return self.unpack_if_ready(env, id);
        }
        // Pictures have limits that files do not, such as on their pixels.
        if let Unpacking::Uploading { kind: MediaKind::Image, .. } = step
            && let Err(Fault::Chat(ChatError::TooLarge | ChatError::Permanent(_))) = returned
            && let Some(Parcel { letter: Some(Letter::File { as_file, .. }), .. }) =
                self.rows.edit_body(&id)
        {
            *as_file = true;
            return;
        }
        // Blocked text must not arrive by another route.
        if let Some(Letter::Document { text, form, .. }) = self.letter(id)
            && matches!(&returned, Err(Fault::Chat(error)) if !matches!(error, ChatError::ContentBlocked(_)))
        {
            let letters = parts::instead_of_file(env, text, form);
            return self.replace_by_several(env, id, letters);
        }
        let words = env.words;
        let problem = match (step, returned) {
            (Unpacking::Uploading { kind, masked }, Ok(Value::Uploaded(key))) => {
                if masked {
                    let row = self.row(id);
                    let (to, group) = (row.to.clone(), row.group);
                    self.enqueue(
                        env,
                        &to,
                        Some(group),
                        Letter::Text(words.file_was_masked().into()),
                    );
                }
                return self.replace_letter(env, id, Letter::Media(kind, key));
            }
            (_, Err(Fault::File(FileError::TooLarge) | Fault::Chat(ChatError::TooLarge))) => {
                words.file_too_large(FILE_LIMIT_BYTES / 1_000_000)
            }
            (_, Err(Fault::File(FileError::Missing))) => words.file_missing(),
            (_, Err(Fault::File(FileError::Outside))) => words.file_outside(),
            (_, Err(Fault::File(FileError::NotAFile))) => words.file_not_regular(),
            (_, Err(Fault::Chat(ChatError::ContentBlocked(_)))) => words.content_blocked(),
            (_, Err(Fault::Chat(_))) => words.upload_refused(),
            _ => refusal.unwrap_or_else(|| words.file_unreadable()),
        };
        self.replace_letter(env, id, Letter::Text(problem.into()));
    }

    /// Starts the upload of `file`, or says why it may not or cannot be sent.
    fn upload(
        &self,
        env: &mut Env,
        chat: &ChatId,
        id: DeliveryId,
        file: &WorkspaceFile,
    ) -> Result<Unpacking, String> {
        let is_picture = picture_type(&file.bytes).is_some();
        let kind = match self.letter(id) {
            Some(Letter::File { workspace, typed, as_file }) => {
                let inside = file.path.strip_prefix(workspace).unwrap_or(&file.path);
                if file.bytes.is_empty() {
                    return Err(env.words.file_empty());
                }
                if is_credential_file(inside) || is_credential_file(typed.as_ref()) {
                    return Err(env.words.file_is_credential());
                }
                let shown = is_picture && !as_file && file.bytes.len() <= PICTURE_LIMIT_BYTES;
                if shown { MediaKind::Image } else { MediaKind::File }
            }
            _ if is_picture => MediaKind::Image,
            _ => return Err(env.words.file_unreadable()),
        };
        let bytes = if is_picture && file.bytes.contains(&0) {
            file.bytes.clone()
        } else {
            env.mask_file(&file.bytes).ok_or_else(|| env.words.file_holds_secret())?
        };
        let masked = bytes != file.bytes;
        env.audit("file", "uploaded", &file.path.display()).count = Some(bytes.len() as u64);
        env.call_chat(
            Waiter::Lane(chat.clone()),
            ChatOp::Upload(kind, (*base_name(&file.path)).into(), bytes),
        );
        Ok(Unpacking::Uploading { kind, masked })
    }

    /// Replaces a draft that waits for no picture by its parts.
    pub(super) fn unpack_if_ready(&mut self, env: &mut Env, id: DeliveryId) {
        let Some(Letter::Draft(draft)) = self.letter(id) else { return };
        if !draft.wanted.is_empty() {
            return;
        }
        let letters = parts::of_answer(env, draft);
        self.replace_by_several(env, id, letters);
    }

    fn replace_by_several(&mut self, env: &mut Env, id: DeliveryId, letters: Vec<Letter>) {
        let mut letters = letters.into_iter();
        let first = letters.next().unwrap_or_else(|| Letter::Text(env.words.empty_answer().into()));
        self.replace_letter(env, id, first);
        let row = self.row(id);
        let (to, group) = (row.to.unquoted(), row.group);
        for letter in letters {
            self.enqueue(env, &to, Some(group), letter);
        }
    }
}
