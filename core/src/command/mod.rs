//! Tells commands from prompts, as typed on any keyboard.
//!
//! The decision is made on a cleaned copy of the text. A prompt is never changed.

use crate::Body;

#[cfg(test)]
mod tests;

/// One of our own commands. An argument is empty when none was typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// `/new [agent] [dir]`
    New(Body),
    /// `/ls`
    List,
    /// `/use <id or number>`
    Use(Body),
    /// `/stop`
    Stop,
    /// `/status`
    Status,
    /// `/model`
    Model,
    /// `/effort <id>`
    Effort(Body),
    /// `/release`
    Release,
    /// `/help`
    Help,
    /// `/get <path>`
    Get(Body),
    /// `/steer <text>`
    Steer(Body),
    /// `/queue`
    Queue,
    /// `/diff`
    Diff,
    /// `/undo`
    Undo,
}

impl Command {
    /// The name that is typed after the slash.
    pub fn name(&self) -> &'static str {
        match self {
            Self::New(_) => "new",
            Self::List => "ls",
            Self::Use(_) => "use",
            Self::Stop => "stop",
            Self::Status => "status",
            Self::Model => "model",
            Self::Effort(_) => "effort",
            Self::Release => "release",
            Self::Help => "help",
            Self::Get(_) => "get",
            Self::Steer(_) => "steer",
            Self::Queue => "queue",
            Self::Diff => "diff",
            Self::Undo => "undo",
        }
    }

    fn all() -> impl Iterator<Item = Self> {
        let with_argument = [Self::New, Self::Use, Self::Effort, Self::Get, Self::Steer];
        [Self::List, Self::Stop, Self::Status, Self::Model, Self::Release]
            .into_iter()
            .chain([Self::Help, Self::Queue, Self::Diff, Self::Undo])
            .chain(with_argument.map(|command| command(Body::default())))
    }

    fn followed_by(self, rest: &str) -> Parsed {
        Parsed::Command(match self {
            Self::New(_) => Self::New(path_argument(rest)),
            Self::Get(_) => Self::Get(path_argument(rest)),
            Self::Use(_) => Self::Use(word_argument(rest)),
            Self::Effort(_) => Self::Effort(word_argument(rest)),
            Self::Steer(_) => Self::Steer(rest.into()),
            bare if rest.is_empty() => bare,
            bare => return Parsed::Surplus(bare),
        })
    }
}

/// What a message asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parsed {
    /// One of our commands.
    Command(Command),
    /// A command that takes no argument, followed by words that running it would lose.
    Surplus(Command),
    /// Text for the agent, to be sent as typed.
    Prompt,
    /// A `/word` that is not ours: the agent's own command, or a typing mistake.
    Unknown {
        /// The word in lower case, without the slash.
        name: String,
        /// `/name`, then a space and the rest as typed if there is any.
        line: Body,
    },
}

const LONGEST_NAME: usize = 64;

/// With text after them, these are being talked about and are not commands.
const ROOT_FOLDERS: &str = "api app applications bin boot data dev etc home lib lib64 library \
    media mnt opt private proc root sbin srv sys system tmp users usr var volumes workspace";

const SYNONYMS: [(&str, &str); 14] = [
    ("new", "clear reset start create cd"),
    ("ls", "list sessions session history dir projects"),
    ("use", "switch resume bind attach select open"),
    ("stop", "cancel abort kill interrupt halt"),
    ("status", "info state current pwd whoami"),
    ("model", "models provider llm"),
    ("effort", "think thinking reasoning"),
    ("release", "unbind detach exit quit leave close"),
    ("help", "h commands menu man"),
    ("get", "download file cat send fetch"),
    ("steer", "btw interject"),
    ("queue", "q pending jobs"),
    ("diff", "changes changed"),
    ("undo", "revert rollback rewind restore"),
];

/// Decides whether `text` is a command.
pub fn parse(text: &str) -> Parsed {
    let text = text.trim_matches(is_blank);
    let Some(after_slash) = text.strip_prefix(['/', '／', '、']) else {
        return Parsed::Prompt;
    };
    let word = after_slash.trim_start_matches(|c| c != '\n' && is_blank(c));
    let spaced = after_slash.chars().find(|&c| !is_invisible(c)).is_some_and(char::is_whitespace);
    let (name, tail) = word.split_at(word.find(|c| !is_name_char(c)).unwrap_or(word.len()));
    let name = folded(name).to_ascii_lowercase();

    let only_punctuation = tail.chars().all(|c| is_blank(c) || is_sentence_end(c));
    let rest = if only_punctuation && !tail.starts_with(is_blank) { "" } else { tail };
    let after_pause = rest.strip_prefix(['：', '，']);
    let separated = rest.is_empty() || rest.starts_with(is_blank) || after_pause.is_some();
    let rest = after_pause.unwrap_or(rest).trim_start_matches(is_blank);

    if let Some(command) = Command::all().find(|command| command.name() == name) {
        // Chinese is typed without spaces, but `/new项目/a.rs` is a path.
        let runs_on = rest.starts_with(|c: char| !half_width(c).is_ascii())
            && !rest.split(is_blank).next().is_some_and(|word| word.contains(['/', '.']));
        return match command.followed_by(rest) {
            Parsed::Surplus(bare) if only_punctuation => Parsed::Command(bare),
            parsed if separated || runs_on => parsed,
            _ => Parsed::Prompt,
        };
    }
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.len() <= LONGEST_NAME;
    let is_folder = !rest.is_empty() && ROOT_FOLDERS.split(' ').any(|folder| folder == name);
    if !is_word || is_folder || !separated || spaced || text.starts_with('、') {
        return Parsed::Prompt;
    }
    let line = if rest.is_empty() { format!("/{name}") } else { format!("/{name} {rest}") };
    Parsed::Unknown { name, line: line.into() }
}

/// Whether `/name` can be a further command: it is not ours, and is never taken for a path.
pub fn is_free(name: &str) -> bool {
    matches!(parse(&format!("/{name} x")), Parsed::Unknown { name: read, .. } if read == name)
}

/// The command that `name` most likely meant, among ours and the agent's `others`. No name, given
/// or returned, has a slash.
pub fn suggest<'a>(name: &str, others: impl Iterator<Item = &'a str>) -> Option<String> {
    let synonyms = SYNONYMS
        .iter()
        .flat_map(|&(meant, spellings)| spellings.split(' ').map(move |typed| (typed, meant)));
    let names = Command::all().map(|command| -> &'a str { command.name() }).chain(others);
    let allowed_edits = if name.len() < 6 { 1 } else { 2 };
    names
        .map(|name| (name, name))
        .chain(synonyms)
        .filter_map(|(spelling, meant)| {
            let edits = strsim::osa_distance(name, spelling);
            let mistyped = edits <= allowed_edits && edits < name.len().min(spelling.len());
            let shortened = name.len() >= 3 && spelling == meant && spelling.starts_with(name);
            (mistyped || shortened).then_some((if shortened { 1 } else { edits }, meant))
        })
        .min_by_key(|&(edits, _)| edits)
        .map(|(_, meant)| meant.to_owned())
}

fn word_argument(rest: &str) -> Body {
    folded(rest).trim_end_matches(|c| is_blank(c) || is_sentence_end(c)).into()
}

/// A path as people type it: without quotes around it, and with `~` for a full-width one.
pub fn path_argument(rest: &str) -> Body {
    let quotes = [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”'), ('‘', '’'), ('「', '」')];
    let unquoted = quotes.iter().find_map(|&(open, close)| {
        rest.strip_prefix(open)?.strip_suffix(close).filter(|inner| !inner.contains(close))
    });
    let path = unquoted.unwrap_or(rest);
    path.strip_prefix('～').map_or_else(|| path.into(), |below| format!("~{below}").into())
}

pub(crate) fn folded(text: &str) -> String {
    text.chars().filter(|&c| !is_invisible(c)).map(half_width).collect()
}

pub(crate) fn half_width(c: char) -> char {
    match c {
        '！'..='～' => char::from_u32(u32::from(c) - 0xFEE0).unwrap_or(c),
        '\u{3000}' => ' ',
        _ => c,
    }
}

fn is_name_char(c: char) -> bool {
    let is_namespace = c == ':';
    is_namespace
        || is_invisible(c)
        || matches!(half_width(c), 'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '_')
}

fn is_sentence_end(c: char) -> bool {
    matches!(half_width(c), '.' | '。' | '!' | '?')
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || is_invisible(c)
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{2069}' | '\u{FEFF}')
}
