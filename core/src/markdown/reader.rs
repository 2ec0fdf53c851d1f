//! Turns the parser's events into blocks of styled text.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::Range;
use std::rc::Rc;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Tag, TagEnd};

use super::code::is_language_name;
use super::escape::is_safe_code_span;
use super::inline::{Inline, Link, Style};
use super::nesting::Container;
use super::parts::Parts;
use super::size::encoded_len;
use super::source::{Source, restore, starts_with_line_break_tag};
use super::{Part, target};
use crate::MediaKey;

/// CommonMark allows nine digits.
const LARGEST_ITEM_NUMBER: u32 = 999_999_999;

pub(super) fn read(
    source: &Source,
    pictures: &BTreeMap<String, MediaKey>,
    budget_bytes: usize,
) -> Vec<Part> {
    let mut reader = Reader {
        source,
        pictures,
        longest_link_bytes: budget_bytes / 4,
        parts: Parts::new(budget_bytes),
        inline: Inline::default(),
        unstyled: String::new(),
        style: Style::default(),
        spans: Vec::new(),
        lists: Vec::new(),
        code: None,
        rows: Vec::new(),
        cell_end: 0,
    };
    source.events().for_each(|(event, range)| reader.event(event, range));
    reader.parts.finish()
}

/// Emphasis, a link or a picture that has started.
struct Span {
    outer: Style,
    /// Where its content starts in the text.
    start: usize,
    ending: Ending,
}

enum Ending {
    Nothing,
    /// The end of something that only looked like markup.
    Literal(String),
    /// `shown` if the label is itself the link.
    Target {
        target: String,
        title: String,
        shown: bool,
    },
}

struct Reader<'a> {
    source: &'a Source,
    pictures: &'a BTreeMap<String, MediaKey>,
    longest_link_bytes: usize,
    parts: Parts,
    inline: Inline,
    /// Text events, gathered so that an address that spans several is found whole.
    unstyled: String,
    style: Style,
    spans: Vec<Span>,
    /// For each open list, the numbers that its last item had in the source and was given.
    lists: Vec<Option<(u32, u32)>>,
    /// The info string, inside a code block.
    code: Option<String>,
    /// Empty outside a table.
    rows: Vec<Vec<Inline>>,
    cell_end: usize,
}

impl Reader<'_> {
    fn event(&mut self, event: Event<'_>, range: Range<usize>) {
        match event {
            Event::InlineHtml(tag) if !self.rows.is_empty() && starts_with_line_break_tag(&tag) => {
                self.unstyled.push('\n');
            }
            Event::Text(text)
            | Event::Html(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => self.unstyled.push_str(&restore(&text)),
            Event::SoftBreak | Event::HardBreak => self.unstyled.push('\n'),
            Event::TaskListMarker(done) => {
                self.unstyled.push_str(if done { "☑ " } else { "☐ " })
            }
            Event::Code(code) => self.code_span(&restore(&code)),
            Event::Rule => {
                self.end_text("");
                self.parts.rule();
            }
            Event::Start(tag) => self.start(tag, range),
            Event::End(tag) => self.end(tag, range),
        }
    }

    fn start(&mut self, tag: Tag<'_>, range: Range<usize>) {
        let (before, written) = self.source.around(range);
        match tag {
            Tag::Emphasis | Tag::Strong | Tag::Strikethrough => {
                self.emphasis(&tag, before, written)
            }
            Tag::Link { link_type, dest_url, title, .. } => {
                let (target, title) = (restore(&dest_url), restore(&title));
                let is_web = target::split_web_scheme(&target).is_some();
                let is_call =
                    before.ends_with(|c: char| c.is_ascii_alphanumeric() || "])".contains(c));
                if link_type != LinkType::Inline {
                    // The text of an autolink is its address, which is found like a bare one.
                    let (open, close) = if is_web { ("", "") } else { ("<", ">") };
                    self.literal_span(open, close.into());
                } else if is_call && !is_web {
                    // `handlers[i](event)`
                    let arguments = written.rsplit_once("](").map_or(")", |(_, rest)| rest);
                    self.literal_span("[", format!("]({}", restore(arguments)));
                } else {
                    self.link(&target, &title, None);
                }
            }
            Tag::Image { dest_url, title, .. } => {
                let target = restore(&dest_url);
                let key = self.pictures.get(&*target).filter(|_| self.rows.is_empty());
                // Nobody can read a picture's bytes.
                let shown = if target::is_inline_data(&target) { "data:…" } else { &target };
                self.link(shown, &restore(&title), key);
            }
            Tag::Paragraph | Tag::TableCell => {}
            Tag::TableHead | Tag::TableRow => self.rows.push(Vec::new()),
            block => {
                self.end_text("");
                self.start_block(block, written);
            }
        }
    }

    fn start_block(&mut self, tag: Tag<'_>, written: &str) {
        match tag {
            Tag::CodeBlock(CodeBlockKind::Indented) => self.code = Some(String::new()),
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                let info = restore(&info);
                if !is_language_name(&info) {
                    // It may name the file, or be text that ran on after the fence.
                    self.parts.text("", &Inline::literal(&info));
                }
                self.code = Some(info.into());
            }
            Tag::BlockQuote(_) => _ = self.parts.enter(Container::Quote),
            Tag::List(_) => self.lists.push(None),
            Tag::Item => {
                let item = self.item(written);
                if !self.parts.enter(item) {
                    self.unstyled += &(item.as_text() + " ");
                }
            }
            _ => {}
        }
    }

    /// Items keep the numbers that they were given, except that `1. 1. 1.` counts up.
    fn item(&mut self, written: &str) -> Container {
        let marker = written.trim_start_matches([' ', '\t', '\n', '>']);
        let digits = marker.split(|c: char| !c.is_ascii_digit()).next().unwrap_or("");
        let (Ok(given), Some(last)) = (digits.parse(), self.lists.last_mut()) else {
            return Container::Bullet;
        };
        let number = match *last {
            Some((last_given, number)) if last_given == given => {
                LARGEST_ITEM_NUMBER.min(number + 1)
            }
            _ => given,
        };
        *last = Some((given, number));
        Container::Numbered(number)
    }

    fn end(&mut self, tag: TagEnd, range: Range<usize>) {
        match tag {
            TagEnd::Emphasis
            | TagEnd::Strong
            | TagEnd::Strikethrough
            | TagEnd::Link
            | TagEnd::Image => {
                self.end_span();
            }
            // Feishu draws the first three levels far too large for a chat.
            TagEnd::Heading(HeadingLevel::H1) => self.end_text("#### "),
            TagEnd::Heading(_) => self.end_text("##### "),
            TagEnd::CodeBlock => {
                let info = self.code.take().unwrap_or_default();
                self.parts.code(&info, &take(&mut self.unstyled));
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_text("");
                self.parts.leave();
            }
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::TableCell => {
                self.settle();
                self.cell_end = range.end;
                if let Some(row) = self.rows.last_mut() {
                    row.push(take(&mut self.inline));
                }
            }
            TagEnd::TableRow => {
                // The parser drops cells beyond the header's, which a `|` in code is enough to make.
                let surplus = restore(self.source.around(self.cell_end..range.end).1.trim_end());
                let surplus = surplus.strip_suffix('|').unwrap_or(&surplus);
                if surplus.contains(|c: char| c != '|' && !c.is_whitespace())
                    && let Some(cell) = self.rows.last_mut().and_then(|row| row.last_mut())
                {
                    cell.push(&format!(" {surplus}"), &Style::default());
                }
            }
            TagEnd::Table => self.parts.table(&take(&mut self.rows)),
            _ => self.end_text(""),
        }
    }

    fn end_text(&mut self, hashes: &str) {
        self.settle();
        self.parts.text(hashes, &take(&mut self.inline));
    }

    /// Gives the gathered text the current style, and makes links of the addresses in it.
    fn settle(&mut self) {
        let gathered = take(&mut self.unstyled);
        let mut rest = gathered.as_str();
        while self.style.link.is_none()
            && let Some(found) = target::find_address(rest)
        {
            let (before, from_address) = rest.split_at(found.start);
            let (address, after) = from_address.split_at(found.len());
            let link = self.make_link(target::web_destination(address), false, String::new());
            self.inline.push(before, &self.style);
            self.inline.push(address, &Style { link, ..self.style.clone() });
            rest = after;
        }
        self.inline.push(rest, &self.style);
    }

    fn code_span(&mut self, code: &str) {
        self.settle();
        let ends_cell = !self.rows.is_empty() && code.contains(['|', '\\']);
        if is_safe_code_span(code) && !ends_cell {
            self.inline.push(code, &Style { code: true, ..self.style.clone() });
        } else {
            self.inline.push(&format!("`{code}`"), &self.style);
        }
    }

    fn emphasis(&mut self, tag: &Tag<'_>, before: &str, written: &str) {
        let is_single =
            *tag == Tag::Emphasis || (written.starts_with('~') && !written.starts_with("~~"));
        let (delimiter, rest) =
            written.split_at_checked(if is_single { 1 } else { 2 }).unwrap_or_default();
        let content = rest.strip_suffix(delimiter).unwrap_or(rest);
        // `2*3*4`, `src/*/a/*.rs`, `1~2~3` and `__init__` mean what they say.
        let is_literal = delimiter == "~"
            || (before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/')
                && content.starts_with(|c: char| c.is_ascii()))
            || (is_single && content.starts_with(['.', '/']))
            || (content.starts_with('/') && content.ends_with('/'))
            || (delimiter == "__"
                && content.len() <= 32
                && content.bytes().all(|b| b.is_ascii_lowercase() || b == b'_'));
        if is_literal {
            return self.literal_span(delimiter, delimiter.into());
        }
        self.start_span(Ending::Nothing);
        // A link that changed style half way would be written as two.
        if self.style.link.is_none() {
            let emphasis = &mut self.style.emphasis;
            emphasis.bold |= *tag == Tag::Strong;
            emphasis.italic |= *tag == Tag::Emphasis;
            emphasis.strike |= *tag == Tag::Strikethrough;
        }
    }

    fn link(&mut self, target: &str, title: &str, picture: Option<&MediaKey>) {
        let destination = match picture {
            Some(key) => Some(target::destination(key.as_str())),
            None => target::web_destination(target),
        };
        // Links do not nest: a picture displaces the link around it, which then follows as text.
        if picture.is_some()
            && let Some(Span { ending: Ending::Target { shown, .. }, .. }) = self.spans.last_mut()
        {
            *shown = false;
        }
        let is_free = self.style.link.is_none() || picture.is_some();
        let link = self.make_link(
            destination.filter(|_| is_free),
            picture.is_some(),
            format!(" ({target})"),
        );
        let (target, title) = (target.to_owned(), title.to_owned());
        self.start_span(Ending::Target { target, title, shown: link.is_some() });
        self.style.link = link.or(self.style.link.take());
    }

    fn make_link(
        &self,
        destination: Option<String>,
        is_picture: bool,
        plain_suffix: String,
    ) -> Option<Rc<Link>> {
        let destination = destination?;
        let fits = destination.len().max(encoded_len(&plain_suffix)) <= self.longest_link_bytes;
        fits.then(|| Rc::new(Link { is_picture, destination, plain_suffix }))
    }

    fn literal_span(&mut self, open: &str, close: String) {
        self.unstyled.push_str(open);
        self.spans.push(Span {
            outer: self.style.clone(),
            start: 0,
            ending: Ending::Literal(close),
        });
    }

    fn start_span(&mut self, ending: Ending) {
        self.settle();
        self.spans.push(Span {
            outer: self.style.clone(),
            start: self.inline.text().len(),
            ending,
        });
    }

    fn end_span(&mut self) {
        let Some(Span { outer, start, ending }) = self.spans.pop() else { return };
        match ending {
            Ending::Nothing => self.settle(),
            Ending::Literal(close) => self.unstyled.push_str(&close),
            Ending::Target { target, title, shown } => self.end_link(start, &target, &title, shown),
        }
        self.style = outer;
    }

    fn end_link(&mut self, start: usize, target: &str, title: &str, shown: bool) {
        self.settle();
        let label = self.inline.text().split_at(start).1.trim();
        if label.is_empty() {
            self.inline.push(target, &self.style);
        } else if !shown && label != target && !target.is_empty() {
            self.inline.push(&format!(" ({target})"), &self.style);
        }
        if !title.is_empty() {
            self.unstyled = format!(" ({title})");
        }
    }
}
