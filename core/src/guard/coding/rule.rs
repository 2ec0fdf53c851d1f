//! The manifest's `coding:` section. The default policy is written in the same syntax.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::deed::{Access, Deed, Survey};
use super::pattern::{CommandPattern, PathPattern, fits};
use super::place::{Ground, Target};
use super::{Decision, Disk, Places};
use crate::guard::ManifestError;
use crate::guard::manifest::{Name, refuse_blanks};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Section {
    pub(super) approvers: Vec<Name>,
    pub(super) rules: Vec<Rule>,
}

/// What "Allow for this task" covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum TaskScope {
    #[default]
    Exact,
    Rule,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    pub(super) name: Name,
    #[serde(deserialize_with = "crate::any_case")]
    pub(super) decision: Decision,
    pub(super) reason: Option<String>,
    pub(super) reason_zh: Option<String>,
    #[serde(default, deserialize_with = "crate::any_case")]
    pub(super) task_scope: TaskScope,
    agents: Option<Vec<Name>>,
    #[serde(default)]
    tools: Vec<Name>,
    #[serde(default)]
    hosts: Vec<Name>,
    #[serde(default)]
    commands: Vec<CommandPattern>,
    #[serde(default)]
    except_commands: Vec<CommandPattern>,
    /// Read, written or deleted.
    #[serde(default)]
    paths: Vec<PathPattern>,
    #[serde(default)]
    read: Vec<PathPattern>,
    #[serde(default)]
    write: Vec<PathPattern>,
    #[serde(default)]
    delete: Vec<PathPattern>,
    #[serde(default)]
    except_paths: Vec<PathPattern>,
    #[serde(default)]
    matches: Vec<Name>,
    #[serde(default)]
    not_matches: Vec<Name>,
}

fn stands_for(name: &Name, agent: &str) -> bool {
    fits(&name.to_lowercase(), &agent.to_lowercase())
}

impl Rule {
    pub(super) fn is_for(&self, agent: &str) -> bool {
        self.agents.as_ref().is_none_or(|agents| agents.iter().any(|it| stands_for(it, agent)))
    }

    /// What it decides on `deed`, if it speaks of it. Doubt counts against the deed: an `allow`
    /// needs the real path or program to match, and the others take any spelling.
    pub(super) fn decide(&self, deed: &Deed, ground: &Ground<'_>) -> Option<Decision> {
        let is_strict = self.decision != Decision::Allow;
        let lists = |names: &[Name], text: &str| {
            names.iter().any(|name| fits(&name.to_lowercase(), &text.to_lowercase()))
        };
        let speaks = match deed {
            Deed::Call { tool, .. } => lists(&self.tools, tool),
            Deed::Fetch { host } => lists(&self.hosts, host),
            Deed::Run(run) => {
                let has = |patterns: &[CommandPattern], is_wide: bool| {
                    (patterns.iter())
                        .any(|it| it.matches(&run.words) || is_wide && it.matches(&run.typed))
                };
                // Where only options were left out, the typed form is just as sure.
                let is_same_program = run.words.first() == run.typed.first();
                has(&self.commands, is_strict || is_same_program)
                    && !has(&self.except_commands, !is_strict)
            }
            Deed::Touch(access, target) => return self.decide_path(*access, target, ground),
            Deed::Unclear(_) => false,
        };
        speaks.then_some(self.decision)
    }

    fn decide_path(
        &self,
        access: Access,
        target: &Target,
        ground: &Ground<'_>,
    ) -> Option<Decision> {
        let is_strict = self.decision != Decision::Allow;
        let (listed, implied) = match access {
            Access::Look => return None,
            Access::Read | Access::Search => (&self.read, &[][..]),
            // Who may not read a file may not move it or hand it to a program either.
            Access::Write | Access::Rewrite => (&self.write, &self.read[..]),
            Access::Delete => (&self.delete, &self.write[..]),
        };
        let mut patterns =
            self.paths.iter().chain(listed).chain(implied.iter().filter(|_| is_strict));
        let covers = |pattern: &PathPattern, is_wide: bool| match is_wide {
            true => pattern.may_match(target, ground),
            false => pattern.surely_matches(target, ground),
        };
        if self.except_paths.iter().any(|it| covers(it, !is_strict)) {
            return None;
        }
        if patterns.clone().any(|it| covers(it, is_strict)) {
            return Some(self.decision);
        }
        let ceiling = access.over_contents().filter(|_| is_strict)?;
        patterns.any(|it| it.is_inside(target, ground)).then(|| self.decision.min(ceiling))
    }

    fn check(&self) -> Result<(), ManifestError> {
        self.name.check()?;
        if super::judge::is_built_in(&self.name) {
            return Err(self.name.fault("is the name of a built-in rule; choose another"));
        }
        let paths = [&self.paths, &self.read, &self.write, &self.delete];
        let has_paths = paths.iter().any(|it| !it.is_empty());
        if !has_paths && self.commands.is_empty() && self.tools.is_empty() && self.hosts.is_empty()
        {
            return Err(self.name.fault(
                "needs `commands`, `tools`, `hosts`, `paths`, `read`, `write` or `delete`",
            ));
        }
        if self.agents.as_ref().is_some_and(Vec::is_empty) {
            return Err(self
                .name
                .fault("has no one in `agents`; leave it out to mean every agent"));
        }
        if let Some(host) = self.hosts.iter().find(|host| host.contains('/')) {
            return Err(host.fault("is not a host; write it like docs.rs or *.example.com"));
        }
        if let Some(tool) = self.tools.iter().find(|tool| tool.contains(['(', ' '])) {
            return Err(tool.fault("is not a tool's name; put commands under `commands`"));
        }
        if let Some(example) = self.matches.iter().find(|it| !self.speaks_of(it)) {
            return Err(example.fault(format!("should match the rule {}, but does not", self.name)));
        }
        let stray = self.not_matches.iter().find(|it| self.speaks_of(it));
        stray.map_or(Ok(()), |it| {
            Err(it.fault(format!("should not match the rule {}, but does", self.name)))
        })
    }

    /// Tries `example` as a command, a tool's name and a host.
    fn speaks_of(&self, example: &str) -> bool {
        let places = Places { home: "/home/user".into(), ..Places::default() };
        let cwd = Path::new("/workspace");
        let ground = Ground::new(&places, cwd, &BareDisk);
        let mut survey = Survey::new(&ground);
        survey.shell(example, cwd);
        survey.note(Deed::Call { tool: example.to_owned(), is_known: false });
        survey.note(Deed::Fetch { host: example.to_owned() });
        let touches = survey.deeds.iter().flat_map(|deed| deed.guessed(Access::Write));
        touches.chain(survey.deeds.iter().cloned()).any(|it| self.decide(&it, &ground).is_some())
    }
}

/// Has only the folders at the top, so that examples mean the same on every machine.
pub(super) struct BareDisk;

impl Disk for BareDisk {
    fn link(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    fn exists(&self, path: &Path) -> bool {
        path.iter().count() <= 2
    }

    fn names(&self, _: &Path, _: usize) -> Vec<String> {
        Vec::new()
    }
}

impl Section {
    /// One for each name in a rule's `agents` that is none of `known`.
    pub(crate) fn unknown_agents(&self, known: &[&str]) -> Vec<ManifestError> {
        let names = self.rules.iter().flat_map(|rule| rule.agents.iter().flatten());
        let unknown = names.filter(|name| !known.iter().any(|agent| stands_for(name, agent)));
        let kind = "a coding agent here, so the rule misses it";
        unknown.filter_map(|name| name.among(kind, known.iter().copied()).err()).collect()
    }

    /// Differs whenever the rules do.
    pub(crate) fn spelled_out(&self) -> String {
        format!("{:?}", self.rules)
    }

    /// `plain` is the section as it was written, and `approvers` are the manifest's.
    pub(crate) fn check<'a>(
        &self,
        plain: &serde_json::Value,
        approvers: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<(), ManifestError> {
        self.approvers.iter().try_for_each(|it| it.among("an approver", approvers.clone()))?;
        let mut names = std::collections::BTreeSet::new();
        for (index, rule) in self.rules.iter().enumerate() {
            refuse_blanks(&rule.name, &plain["rules"][index])?;
            if !names.insert(&rule.name) {
                return Err(rule.name.fault("is the name of an earlier rule too"));
            }
            rule.check()?;
        }
        Ok(())
    }
}
