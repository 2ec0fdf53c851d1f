//! The quotes and list items around the block being written, and the prefix they give its line.

use std::fmt::Write;

/// Anything deeper is written flat, which keeps prefixes short.
const DEEPEST: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Container {
    Quote,
    Bullet,
    Numbered(u32),
}

impl Container {
    /// What stands for a list item's marker where no list can be written.
    pub(super) fn as_text(self) -> String {
        match self {
            Self::Quote => String::new(),
            Self::Bullet => "•".into(),
            Self::Numbered(number) => format!("{number}."),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Its marker is still to be written.
    Pending,
    Open,
    /// An item that was interrupted. The rest of it is not indented, or it would be read as code.
    Left,
}

#[derive(Clone, Copy)]
struct Level {
    container: Container,
    state: State,
    delimiter: char,
}

impl Level {
    fn marker(self) -> String {
        match self.container {
            Container::Quote => "> ".into(),
            Container::Bullet => "- ".into(),
            Container::Numbered(number) => format!("{number}{} ", self.delimiter),
        }
    }

    /// Feishu nests lists by four spaces.
    fn width(self) -> usize {
        if self.container == Container::Quote { 2 } else { self.marker().len().max(4) }
    }
}

#[derive(Default)]
pub(super) struct Nesting {
    levels: Vec<Level>,
    too_deep: usize,
    /// The item that ended on the last line written.
    sibling: Option<Level>,
}

impl Nesting {
    /// False if it is too deep to be shown.
    pub(super) fn enter(&mut self, container: Container) -> bool {
        if self.levels.len() == DEEPEST {
            self.too_deep += 1;
            return false;
        }
        let mut level = Level { container, state: State::Pending, delimiter: '.' };
        if let Some(sibling) = self.sibling.filter(|_| !self.has_pending())
            && let (Container::Numbered(last), Container::Numbered(number)) =
                (sibling.container, container)
        {
            // A list counts on from its first number, unless another delimiter starts a new one.
            let other = if sibling.delimiter == '.' { ')' } else { '.' };
            level.delimiter = if number == last + 1 { sibling.delimiter } else { other };
        }
        self.levels.push(level);
        true
    }

    pub(super) fn leave(&mut self) {
        if self.too_deep > 0 {
            self.too_deep -= 1;
        } else if let Some(level) = self.levels.pop().filter(|level| level.state == State::Open) {
            self.sibling = Some(level).filter(|level| level.container != Container::Quote);
        }
    }

    /// Gives up the markers not yet written, as text, for items that have no line to put them on.
    pub(super) fn take_markers(&mut self) -> String {
        let mut markers = String::new();
        for level in self.levels.iter_mut().filter(|level| level.container != Container::Quote) {
            if level.state == State::Pending {
                level.state = State::Left;
                markers += &(level.container.as_text() + " ");
            }
        }
        markers
    }

    /// What ends the previous block and goes before the next line of text.
    pub(super) fn prefix(&self, starts_part: bool) -> String {
        let levels = || self.levels.iter().filter(|level| level.state != State::Left);
        let mut prefix = String::new();
        for level in levels().filter(|level| level.state == State::Open) {
            let lead = if level.container == Container::Quote { ">" } else { "" };
            write!(prefix, "{lead:0$}", level.width()).expect("a String takes any write");
        }
        if !starts_part {
            let blank_line = format!("\n{}", prefix.trim_end());
            prefix = format!("{}\n{prefix}", if self.is_tight() { "" } else { &blank_line });
        }
        let mut pending = levels().filter(|level| level.state == State::Pending).peekable();
        while let Some(level) = pending.next() {
            let width = if pending.peek().is_some() { level.width() } else { 0 };
            write!(prefix, "{:width$}", level.marker()).expect("a String takes any write");
        }
        prefix
    }

    /// Records that a line was written after [`prefix`](Self::prefix).
    pub(super) fn wrote_line(&mut self) {
        self.sibling = None;
        for level in self.levels.iter_mut().filter(|level| level.state == State::Pending) {
            level.state = State::Open;
        }
    }

    /// Records that the output is back at the margin: in a new part, or after a fence or table.
    pub(super) fn interrupt(&mut self) {
        self.sibling = None;
        for level in self.levels.iter_mut().filter(|level| level.state == State::Open) {
            let is_quote = level.container == Container::Quote;
            level.state = if is_quote { State::Pending } else { State::Left };
        }
    }

    fn has_pending(&self) -> bool {
        self.levels.iter().any(|level| level.state == State::Pending)
    }

    /// Whether the next line starts an item that needs no blank line before it.
    fn is_tight(&self) -> bool {
        let in_item = (self.levels.iter().rfind(|level| level.state == State::Open))
            .is_some_and(|level| level.container != Container::Quote);
        match self.levels.iter().find(|level| level.state == State::Pending).map(|l| l.container) {
            None | Some(Container::Quote) => false,
            Some(Container::Bullet | Container::Numbered(1)) => in_item || self.sibling.is_some(),
            Some(Container::Numbered(_)) => self.sibling.is_some(),
        }
    }
}
