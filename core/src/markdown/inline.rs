//! Styled text, and how any stretch of it is written as one line of Feishu's Markdown.

use std::rc::Rc;

use super::size::{encoded_len, good_cut};
use super::{Part, escape};

/// Longer runs of spaces are shortened to this many.
const MOST_SPACES: usize = 32;

/// A link or an uploaded picture.
pub(super) struct Link {
    pub(super) is_picture: bool,
    /// Ready to stand between the parentheses.
    pub(super) destination: String,
    /// What follows the label in plain text.
    pub(super) plain_suffix: String,
}

/// Neighbours with the same destination are still two links.
impl PartialEq for Link {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Emphasis {
    pub(super) bold: bool,
    pub(super) italic: bool,
    pub(super) strike: bool,
}

impl Emphasis {
    fn delimiters(self) -> impl DoubleEndedIterator<Item = &'static str> {
        [(self.strike, "~~"), (self.bold, "**"), (self.italic, "*")]
            .into_iter()
            .filter_map(|(on, delimiter)| on.then_some(delimiter))
    }
}

/// The layers of style, outermost first.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Style {
    pub(super) emphasis: Emphasis,
    pub(super) link: Option<Rc<Link>>,
    pub(super) code: bool,
}

impl Style {
    fn closing_size(&self) -> usize {
        let link = self.link.as_ref().map_or(0, |link| {
            (link.destination.len() + "]()".len()).max(encoded_len(&link.plain_suffix))
        });
        self.emphasis.delimiters().map(str::len).sum::<usize>() + link + usize::from(self.code)
    }
}

/// What is left of a part.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub(super) bytes: usize,
    pub(super) pictures: usize,
}

/// The text of a paragraph, heading or cell. A `\n` is a line break.
#[derive(Default)]
pub(super) struct Inline {
    text: String,
    /// Each style with the offset at which it ends.
    runs: Vec<(usize, Style)>,
}

/// A stretch of an [`Inline`], written out.
pub(super) struct Line {
    pub(super) part: Part,
    pub(super) pictures: usize,
    /// The offset at which the next stretch starts.
    pub(super) end: usize,
}

impl Inline {
    pub(super) fn literal(text: &str) -> Self {
        let mut inline = Self::default();
        inline.push(text, &Style::default());
        inline
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn push(&mut self, text: &str, style: &Style) {
        self.text.push_str(text);
        match self.runs.last_mut() {
            _ if text.is_empty() => {}
            Some((end, last)) if last == style => *end = self.text.len(),
            _ => self.runs.push((self.text.len(), style.clone())),
        }
    }

    pub(super) fn append(&mut self, other: &Self) {
        other.runs_between(0, other.text.len()).for_each(|(_, text, style)| self.push(text, style));
    }

    /// Writes as much from `start` on as fits in `room`, ending at a good place.
    pub(super) fn take(&self, start: usize, room: Room) -> Line {
        let longest = self.write(start, self.text.len(), room);
        if longest.end == self.text.len() {
            return longest;
        }
        let cut = start + good_cut(self.text.split_at(start).1, longest.end - start);
        self.write(start, cut, room)
    }

    fn runs_between(
        &self,
        start: usize,
        end: usize,
    ) -> impl Iterator<Item = (usize, &str, &Style)> {
        let first = self.runs.partition_point(|(run_end, _)| *run_end <= start);
        self.runs[first..].iter().scan(start, move |next, (run_end, style)| {
            let at = std::mem::replace(next, *run_end);
            Some((at, self.text.get(at..end.min(*run_end))?, style))
        })
    }

    fn write(&self, start: usize, end: usize, room: Room) -> Line {
        let mut pen = Pen::default();
        for (run_start, text, style) in self.runs_between(start, end) {
            let closing_size = style.closing_size();
            for (at, c) in text.char_indices() {
                if c.is_whitespace() && !style.code {
                    pen.gap.push(c);
                    continue;
                }
                if !pen.put(c, text.split_at(at + c.len_utf8()).1, style, closing_size, room) {
                    return pen.finish(run_start + at);
                }
            }
        }
        pen.finish(end)
    }
}

/// Writes characters one at a time, always keeping room to close what is open.
#[derive(Default)]
struct Pen {
    part: Part,
    markdown_size: usize,
    plain_size: usize,
    pictures: usize,
    open: Style,
    /// White space waits for the next character, since a delimiter must not face it.
    gap: String,
}

impl Pen {
    /// Writes `c`, or nothing if it does not fit.
    fn put(
        &mut self,
        c: char,
        after: &str,
        style: &Style,
        closing_size: usize,
        room: Room,
    ) -> bool {
        let lengths = (self.part.markdown.len(), self.part.plain.len());
        let restyled = self.open != *style;
        let mut pictures = self.pictures;
        if restyled || !self.gap.is_empty() {
            pictures += usize::from(self.switch(style, c));
        }
        let as_entity = !style.code && escape::is_markup(&self.part.markdown, c, after);
        escape::push(&mut self.part.markdown, c, as_entity);
        self.part.plain.push(c);

        self.markdown_size += encoded_len(self.part.markdown.split_at(lengths.0).1);
        self.plain_size += encoded_len(self.part.plain.split_at(lengths.1).1);
        let size = self.markdown_size.max(self.plain_size) + closing_size;
        if size > room.bytes || pictures > room.pictures {
            self.part.markdown.truncate(lengths.0);
            self.part.plain.truncate(lengths.1);
            return false;
        }
        if restyled {
            self.open = style.clone();
        }
        self.pictures = pictures;
        self.gap.clear();
        true
    }

    /// Closes what `style` lacks, writes the gap, and opens what it adds. True if that is a picture.
    fn switch(&mut self, style: &Style, next: char) -> bool {
        let new_emphasis = self.open.emphasis != style.emphasis;
        let new_link = new_emphasis || self.open.link != style.link;
        self.close(new_link, new_emphasis);

        // Stars work only with space or punctuation outside them.
        let was_emphasised = self.open.emphasis != Emphasis::default();
        let is_emphasised = style.emphasis != Emphasis::default();
        let outside =
            if was_emphasised { Some(next) } else { self.part.markdown.chars().next_back() };
        let is_clear = |c: char| c.is_ascii_punctuation() || is_wide_punctuation(c);
        let crowded = (was_emphasised && is_emphasised) || !outside.is_none_or(is_clear);
        if new_emphasis && crowded && self.gap.is_empty() {
            self.part.markdown.push(' ');
        }
        self.write_gap();

        if new_emphasis {
            self.part.markdown.extend(style.emphasis.delimiters());
        }
        let link = style.link.as_ref().filter(|_| new_link);
        self.part.markdown.extend(link.map(|link| if link.is_picture { "![" } else { "[" }));
        self.part.markdown.extend(style.code.then_some('`'));
        link.is_some_and(|link| link.is_picture)
    }

    fn write_gap(&mut self) {
        if self.part.markdown.is_empty() {
            return;
        }
        // Feishu may ignore a single newline.
        let breaks = self.gap.matches(['\n', '\r']).count().min(2);
        for _ in 0..breaks {
            self.part.markdown.push_str("<br>");
            self.part.plain.push('\n');
        }
        for c in self.gap.chars().take(if breaks == 0 { MOST_SPACES } else { 0 }) {
            let space = if c == '\u{3000}' { c } else { ' ' };
            self.part.push_both(space.encode_utf8(&mut [0; 4]));
        }
    }

    fn close(&mut self, link: bool, emphasis: bool) {
        self.part.markdown.extend(self.open.code.then_some('`'));
        if let Some(link) = self.open.link.as_ref().filter(|_| link) {
            self.part.markdown.extend(["](", &link.destination, ")"]);
            self.part.plain.push_str(&link.plain_suffix);
        }
        if emphasis {
            self.part.markdown.extend(self.open.emphasis.delimiters().rev());
        }
    }

    fn finish(mut self, end: usize) -> Line {
        self.close(true, true);
        Line { part: self.part, pictures: self.pictures, end }
    }
}

pub(super) fn is_wide_punctuation(c: char) -> bool {
    "，。、；：！？（）《》〈〉【】「」『』“”‘’…—·".contains(c)
}
