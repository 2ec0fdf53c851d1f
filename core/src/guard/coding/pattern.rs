//! The patterns of rules: for one word, for a command and for a path. Matching never backtracks.

use memchr::memmem;
use serde::Deserialize;

use super::place::{Ground, Target};

/// Whether `text` is `pattern` with any text in place of each `*`.
pub(super) fn wildcard(pattern: &str, text: &str) -> bool {
    bytes_fit(pattern.as_bytes(), text.as_bytes())
}

/// On bytes, because each call meets thousands of patterns, nearly all of which fail at their first.
fn bytes_fit(pattern: &[u8], text: &[u8]) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    while let ([wanted, pattern_rest @ ..], [found, text_rest @ ..]) = (pattern, text)
        && *wanted != b'*'
        && wanted == found
    {
        (pattern, text) = (pattern_rest, text_rest);
    }
    let [b'*', rest @ ..] = pattern else { return pattern.is_empty() && text.is_empty() };
    let mut pieces = rest.split(|byte| *byte == b'*');
    let between = pieces.next_back().and_then(|tail| text.strip_suffix(tail));
    between.is_some_and(|text| {
        (pieces.try_fold(text, |text, piece| text.get(memmem::find(text, piece)? + piece.len()..)))
            .is_some()
    })
}

/// Whether `text` fits one of the alternatives that `|` separates.
pub(super) fn fits(pattern: &str, text: &str) -> bool {
    pattern.as_bytes().split(|byte| *byte == b'|').any(|choice| bytes_fit(choice, text.as_bytes()))
}

/// Like [`fits`], but `-f` is also found in `-uf`, and `--force` in `--force=x` and `--forc`.
pub(super) fn fits_option(pattern: &str, word: &str) -> bool {
    let name = word.split_once('=').map_or(word, |(name, _)| name);
    let letters = word.strip_prefix('-').unwrap_or_default().bytes();
    pattern.split('|').any(|choice| match choice.as_bytes() {
        _ if wildcard(choice, word) => true,
        [b'-', b'-', ..] => name.len() > 2 && choice.starts_with(name),
        [b'-', letter] => {
            letters.clone().take_while(u8::is_ascii_alphanumeric).any(|it| it == *letter)
        }
        _ => false,
    })
}

/// Whether `items` begin with `pattern`, in which `gap` stands for any number of them.
/// `accepts` is given a piece of the pattern, the item there, and whether a gap came before.
fn begins(
    pattern: &[String],
    gap: &str,
    items: &[String],
    accepts: impl Fn(&str, Option<&str>, bool) -> bool,
) -> bool {
    let mut runs = pattern.split(|piece| piece == gap).enumerate();
    let end = runs.try_fold(0, |from, (index, run)| {
        let is_at = |start: &usize| {
            let item = |at| items.get(at).map(String::as_str);
            run.iter().zip(*start..).all(|(piece, at)| accepts(piece, item(at), index > 0))
        };
        let last = if index == 0 { 0 } else { items.len() };
        Some((from..=last).find(is_at)? + run.len())
    });
    end.is_some()
}

/// The words that a command begins with. `...` is any number of words, and `$` is the end.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct CommandPattern(Vec<String>);

impl TryFrom<String> for CommandPattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let words: Vec<_> = text.split_whitespace().map(str::to_owned).collect();
        let is_shell = |word: &String| {
            word.contains(['"', '\'', ';']) || ["|", "||", "&&", ">"].contains(&word.as_str())
        };
        if words.is_empty() || words.iter().any(is_shell) {
            return Err("write the first words of one command, with no quotes, such as `git push`");
        }
        Ok(Self(words))
    }
}

impl CommandPattern {
    pub(super) fn matches(&self, words: &[String]) -> bool {
        begins(&self.0, "...", words, |piece, word, is_after_gap| match word {
            None => piece == "$",
            Some(_) if piece == "$" => false,
            Some(word) if is_after_gap => fits_option(piece, word),
            Some(word) => fits(piece, word),
        })
    }
}

#[derive(Debug, PartialEq)]
enum Anchor {
    Root,
    Home,
    Workspace,
}

/// A path and all that is beneath it. Without `/`, `~` or `.` in front, it is found at any depth.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct PathPattern {
    anchor: Anchor,
    names: Vec<String>,
    lowercase: Vec<String>,
}

impl TryFrom<String> for PathPattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim();
        let (anchor, rest) = match text.split_once('/').unwrap_or((text, "")) {
            ("", rest) => (Anchor::Root, rest.to_owned()),
            ("~", rest) => (Anchor::Home, rest.to_owned()),
            (".", rest) => (Anchor::Workspace, rest.to_owned()),
            _ => (Anchor::Root, format!("**/{text}")),
        };
        let names: Vec<_> =
            rest.split('/').filter(|it| !it.is_empty()).map(str::to_owned).collect();
        if text.is_empty()
            || text.contains(['$', '{', '?', '\\', '～'])
            || names.iter().any(|name| name == "." || name == "..")
        {
            return Err(
                "write a path such as `~/notes`, `./docs`, `/srv/**/*.db` or `*.pem|*.key`",
            );
        }
        Ok(Self { anchor, lowercase: names.iter().map(|it| it.to_lowercase()).collect(), names })
    }
}

impl PathPattern {
    fn roots<'a>(&self, ground: &'a Ground<'_>) -> &'a [Target] {
        match self.anchor {
            Anchor::Root => std::slice::from_ref(&ground.root),
            Anchor::Home => std::slice::from_ref(&ground.home),
            Anchor::Workspace => &ground.workspaces,
        }
    }

    fn covers(pattern: &[String], root: &[String], path: &[String]) -> bool {
        let accepts = |piece: &str, name: Option<&str>, _| name.is_some_and(|it| fits(piece, it));
        path.strip_prefix(root).is_some_and(|rest| begins(pattern, "**", rest, accepts))
    }

    /// Whether it covers the place that `target` really is.
    pub(super) fn surely_matches(&self, target: &Target, ground: &Ground<'_>) -> bool {
        self.roots(ground).iter().any(|root| Self::covers(&self.names, &root.real, &target.real))
    }

    /// Whether it covers `target` by any of its spellings.
    pub(super) fn may_match(&self, target: &Target, ground: &Ground<'_>) -> bool {
        let mut pairs = self.roots(ground).iter().flat_map(|root| root.spellings_with(target));
        pairs.any(|(root, path)| Self::covers(&self.lowercase, root, path))
    }

    /// Whether it names something inside the folder `target`. What is found at any depth is not
    /// counted, or every folder would hold it.
    pub(super) fn is_inside(&self, target: &Target, ground: &Ground<'_>) -> bool {
        let mut pairs = self.roots(ground).iter().flat_map(|root| root.spellings_with(target));
        pairs.any(|(root, folder)| match folder.strip_prefix(root) {
            Some(rest) => (self.lowercase.get(..=rest.len())).is_some_and(|leading| {
                leading.iter().all(|piece| piece != "**")
                    && leading.iter().zip(rest).all(|(piece, name)| fits(piece, name))
            }),
            None => root.starts_with(folder),
        })
    }
}
