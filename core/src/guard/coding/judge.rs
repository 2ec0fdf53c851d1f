//! From deeds to a ruling. For each deed, the first of these that speaks of it decides:
//! the protection of larkrein's own things, the manifest's rules, the default policy, or else a person.

use std::sync::LazyLock;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::deed::{Access, Deed, Run, Survey};
use super::pattern::fits;
use super::place::{Ground, Target};
use super::rule::{Rule, Section, TaskScope};
use super::{Action, Decision, Disk, Places, Ruling};
use crate::guard::Manifest;
use crate::guard::manifest::read_yaml;

const DEFAULT_TEXT: &str = include_str!("default.yaml");
static DEFAULT: LazyLock<Section> =
    LazyLock::new(|| read_yaml(DEFAULT_TEXT).expect("a test reads the default policy"));

/// Programs that stop or replace a service which is named to them.
const STOPPERS: &str = "pkill|killall|systemctl|launchctl|service|supervisorctl";

/// A decision on one deed, and its grounds.
#[derive(Clone, Copy)]
struct Finding<'a> {
    decision: Decision,
    rule: &'a str,
    reason: Option<&'a str>,
    reason_zh: Option<&'a str>,
    /// What exactly was not understood.
    detail: Option<&'a str>,
    task_scope: TaskScope,
}

const fn built_in(
    decision: Decision,
    rule: &'static str,
    reason: &'static str,
    reason_zh: &'static str,
) -> Finding<'static> {
    let (reason, reason_zh) = (Some(reason), Some(reason_zh));
    Finding { decision, rule, reason, reason_zh, detail: None, task_scope: TaskScope::Exact }
}

const OWN: Finding<'_> = built_in(
    Decision::Deny,
    "larkrein_itself",
    "It touches larkrein's own configuration, state or commands, which only the user may do.",
    "涉及 larkrein 自身的配置、状态或命令，只能由用户本人操作。",
);
const AROUND_OWN: Finding<'_> = built_in(
    Decision::Ask,
    "around_larkrein",
    "It reads a whole folder that holds larkrein's own files.",
    "会读取整个目录，其中有 larkrein 自身的文件。",
);
const UNCLEAR: Finding<'_> = built_in(
    Decision::Ask,
    "not_understood",
    "The rules cannot tell what it would do.",
    "规则无法判断它会做什么。",
);
const UNLISTED: Finding<'_> = built_in(
    Decision::Ask,
    "unlisted",
    "No rule allows this command, tool or host.",
    "没有规则放行这个命令、工具或网站。",
);
const OUTSIDE: Finding<'_> = built_in(
    Decision::Ask,
    "outside_workspace",
    "It may change or delete something that is not inside the workspace.",
    "可能修改或删除工作区之外的内容，或工作区本身。",
);
const HARMLESS: Finding<'_> =
    built_in(Decision::Allow, "harmless", "It changes nothing.", "不会改动任何内容。");

/// Whether `name` is that of a rule which is part of the engine.
pub(super) fn is_built_in(name: &str) -> bool {
    [OWN, AROUND_OWN, UNCLEAR, UNLISTED, OUTSIDE, HARMLESS].iter().any(|it| it.rule == name)
}

struct Judge<'a> {
    agent: &'a str,
    rules: &'a [Rule],
    ground: &'a Ground<'a>,
}

impl<'a> Judge<'a> {
    fn strictest(&self, rules: &'a [Rule], deed: &Deed) -> Option<Finding<'a>> {
        let findings = rules.iter().filter(|rule| rule.is_for(self.agent)).filter_map(|rule| {
            Some(Finding {
                decision: rule.decide(deed, self.ground)?,
                rule: &rule.name,
                reason: rule.reason.as_deref(),
                reason_zh: rule.reason_zh.as_deref(),
                detail: None,
                task_scope: rule.task_scope,
            })
        });
        findings.rev().max_by_key(|finding| finding.decision)
    }

    fn protect_path(&self, access: Access, target: &Target) -> Option<Finding<'a>> {
        let installed = self.ground.installed.iter().filter(|_| access >= Access::Write);
        let mut protected = self.ground.own.iter().chain(installed);
        if protected.clone().any(|it| it.may_hold(target)) {
            return Some(OWN);
        }
        let ceiling = access.over_contents().filter(|_| protected.any(|it| target.may_hold(it)))?;
        Some(if ceiling == Decision::Deny { OWN } else { AROUND_OWN })
    }

    fn protect_commands(run: &Run) -> Option<Finding<'a>> {
        let (program, arguments) = run.typed.split_first()?;
        let is_stopped =
            fits(STOPPERS, program) && arguments.iter().any(|it| it.contains("larkrein"));
        (program == "larkrein" || is_stopped).then_some(OWN)
    }

    fn weigh(&self, deed: &Deed, findings: &mut Vec<Finding<'a>>) {
        findings.extend(match deed {
            Deed::Touch(access, target) => self.protect_path(*access, target),
            Deed::Run(run) => Self::protect_commands(run),
            Deed::Call { .. } | Deed::Fetch { .. } | Deed::Unclear(_) => None,
        });
        let users = self.strictest(self.rules, deed);
        let default = self.strictest(&DEFAULT.rules, deed);
        findings.push(users.or(default).unwrap_or(match deed {
            Deed::Call { is_known: true, .. }
            | Deed::Run(Run { is_wrapper: true, .. })
            | Deed::Touch(Access::Look | Access::Read | Access::Search, _) => HARMLESS,
            Deed::Touch(Access::Write | Access::Rewrite | Access::Delete, _) => OUTSIDE,
            Deed::Call { .. } | Deed::Run(_) | Deed::Fetch { .. } => UNLISTED,
            Deed::Unclear(what) => Finding { detail: Some(what), ..UNCLEAR },
        }));
        let Deed::Run(run) = deed else { return };
        let allows = |it: Option<Finding<'_>>| it.is_some_and(|it| it.decision == Decision::Allow);
        if !allows(default) && !run.is_wrapper && self.ground.is_named_in(&run.typed.join(" ")) {
            findings.push(OWN);
        }
        // A command that the user allows may work outside the workspace, but on nothing protected.
        for touch in deed.guessed(Access::Write) {
            let mut found = Vec::new();
            self.weigh(&touch, &mut found);
            let is_guess = |it: &Finding<'_>| it.rule == OUTSIDE.rule;
            let needs_no_guess = allows(users) || !allows(default);
            findings.extend(found.into_iter().filter(|it| !(is_guess(it) && needs_no_guess)));
        }
    }
}

impl Manifest {
    /// Whether a coding agent's tool call may run, must wait for a person, or may not.
    pub fn judge_action(&self, action: Action<'_>, places: &Places, disk: &dyn Disk) -> Ruling {
        let ground = Ground::new(places, action.cwd, disk);
        let mut survey = Survey::new(&ground);
        let shown = survey.action(action);
        let judge = Judge { agent: action.agent, rules: &self.coding.rules, ground: &ground };
        let mut findings = Vec::new();
        survey.deeds.iter().for_each(|deed| judge.weigh(deed, &mut findings));
        let is_opaque =
            |it: &Deed| matches!(it, Deed::Unclear(_) | Deed::Call { is_known: false, .. });
        let is_unlisted = findings.iter().any(|it| it.rule == UNLISTED.rule);
        if (is_unlisted || survey.deeds.iter().any(is_opaque)) && ground.is_named_in(&shown) {
            findings.push(OWN);
        }
        // Among equals, a rule that was written for the case says most.
        let is_specific = |it: &Finding<'_>| ![HARMLESS.rule, UNLISTED.rule].contains(&it.rule);
        let rank =
            |it: &&Finding<'_>| (it.decision, it.task_scope == TaskScope::Exact, is_specific(it));
        let worst = *findings.iter().rev().max_by_key(rank).unwrap_or(&UNCLEAR);
        let mut stops = findings.iter().filter(|it| it.decision != Decision::Allow);
        let scope_is_rule =
            worst.task_scope == TaskScope::Rule && stops.all(|it| it.rule == worst.rule);
        let scope = match scope_is_rule {
            true => json!([action.agent, worst.rule]),
            false => json!([action.agent, action.tool, action.cwd.to_string_lossy(), shown]),
        };
        let (reason, reason_zh) = worst.reasons();
        Ruling {
            decision: worst.decision,
            rule: worst.rule.to_owned(),
            reason,
            reason_zh,
            shown,
            scope: hex::encode(Sha256::digest(scope.to_string())),
            scope_is_rule,
        }
    }

    /// The approvers named in `coding.approvers`, each with its `open_id`.
    pub fn coding_approvers(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let named = self.coding.approvers.iter();
        named.filter_map(|name| Some((&**name, self.approvers.get(name)?.open_id.as_deref())))
    }
}

impl Finding<'_> {
    /// In English and in Chinese.
    fn reasons(&self) -> (String, String) {
        let (does, does_zh) = match self.decision {
            Decision::Allow => ("allows it", "放行此操作"),
            Decision::Ask => ("asks a person first", "要求先确认"),
            Decision::Deny => ("forbids it", "禁止此操作"),
        };
        let (given, given_zh) = (self.reason.or(self.reason_zh), self.reason_zh.or(self.reason));
        let reason = given.map_or_else(|| format!("The rule {} {does}.", self.rule), str::to_owned);
        let detail = self.detail.map(|what| format!(" It has {what}.")).unwrap_or_default();
        let reason_zh =
            given_zh.map_or_else(|| format!("规则 {} {does_zh}。", self.rule), str::to_owned);
        (reason + &detail, reason_zh)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_policy_passes_the_checks_of_a_manifest() {
        DEFAULT.check(&read_yaml(DEFAULT_TEXT).unwrap(), [].into_iter()).unwrap();
    }
}
