//! Examines a call by what the audit trail kept of it. Where that does not tell, it assumes the
//! best or the worst, as it is told, and notes its doubt.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::guard::examiner::{Examiner, mark_of_condition, mark_of_parameters};
use crate::guard::manifest::{Condition, Facts, check_known};
use crate::guard::redact::has_marker;
use crate::guard::{Entry, Tool};

/// Why a record does not settle a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// A value that matters was masked.
    Masked,
    /// Only the arguments' names and a digest were kept.
    Summarised,
    /// Nothing of its arguments was kept.
    NotKept,
    /// A value may have been the caller's or a default that has changed.
    Defaulted,
}

impl Doubt {
    /// The same in words.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Masked => "a value that matters was masked",
            Self::Summarised => "only the arguments' names and a digest were kept",
            Self::NotKept => "the arguments were not kept",
            Self::Defaulted => "a value may be a default that has changed",
        }
    }
}

pub(super) struct Recorded<'a> {
    checks: &'a str,
    /// The tool in the live manifest, for the defaults that were filled in.
    live: Option<&'a Tool>,
    given: Option<Map<String, Value>>,
    /// The arguments that were there, but whose values are unknown.
    hidden: BTreeSet<String>,
    gap: Doubt,
    hopes: bool,
    pub(super) doubt: Option<Doubt>,
}

impl<'a> Recorded<'a> {
    pub(super) fn new(entry: &'a Entry, live: Option<&'a Tool>, hopes: bool) -> Self {
        let (given, gap) = match &entry.arguments {
            Some(Value::Object(fields)) => (Some(fields.clone()), Doubt::Masked),
            Some(Value::Array(names)) => {
                let names = names.iter().filter_map(Value::as_str);
                (Some(names.map(|it| (it.to_owned(), true.into())).collect()), Doubt::Summarised)
            }
            _ => (None, Doubt::NotKept),
        };
        let hidden = (given.iter().flatten())
            .filter(|(_, value)| gap == Doubt::Summarised || has_marker(value))
            .map(|(name, _)| name.clone())
            .collect();
        Self { checks: &entry.checks, live, given, hidden, gap, hopes, doubt: None }
    }

    fn has(&self, mark: &str) -> bool {
        self.checks.split(' ').any(|it| it == mark)
    }

    fn assume_fit(&mut self, doubt: Doubt) -> Result<(), String> {
        self.doubt.get_or_insert(doubt);
        if self.hopes { Ok(()) } else { Err(doubt.reason().to_owned()) }
    }

    fn may_be_lost_default(&self, tool: &Tool, name: &str, value: &Value) -> bool {
        let was = self.live.and_then(|live| live.parameters.get(name)?.default.as_ref());
        let is = tool.parameters.get(name).and_then(|it| it.default.as_ref());
        was.is_some_and(|was| Some(was) != is && (was == value || self.hidden.contains(name)))
    }
}

impl Examiner for Recorded<'_> {
    fn arguments(&mut self, tool: &Tool) -> Result<Value, String> {
        let is_proven = self.has(&mark_of_parameters(tool, true));
        if !is_proven && self.has(&mark_of_parameters(tool, false)) {
            return Err("They break the same rules as they did.".to_owned());
        }
        let Some(mut given) = self.given.clone() else {
            return if is_proven { Ok(()) } else { self.assume_fit(self.gap) }
                .map(|()| Value::Null);
        };
        let defaulted = given.iter().filter(|(name, it)| self.may_be_lost_default(tool, name, it));
        let defaulted: Vec<_> =
            defaulted.filter(|_| !is_proven).map(|(name, _)| name.clone()).collect();
        given.retain(|name, _| tool.parameters.contains_key(&**name) || !defaulted.contains(name));
        let is_unknown =
            |name: &str| self.hidden.contains(name) || defaulted.iter().any(|it| it == name);
        let checked = check_known(&tool.parameters, &given, &is_unknown)?;
        let is_unproven =
            |name: &String| tool.parameters.get(&**name).is_some_and(|it| !self.has(&it.mark));
        if !defaulted.is_empty() {
            self.assume_fit(Doubt::Defaulted)?;
            self.hidden.extend(defaulted);
        } else if self.hidden.iter().any(is_unproven) {
            self.assume_fit(self.gap)?;
        }
        Ok(checked)
    }

    fn holds(
        &mut self,
        tool: &Tool,
        condition: &Condition,
        facts: &Facts,
        easier: bool,
    ) -> Option<bool> {
        let is_blind = match self.given {
            Some(_) => self.hidden.iter().any(|name| condition.reads_argument(name)),
            None => condition.reads("args"),
        };
        if !is_blind {
            return condition.holds(facts);
        }
        let was = |held: &Option<bool>| self.has(&mark_of_condition(tool, condition, facts, *held));
        [Some(true), Some(false), None].into_iter().find(was).unwrap_or_else(|| {
            self.doubt.get_or_insert(self.gap);
            Some(easier == self.hopes)
        })
    }
}
