//! The small values of a manifest, each checked as it is read.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::{EVERY_AGENT, ManifestError};
use crate::Timestamp;

const PATTERN_LIMIT_BYTES: usize = 4 << 20;

/// What Dify, MCP clients and model APIs all accept as a tool's name.
pub(crate) fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// A name, and the line that it is on.
#[derive(Clone, Deserialize)]
#[serde(from = "Spanned<String>")]
pub(crate) struct Name {
    text: String,
    line: u64,
}

/// Without the line, so that a rule which has only moved is spelled out the same.
impl std::fmt::Debug for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(&self.text, f)
    }
}

impl From<Spanned<String>> for Name {
    fn from(name: Spanned<String>) -> Self {
        Self { text: name.value.trim().to_owned(), line: name.referenced.line() }
    }
}

impl Name {
    pub(crate) fn fault(&self, what: impl fmt::Display) -> ManifestError {
        ManifestError { line: self.line, message: format!("`{}` {what}", self.text.escape_debug()) }
    }

    /// A name that is not written, on this one's line.
    pub(super) fn beside(&self, text: &str) -> Self {
        Self { text: text.to_owned(), line: self.line }
    }

    pub(crate) fn check(&self) -> Result<(), ManifestError> {
        match &*self.text {
            text if is_name(text) => Ok(()),
            EVERY_AGENT => Err(self.fault("stands for every agent only in `allowed_agents`")),
            _ => Err(self.fault("is not a name; use 1 to 64 ASCII letters, digits, `_` and `-`")),
        }
    }

    /// Fails unless it is one of `known`, which are things of this `kind`.
    pub(crate) fn among<'a>(
        &self,
        kind: &str,
        known: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<(), ManifestError> {
        if known.clone().any(|name| name == self.text) {
            return Ok(());
        }
        let nearest = known.min_by_key(|name| strsim::damerau_levenshtein(name, &self.text));
        let hint = nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        Err(self.fault(format!("is not {kind}{hint}")))
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Name {}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        self.text.cmp(&other.text)
    }
}

/// A regular expression, which takes time linear in its input.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern {
    pub(crate) source: String,
    /// Compiled again when first needed: each takes some 20 KiB, and a manifest may have thousands.
    anywhere: OnceLock<Arc<Regex>>,
    whole: OnceLock<Regex>,
}

fn compile(source: &str) -> Result<Regex, String> {
    RegexBuilder::new(source).size_limit(PATTERN_LIMIT_BYTES).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("this pattern is not a usable regular expression: {cause}")
    })
}

impl Pattern {
    pub(crate) fn anchored(&self) -> String {
        format!("^(?:{})$", self.source)
    }

    /// Shared, because a clone of a `Regex` starts with an empty cache.
    pub(crate) fn anywhere(&self) -> &Arc<Regex> {
        self.anywhere.get_or_init(|| compile(&self.source).expect("it compiled at the load").into())
    }

    pub(crate) fn whole(&self) -> &Regex {
        self.whole.get_or_init(|| compile(&self.anchored()).expect("it compiled at the load"))
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        // Compiled alone first, so that `a)|(b` cannot slip out of the anchors.
        compile(&source)?;
        let pattern = Self { source, anywhere: OnceLock::new(), whole: OnceLock::new() };
        compile(&pattern.anchored()).map(|_| pattern)
    }
}

/// So many calls in any stretch of time this long.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Rate {
    pub(crate) calls: u32,
    pub(crate) per: Duration,
}

impl TryFrom<String> for Rate {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let read = || {
            let (calls, unit) = text.split_once(['/', '／'])?;
            let seconds = match unit.trim().to_lowercase().as_str() {
                "s" | "sec" | "second" | "seconds" => 1,
                "m" | "min" | "minute" | "minutes" => 60,
                "h" | "hr" | "hour" | "hours" => 3600,
                "d" | "day" | "days" => 86_400,
                _ => return None,
            };
            let calls = calls.trim().parse().ok().filter(|calls| *calls > 0)?;
            Some(Self { calls, per: Duration::from_secs(seconds) })
        };
        read().ok_or("write a rate as calls per s, min, hour or day, such as 100/min")
    }
}

/// A distance from UTC. The default is China's.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Offset(pub(crate) jiff::tz::Offset);

impl Default for Offset {
    fn default() -> Self {
        Self(jiff::tz::offset(8))
    }
}

impl TryFrom<String> for Offset {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let offset = jiff::fmt::strtime::parse("%:z", text.trim()).ok().and_then(|it| it.offset());
        offset.map(Self).ok_or("write the offset from UTC like \"+08:00\"")
    }
}

impl Offset {
    /// Reads seconds or milliseconds since 1970, or a date and time with the year first. One that
    /// has no offset of its own is local.
    pub(crate) fn moment(self, text: &str) -> Option<Timestamp> {
        let text = text.trim();
        if let Some(count) = text.parse::<u64>().ok().filter(|_| matches!(text.len(), 10 | 13)) {
            return Some(Timestamp::from_millis(count * if text.len() == 10 { 1000 } else { 1 }));
        }
        let local = || {
            let dashed = text.replace('/', "-");
            let forms = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d"];
            let loose =
                || forms.iter().find_map(|it| jiff::civil::DateTime::strptime(it, &dashed).ok());
            self.0.to_timestamp(text.parse().ok().or_else(loose)?).ok()
        };
        let moment: jiff::Timestamp = text.parse().ok().or_else(local)?;
        moment.as_millisecond().try_into().ok().map(Timestamp::from_millis)
    }

    pub(crate) fn local(self, now: Timestamp) -> jiff::civil::DateTime {
        let moment = jiff::Timestamp::from_millisecond(now.as_millis().cast_signed());
        self.0.to_datetime(moment.unwrap_or_default())
    }
}

/// Text with `{parameter}` and `{secret:name}` in it. `{{` and `}}` are plain braces.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Template(pub(crate) Vec<Piece>);

#[derive(Clone, Debug)]
pub(crate) enum Piece {
    Text(String),
    Value(String),
    Secret(String),
}

impl TryFrom<String> for Template {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(text.trim())
    }
}

impl Template {
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let advice = "a placeholder is {parameter} or {secret:name}; write {{ and }} for braces";
        let (mut pieces, mut rest) = (Vec::new(), text);
        while let Some(at) = rest.find(['{', '}']) {
            let (before, braced) = rest.split_at(at);
            pieces.extend((at > 0).then(|| Piece::Text(before.to_owned())));
            if braced.starts_with("{{") || braced.starts_with("}}") {
                pieces.push(Piece::Text(braced.split_at(1).0.to_owned()));
                rest = braced.split_at(2).1;
                continue;
            }
            let (name, after) =
                braced.strip_prefix('{').and_then(|it| it.split_once('}')).ok_or(advice)?;
            pieces.push(match name.strip_prefix("secret:").map(str::trim) {
                Some(secret) if is_name(secret) => Piece::Secret(secret.to_owned()),
                None if name.split('.').all(is_name) => Piece::Value(name.to_owned()),
                _ => return Err(advice),
            });
            rest = after;
        }
        pieces.extend((!rest.is_empty()).then(|| Piece::Text(rest.to_owned())));
        Ok(Self(pieces))
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter_map(|it| if let Piece::Value(name) = it { Some(&**name) } else { None })
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter_map(|it| if let Piece::Secret(name) = it { Some(&**name) } else { None })
    }

    /// The text with each placeholder replaced by `filler`.
    pub(crate) fn with(&self, filler: &str) -> String {
        self.0.iter().map(|it| if let Piece::Text(text) = it { text } else { filler }).collect()
    }
}
