//! Collects a message's pieces, joining neighbouring text.

use larkrein_core::ports::{Attachment, MediaKind, Piece};
use pulldown_cmark::{Event, Parser, Tag};
use serde_json::Value;

use super::mentions::{Mentioned, Mentions};
use super::text;
use crate::rest::media_names;

/// Where some Markdown comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// A person typed it, so it stays as it is.
    Post,
    /// A program escaped it, and its pictures cannot be downloaded.
    Card,
}

pub(super) struct Writer<'a> {
    mentions: Mentions<'a>,
    pieces: Vec<Piece>,
    text: String,
    /// Line breaks that count only if text comes both before and after them.
    pending_breaks: usize,
    after_bot_mention: bool,
    saw_bot_mention: bool,
}

impl<'a> Writer<'a> {
    pub(super) fn new(mentions: Mentions<'a>) -> Self {
        Self {
            mentions,
            pieces: Vec::new(),
            text: String::new(),
            pending_breaks: 0,
            after_bot_mention: false,
            saw_bot_mention: false,
        }
    }

    pub(super) fn text(&mut self, mut text: &str) {
        // Feishu's editor puts a space after a mention.
        if !text.is_empty() && std::mem::take(&mut self.after_bot_mention) {
            text = text.strip_prefix(' ').unwrap_or(text);
        }
        if text.is_empty() {
            return;
        }
        let breaks = std::mem::take(&mut self.pending_breaks);
        if !self.text.is_empty() {
            self.text.extend(std::iter::repeat_n('\n', breaks));
        }
        self.text.push_str(text);
    }

    /// Ends a line, even an empty one.
    pub(super) fn end_line(&mut self) {
        self.after_bot_mention = false;
        self.pending_breaks += 1;
    }

    /// Makes the next text start a line.
    pub(super) fn start_line(&mut self) {
        if self.pending_breaks == 0 && !self.text.ends_with('\n') {
            self.end_line();
        }
    }

    /// Text in which placeholders such as `@_user_1` stand for mentions.
    pub(super) fn text_with_mentions(&mut self, mut text: &str) {
        while let Some(at) = text.find("@_") {
            let (before, candidate) = text.split_at(at);
            self.text(before);
            text = if let Some((who, rest)) = self.mentions.strip(candidate) {
                self.write_mention(who);
                rest
            } else {
                let (literal, rest) = candidate.split_at("@_".len());
                self.text(literal);
                rest
            };
        }
        self.text(text);
    }

    /// A mention by key or id. `name` serves when the message does not list it.
    pub(super) fn mention(&mut self, key_or_id: &str, name: &str) {
        let name = if name.is_empty() { key_or_id } else { name };
        self.write_mention(self.mentions.get(key_or_id).unwrap_or(Mentioned::Named(name)));
    }

    fn write_mention(&mut self, who: Mentioned<'_>) {
        match who {
            Mentioned::Bot => (self.after_bot_mention, self.saw_bot_mention) = (true, true),
            Mentioned::Named(name) => {
                self.text("@");
                self.text(name);
            }
        }
    }

    /// Copies Markdown, apart from its pictures, its mentions and a card's escapes. It is parsed so
    /// that look-alikes inside code are left alone.
    pub(super) fn markdown(&mut self, markdown: &str, source: Source) {
        let slice = |from: usize, to: usize| markdown.get(from..to).unwrap_or_default();
        let in_card = source == Source::Card;
        let mut copied = 0;
        let mut open_mention = None;
        for (event, range) in Parser::new(markdown).into_offset_iter() {
            if range.start < copied {
                continue;
            }
            let before = slice(copied, range.start);
            match event {
                Event::Start(Tag::Image { dest_url, .. }) if dest_url.starts_with("img_") => {
                    self.text_with_mentions(before);
                    self.picture(&dest_url, source);
                }
                Event::InlineHtml(tag) if tag.starts_with("<at ") => {
                    open_mention = Some(range);
                    continue;
                }
                Event::InlineHtml(tag) if &*tag == "</at>" => {
                    let Some(open) = open_mention.take().filter(|open| open.start >= copied) else {
                        continue;
                    };
                    let id = slice(open.start, open.end).split(['=', '>']).nth(1);
                    self.text_with_mentions(slice(copied, open.start));
                    let id = id.unwrap_or_default().trim_matches(['"', '\'', ' ']);
                    self.mention(id, slice(open.end, range.start));
                }
                Event::InlineHtml(tag) if in_card && matches!(&*tag, "<br>" | "<br/>") => {
                    self.text_with_mentions(before);
                    self.end_line();
                }
                // Outside code, an entity is an event of its own, already decoded.
                Event::Text(decoded)
                    if in_card
                        && slice(range.start, range.end).starts_with('&')
                        && slice(range.start, range.end) != &*decoded =>
                {
                    self.text_with_mentions(before);
                    self.text(&decoded);
                }
                _ => continue,
            }
            copied = range.end;
        }
        self.text_with_mentions(slice(copied, markdown.len()));
    }

    pub(super) fn picture(&mut self, key: &str, source: Source) {
        self.attachment(MediaKind::Image, if source == Source::Post { key } else { "" }, "");
    }

    /// A file or video, from the object that describes it.
    pub(super) fn file(&mut self, file: &Value) {
        self.attachment(MediaKind::File, text(&file["file_key"]), text(&file["file_name"]));
    }

    /// An attachment, which is unreadable if it has no key.
    pub(super) fn attachment(&mut self, kind: MediaKind, key: &str, name: &str) {
        self.piece(match key {
            "" => Piece::Unreadable(media_names(kind).0.into()),
            key => Piece::Attachment(Attachment { kind, key: key.into(), name: name.into() }),
        });
    }

    pub(super) fn piece(&mut self, piece: Piece) {
        let text = std::mem::take(&mut self.text);
        if !text.trim().is_empty() {
            self.pieces.push(Piece::Text(text.into()));
        }
        self.pieces.push(piece);
    }

    /// `None` if nothing at all could be read.
    pub(super) fn finish(mut self) -> Option<Vec<Piece>> {
        if !self.text.is_empty() {
            self.pieces.push(Piece::Text(self.text.into()));
        }
        (self.saw_bot_mention || !self.pieces.is_empty()).then_some(self.pieces)
    }
}
