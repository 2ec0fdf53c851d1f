//! Masks what tools send back. Every span is found on the original text and replaced once, and
//! JSON is masked value by value, so it stays valid and keeps its order and its long numbers.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::request::percent_encoded;
use super::state::Vault;
use super::{Keyring, Manifest, Tool};
use crate::InstallKey;
use crate::mask::spans;

const SECRET: &str = "secret";
pub(super) const BUILT_IN_MASKS: [&str; 3] = [SECRET, "id_number", "phone"];
const FINDERS: [Finder; 3] = [spans::secrets, spans::id_numbers, spans::phones];
/// The vault's own values, from which no tool is excepted.
const VAULT: &str = "vault";
const FINGERPRINT_DIGITS: usize = 6;
/// Unbroken base64 this long is a picture or a file, which a chance match would corrupt.
const BINARY_BYTES: usize = 1024;
/// How deep JSON inside strings inside JSON is still read as JSON.
const EMBEDDING_LIMIT: usize = 3;

type Finder = fn(&str) -> Vec<Range<usize>>;

/// How often each mask struck.
pub type Hits = BTreeMap<String, u32>;

/// The masks that apply to one tool.
#[derive(Clone)]
pub struct Redactor {
    key: InstallKey,
    literals: Arc<[String]>,
    built_in: Vec<(&'static str, Finder)>,
    patterns: Vec<(String, Arc<Regex>)>,
}

/// Whether masking may have changed `value`.
pub(super) fn has_marker(value: &Value) -> bool {
    let text = value.to_string();
    let is_fingerprint = |it: &str| {
        it.len() == FINGERPRINT_DIGITS && it.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    text.split(']').filter_map(|before| before.rsplit_once(':')).any(|(_, it)| is_fingerprint(it))
}

/// A secret as an upstream might echo it.
fn spellings(secret: &str) -> Vec<String> {
    let (escaped, encoded) = (Value::from(secret).to_string(), percent_encoded(secret));
    let escaped = escaped.get(1..escaped.len() - 1).unwrap_or(secret);
    let mut all = vec![
        secret.to_owned(),
        escaped.to_owned(),
        escaped.replace('/', "\\/"),
        encoded.replace("%20", "+"),
        encoded.replace("%2F", "/"),
        encoded,
    ];
    for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
        all.push(engine.encode(secret));
        // Inside longer base64, only the groups that lie wholly within the secret are certain.
        let tails = (0..3).filter_map(|skipped| secret.as_bytes().get(skipped..));
        let groups = tails.map(|tail| &tail[..tail.len() / 3 * 3]).filter(|it| it.len() >= 6);
        all.extend(groups.map(|groups| engine.encode(groups)));
    }
    all.sort();
    all.dedup();
    all
}

pub(super) fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// One JSON value, also with Python's `NaN` and `Infinity` in it, or JSON Lines.
fn is_data(text: &str) -> bool {
    let is_row = |line: &str| line.is_empty() || (line.starts_with(['{', '[']) && is_json(line));
    let is_pythons = || {
        text.starts_with(['{', '[']) && is_json(&text.replace("NaN", "0").replace("Infinity", "0"))
    };
    is_json(text) || text.lines().all(is_row) || is_pythons()
}

impl Redactor {
    /// Every mask, but for those that `tool` is excepted from.
    pub fn new(keyring: &Keyring, manifest: &Manifest, vault: &Vault, tool: Option<&Tool>) -> Self {
        let all = Self {
            key: keyring.hashes.clone(),
            literals: vault.values().flat_map(spellings).collect(),
            built_in: BUILT_IN_MASKS.into_iter().zip(FINDERS).collect(),
            patterns: (manifest.masks.iter())
                .map(|(name, it)| (name.to_string(), it.anywhere().clone()))
                .collect(),
        };
        all.for_tool(tool)
    }

    /// Without the masks that `tool` is excepted from.
    #[must_use]
    pub fn for_tool(mut self, tool: Option<&Tool>) -> Self {
        for excepted in tool.iter().flat_map(|it| &it.unmasked) {
            self.built_in.retain(|(name, _)| **name != **excepted);
            self.patterns.retain(|(name, _)| **name != **excepted);
        }
        self
    }

    /// Only the vault's values: an approver must see what they allow.
    #[must_use]
    pub fn for_approvers(self) -> Self {
        Self { built_in: Vec::new(), patterns: Vec::new(), ..self }
    }

    /// Masks `text`. If it is JSON, so is the result.
    pub fn mask(&self, text: &str, hits: &mut Hits) -> String {
        if is_data(text) { self.json(text, 0, hits) } else { self.prose(text, hits).into_owned() }
    }

    /// Masks a value. One that is nested too deep to be read again is dropped.
    pub fn mask_value(&self, value: &Value) -> Value {
        serde_json::from_str(&self.mask(&value.to_string(), &mut Hits::new())).unwrap_or_default()
    }

    pub(super) fn digest(&self, text: &str) -> String {
        self.key.hex("reply", text, 32)
    }

    fn marker(&self, mask: &str, found: &str, hits: &mut Hits) -> String {
        *hits.entry(mask.to_owned()).or_default() += 1;
        ["[", mask, ":", &self.key.hex("mask", found, FINGERPRINT_DIGITS), "]"].concat()
    }

    fn prose<'a>(&self, text: &'a str, hits: &mut Hits) -> Cow<'a, str> {
        let mut found: Vec<(Range<usize>, &str)> = Vec::new();
        for literal in self.literals.iter().filter(|literal| literal.len() <= text.len()) {
            spans::occurrences(text, literal).for_each(|span| found.push((span, VAULT)));
        }
        let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
        if text.len() < BINARY_BYTES || !text.bytes().all(is_base64) {
            for (name, find) in &self.built_in {
                for span in find(text) {
                    found.push((span, name));
                }
            }
            for (name, pattern) in &self.patterns {
                found.extend(pattern.find_iter(text).map(|it| (it.range(), name.as_str())));
            }
        }
        if found.is_empty() {
            return text.into();
        }
        found.retain(|(span, _)| !span.is_empty());
        found.sort_by_key(|(span, _)| span.start);
        found.dedup_by(|(next, _), (kept, _)| {
            let overlaps = next.start < kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            overlaps
        });
        let (mut masked, mut copied) = (String::with_capacity(text.len()), 0);
        for (span, mask) in found {
            let (before, value) = text.split_at(span.end).0.split_at(span.start);
            masked.extend([before.split_at(copied).1, &self.marker(mask, value, hits)]);
            copied = span.end;
        }
        (masked + text.split_at(copied).1).into()
    }

    /// `text` is valid JSON, so only strings and numbers need telling apart.
    fn json(&self, text: &str, depth: usize, hits: &mut Hits) -> String {
        let masks_fields = self.built_in.iter().any(|(name, _)| *name == SECRET);
        let (mut masked, mut rest) = (String::with_capacity(text.len()), text);
        let (mut follows_secret_name, mut in_secret_list) = (false, false);
        while let Some(at) = rest.bytes().position(|it| matches!(it, b'"' | b'-' | b'0'..=b'9')) {
            let (between, from_token) = rest.split_at(at);
            let (token, after) = from_token.split_at(token_len(from_token));
            let value = decoded(token);
            let is_joined_by =
                |marks: &str| between.chars().filter(|c| !c.is_whitespace()).eq(marks.chars());
            in_secret_list = (follows_secret_name && is_joined_by(":["))
                || (in_secret_list && is_joined_by(","));
            let is_secret =
                (in_secret_list || (follows_secret_name && is_joined_by(":"))) && !value.is_empty();
            let changed = if is_secret {
                self.marker(SECRET, &value, hits).into()
            } else if depth < EMBEDDING_LIMIT
                && value.trim_start().starts_with(['{', '['])
                && is_data(&value)
            {
                self.json(&value, depth + 1, hits).into()
            } else {
                self.prose(&value, hits)
            };
            masked.push_str(between);
            if changed == value {
                masked.push_str(token);
            } else {
                masked.push_str(&Value::from(changed).to_string());
            }
            follows_secret_name = masks_fields
                && after.trim_start().starts_with(':')
                && spans::is_secret_field(&value);
            rest = after;
        }
        masked + rest
    }
}

fn decoded(token: &str) -> Cow<'_, str> {
    // A lone surrogate is the one string that is valid here and still does not decode.
    let unescaped = token.as_bytes().contains(&b'\\').then(|| serde_json::from_str(token).ok());
    unescaped.flatten().map_or_else(|| token.trim_matches('"').into(), Cow::Owned)
}

/// The length of the string or number that `json` starts with.
fn token_len(json: &str) -> usize {
    if !json.starts_with('"') {
        return json
            .find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c))
            .unwrap_or(json.len());
    }
    let mut escaped = false;
    let closing = json.bytes().skip(1).position(|byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    });
    closing.map_or(json.len(), |at| at + 2)
}
