//! The file's text and place, for paths relative to it and for errors that name a line. The line
//! itself is never quoted, since it may hold a token.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::failure::Failure;

pub(super) struct Source {
    /// Absolute.
    pub(super) path: PathBuf,
    pub(super) text: String,
}

/// The nearest valid name, from serde's "unknown field `x`, expected one of `a`, `b`".
fn nearest(message: &str) -> Option<(&str, &str, Vec<&str>)> {
    let mut names = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    let (typed, valid) = (names.next()?, names.collect::<Vec<_>>());
    let likeness = |name: &str| strsim::jaro_winkler(&typed.to_lowercase(), name);
    let best = valid.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    Some((typed, best, valid))
}

impl Source {
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        toml::from_str(&self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = self.text.lines().nth(self.line_of(offset) - 1).unwrap_or_default();
            let key = line.split_once('=').map(|(key, _)| key.trim()).filter(|key| key.chars().all(|c| c.is_ascii_graphic()));
            let wide = line.split('#').next().and_then(|code| code.chars().find(|c| "“”‘’＝，［］【】＂\u{3000}\u{a0}".contains(*c)));
            let message = error.message();
            self.at(offset, &match (nearest(message), wide, key) {
                (Some((typed, best, valid)), ..) => {
                    format!("unknown key `{typed}`; did you mean `{best}`? The keys here are: {}", valid.join(", "))
                }
                (_, Some(wide), _) => format!("this line has the full-width or typographic {wide:?}; type its plain ASCII form ({message})"),
                (_, _, Some(key)) if message.ends_with("expected a sequence") => {
                    format!("`{key}` is a list; write its items in brackets, like [\"one\", \"two\"]")
                }
                (_, _, Some(key)) => format!("`{key}`: {message}"),
                _ => message.to_owned(),
            })
        })
    }

    fn line_of(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
    }

    fn at(&self, offset: usize, text: &str) -> Failure {
        Failure::usage(format!("{}, line {}: {text}", self.path.display(), self.line_of(offset)))
    }

    pub(super) fn fault<T>(&self, place: &Spanned<T>, text: &str) -> Failure {
        self.at(place.span().start, text)
    }

    /// Expands `~`, and takes a relative path from the file's folder.
    pub(super) fn path_of(&self, typed: &Spanned<String>) -> Result<PathBuf, Failure> {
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
