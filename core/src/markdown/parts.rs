//! Packs blocks into parts.

use super::Part;
use super::code::Fence;
use super::inline::{Inline, Room, Style};
use super::nesting::{Container, Nesting};
use super::size::encoded_len;

/// Feishu documents five, but some tenants refuse four.
pub(crate) const MOST_TABLES: usize = 3;
const MOST_COLUMNS: usize = 50;
const MOST_PICTURES: usize = 10;
const BLANK_LINE: &str = "\n\n";

pub(super) struct Parts {
    budget_bytes: usize,
    done: Vec<Part>,
    current: Part,
    used_bytes: usize,
    tables: usize,
    pictures: usize,
    nesting: Nesting,
    /// A heading that ends the current part, after a blank line. It belongs with what follows.
    last_heading: Option<Part>,
}

impl Parts {
    pub(super) fn new(budget_bytes: usize) -> Self {
        Self {
            budget_bytes,
            done: Vec::new(),
            current: Part::default(),
            used_bytes: 0,
            tables: 0,
            pictures: 0,
            nesting: Nesting::default(),
            last_heading: None,
        }
    }

    pub(super) fn finish(mut self) -> Vec<Part> {
        self.last_heading = None;
        self.next_part();
        self.done
    }

    /// False if the container is too deep to be shown.
    pub(super) fn enter(&mut self, container: Container) -> bool {
        self.nesting.enter(container)
    }

    pub(super) fn leave(&mut self) {
        // An answer such as `42.` is an empty list item.
        self.stranded_markers();
        self.nesting.leave();
    }

    /// A paragraph, or a heading if `hashes` has its marker.
    pub(super) fn text(&mut self, hashes: &str, inline: &Inline) {
        let text_end = inline.text().trim_end().len();
        let mut at = 0;
        while at < text_end {
            let prefix = self.nesting.prefix(self.used_bytes == 0);
            let line = inline.take(at, self.room(&format!("{prefix}{hashes}")));
            if line.end >= text_end || self.is_worth_cutting() {
                at = line.end;
                if !line.part.markdown.is_empty() {
                    self.put(&prefix, &Part { markdown: hashes.into(), plain: String::new() });
                    self.put("", &line.part);
                    self.pictures += line.pictures;
                    let is_short = line.part.size() < self.budget_bytes / 8 && line.pictures == 0;
                    if !hashes.is_empty() && prefix == BLANK_LINE && is_short {
                        let markdown = format!("{hashes}{}", line.part.markdown);
                        self.last_heading = Some(Part { markdown, plain: line.part.plain });
                    }
                    self.nesting.wrote_line();
                }
            }
            if at < text_end {
                self.next_part();
            }
        }
    }

    pub(super) fn code(&mut self, info: &str, mut code: &str) {
        self.stranded_markers();
        let fence = Fence::new(info, code);
        while !code.is_empty() {
            let (block, taken) = fence.take(code, self.room(BLANK_LINE).bytes);
            let (piece, rest) = code.split_at(taken);
            let may_cut =
                self.used_bytes == 0 || (self.is_worth_cutting() && piece.ends_with('\n'));
            if rest.is_empty() || may_cut {
                self.put_at_margin(&block);
                code = rest;
            }
            if !code.is_empty() {
                self.next_part();
            }
        }
    }

    pub(super) fn rule(&mut self) {
        self.stranded_markers();
        let rule = Part { markdown: "---".into(), plain: "---".into() };
        if rule.size() > self.room(BLANK_LINE).bytes {
            self.next_part();
        }
        self.put_at_margin(&rule);
    }

    /// A table whose first row is its header. A row that no part could hold is written as text.
    pub(super) fn table(&mut self, rows: &[Vec<Inline>]) {
        let Some((titles, rows)) = rows.split_first() else { return };
        self.stranded_markers();
        let header = (titles.len() <= MOST_COLUMNS).then(|| row(titles, self.budget_bytes / 3));
        let Some(mut header) = header.flatten() else {
            return std::iter::once(titles).chain(rows).for_each(|cells| self.row_as_text(cells));
        };
        header.markdown += &format!("\n|{}", "-|".repeat(titles.len()));
        let header_size = header.size() + encoded_len(BLANK_LINE);
        let row_room = self.budget_bytes.saturating_sub(header_size + encoded_len("\n"));

        let mut lines = rows.iter().map(|cells| (cells, row(cells, row_room))).peekable();
        if !matches!(lines.peek(), Some((_, Some(_)))) {
            self.row_as_text(titles);
        }
        let mut is_open = false;
        for (cells, line) in lines {
            let Some(line) = line else {
                self.row_as_text(cells);
                is_open = false;
                continue;
            };
            while line.size() + if is_open { 0 } else { header_size } > self.room("\n").bytes
                || (!is_open && self.tables == MOST_TABLES)
            {
                self.next_part();
                is_open = false;
            }
            if !is_open {
                self.put_at_margin(&header);
                self.tables += 1;
                is_open = true;
            }
            self.put("\n", &line);
        }
    }

    fn row_as_text(&mut self, cells: &[Inline]) {
        let mut joined = Inline::default();
        for (index, cell) in cells.iter().enumerate() {
            joined.push(if index == 0 { "" } else { " | " }, &Style::default());
            joined.append(cell);
        }
        self.text("", &joined);
    }

    fn stranded_markers(&mut self) {
        let markers = self.nesting.take_markers();
        self.text("", &Inline::literal(&markers));
    }

    /// Feishu takes fences and tables only at the start of a line.
    fn put_at_margin(&mut self, block: &Part) {
        self.put(if self.used_bytes == 0 { "" } else { BLANK_LINE }, block);
        self.nesting.interrupt();
    }

    fn put(&mut self, prefix: &str, piece: &Part) {
        self.last_heading = None;
        self.current.push_both(prefix);
        self.current.append(piece);
        self.used_bytes += encoded_len(prefix) + piece.size();
    }

    fn room(&self, prefix: &str) -> Room {
        let bytes = self.budget_bytes.saturating_sub(self.used_bytes + encoded_len(prefix));
        Room { bytes, pictures: MOST_PICTURES - self.pictures }
    }

    /// A block that does not fit starts the next part, unless that leaves much of this one empty.
    fn is_worth_cutting(&self) -> bool {
        self.used_bytes < self.budget_bytes / 4 * 3
    }

    fn next_part(&mut self) {
        let heading = self.last_heading.take();
        if let Some(heading) = &heading {
            let Part { markdown, plain } = &mut self.current;
            markdown.truncate(markdown.len() - heading.markdown.len() - BLANK_LINE.len());
            plain.truncate(plain.len() - heading.plain.len() - BLANK_LINE.len());
        }
        if self.used_bytes > 0 {
            self.done.push(std::mem::take(&mut self.current));
        }
        (self.used_bytes, self.tables, self.pictures) = (0, 0, 0);
        self.nesting.interrupt();
        if let Some(heading) = heading {
            self.put("", &heading);
        }
    }
}

/// One line of a table, if it fits in `room_bytes`.
fn row(cells: &[Inline], room_bytes: usize) -> Option<Part> {
    let mut row = Part { markdown: "|".into(), plain: String::new() };
    for (index, cell) in cells.iter().enumerate() {
        let line = cell.take(0, Room { bytes: room_bytes, pictures: 0 });
        if line.end < cell.text().len() {
            return None;
        }
        row.markdown.extend([" ", &line.part.markdown, " |"]);
        row.plain.extend([if index == 0 { "" } else { " | " }, &line.part.plain]);
    }
    (row.size() <= room_bytes).then_some(row)
}
