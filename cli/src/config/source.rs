//! The file's text and place, for paths relative to it and for errors that name a line. The line
//! itself is never quoted, since it may hold a token.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::failure::Failure;

pub(crate) struct Source {
    /// Absolute.
    pub(crate) path: PathBuf,
    pub(super) text: String,
}

/// What a word processor or a Chinese keyboard puts in place of TOML's own characters.
const LOOKALIKES: &str = "“”‘’＝，［］【】＂\u{3000}\u{a0}";
/// Below this likeness a suggestion would only mislead.
const LEAST_LIKENESS: f64 = 0.7;

/// From serde's "unknown field `x`, expected one of `a`, `b`".
fn unknown_key(message: &str) -> Option<String> {
    let mut names = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    let (typed, valid) = (names.next()?, names.collect::<Vec<_>>());
    let lower = typed.to_lowercase();
    if lower.ends_with("app_id") || lower.ends_with("app_secret") {
        return Some(format!(
            "`{typed}` does not belong in this file; run `larkrein setup --app-id ID`, or export FEISHU_APP_ID and FEISHU_APP_SECRET"
        ));
    }
    let likeness = |name: &str| strsim::jaro_winkler(&lower, name);
    let best = valid.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let guess = best.filter(|best| likeness(best) >= LEAST_LIKENESS);
    let guess = guess.map_or(".".to_owned(), |best| format!("; did you mean `{best}`?"));
    Some(format!("unknown key `{typed}`{guess} The keys here are: {}", valid.join(", ")))
}

/// From serde's "invalid type: string "x", expected u64", without the value, which may be a token.
fn wrong_type(message: &str) -> Option<&'static str> {
    Some(match message.strip_prefix("invalid ")?.rsplit_once(", expected ")?.1 {
        "a sequence" => "a list; write its items in brackets, like [\"one\", \"two\"]",
        "a boolean" => "true or false, without quotes",
        "u64" | "usize" | "u32" => "a whole number, without quotes or a sign",
        "a nonzero u32" => "a whole number from 1 up, without quotes",
        text if text.contains("string") => "text in quotes",
        _ => "a table, like { name = \"value\" }, or a [section] of its own",
    })
}

/// The parser's `message` about `line`, in words that name the key and the fix.
fn explain(message: &str, line: &str) -> String {
    let key = line.split_once('=').map(|(key, _)| key.trim());
    let key = key.filter(|key| key.chars().all(|c| c.is_ascii_graphic()));
    let lookalike = line.chars().take_while(|c| *c != '#').find(|c| LOOKALIKES.contains(*c));
    if let Some(text) = unknown_key(message) {
        return text;
    }
    match (wrong_type(message), lookalike, key) {
        (Some(wanted), _, Some(key)) => format!("`{key}` takes {wanted}"),
        (Some(wanted), _, None) => format!("this must be {wanted}"),
        (_, Some(lookalike), _) => format!(
            "this line has the full-width or typographic {lookalike:?}; type its plain ASCII form ({message})"
        ),
        _ if message == "missing field `kind`" => {
            "this agent has no `kind`; add kind = \"dsh\" or kind = \"acp\"".to_owned()
        }
        (.., Some(key)) => format!("`{key}`: {}", message.replace("variant", "value")),
        _ => message.to_owned(),
    }
}

impl Source {
    /// `path` is absolute.
    pub(super) fn read(path: &Path) -> Result<Self, Failure> {
        let place = path.display();
        let text = std::fs::read_to_string(path).map_err(|error| {
            Failure::usage(match error.kind() {
                ErrorKind::NotFound => format!(
                    "there is no configuration at {place}. Run `larkrein setup` to make one (`larkrein setup --help` shows how without a terminal), or `larkrein demo` to look around first"
                ),
                ErrorKind::InvalidData => format!("{place} is not UTF-8 text; save it as UTF-8"),
                _ => format!("cannot read {place}: {error}"),
            })
        })?;
        Ok(Self { path: path.to_owned(), text })
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        toml::from_str(&self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = self.text.lines().nth(self.line_of(offset) - 1).unwrap_or_default();
            self.at(offset, &explain(error.message(), line))
        })
    }

    fn line_of(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
    }

    fn at(&self, offset: usize, text: &str) -> Failure {
        Failure::usage(format!("{}, line {}: {text}", self.path.display(), self.line_of(offset)))
    }

    pub(crate) fn fault<T>(&self, place: &Spanned<T>, text: &str) -> Failure {
        self.at(place.span().start, text)
    }

    /// Expands `~`, and takes a relative path from the file's folder.
    pub(crate) fn path_of(&self, typed: &Spanned<String>) -> Result<PathBuf, Failure> {
        let path = Path::new(typed.get_ref().trim());
        match path.strip_prefix("~").or_else(|_| path.strip_prefix("～")) {
            // An empty one would silently mean the file's own folder.
            _ if path.as_os_str().is_empty() => {
                Err(self.fault(typed, "this path is empty; name a folder, or remove it"))
            }
            Ok(rest) => Ok(dirs::home_dir()
                .ok_or_else(|| self.fault(typed, "there is no home folder for `~`"))?
                .join(rest)),
            Err(_) => Ok(self.path.parent().unwrap_or(&self.path).join(path)),
        }
    }
}
