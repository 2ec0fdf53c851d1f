//! One tool's entry.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::command::Exact;
use super::parameter::Parameters;
use super::{Condition, Language, Name, Rate, Sandbox, Template};
use crate::guard::egress::Network;

/// What calling a tool can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SideEffect {
    /// Nothing, so it runs unasked and may be repeated.
    #[serde(alias = "read-only", alias = "read_only", alias = "read only")]
    Readonly,
    /// It changes something, so it asks by default.
    Mutating,
    /// It is off until enabled, and then needs two approvers.
    Dangerous,
}

/// A tool of the manifest.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub(crate) name: Name,
    #[serde(default)]
    pub(crate) description: String,
    pub(crate) domain: Option<Name>,
    #[serde(default)]
    pub(crate) parameters: Parameters,
    #[serde(deserialize_with = "crate::any_case")]
    pub(crate) side_effect: SideEffect,
    enabled: Option<bool>,
    #[serde(default)]
    pub(crate) allowed_agents: Vec<Name>,
    pub(crate) when: Option<Condition>,
    pub(crate) requires_approval: Option<bool>,
    pub(crate) ask_when: Option<Condition>,
    pub(crate) approvers: Option<Vec<Name>>,
    pub(crate) rate_limit: Option<Rate>,
    pub(crate) daily_cap: Option<u32>,
    #[serde(default = "default_timeout_ms")]
    pub(super) timeout_ms: u64,
    /// The upstream takes a repeat with the same `Idempotency-Key` as the same request.
    #[serde(default)]
    pub(crate) idempotent: bool,
    #[serde(default = "default_max_reply_kb")]
    pub(crate) max_reply_kb: usize,
    #[serde(default)]
    pub(crate) unmasked: Vec<Name>,
    pub(crate) fallback: Option<Value>,
    pub(crate) rollback: Option<Rollback>,
    pub(super) function: Option<Name>,
    pub(crate) http: Option<Http>,
    pub(super) mcp: Option<Mcp>,
    pub(crate) run: Option<Vec<Exact>>,
    /// The interpreter of each language that it runs.
    pub(crate) code: Option<BTreeMap<Language, String>>,
    pub(crate) stdin: Option<Exact>,
    #[serde(default)]
    pub(crate) env: BTreeMap<String, Exact>,
    /// Always there for a tool with `run` or `code`, once the manifest is read.
    pub(crate) sandbox: Option<Sandbox>,
    /// A hash of its entry, which an approval is bound to.
    #[serde(skip)]
    pub(crate) fingerprint: String,
}

fn default_timeout_ms() -> u64 {
    10_000
}

fn default_max_reply_kb() -> usize {
    256
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Http {
    #[serde(deserialize_with = "crate::any_case")]
    pub(crate) method: Method,
    pub(crate) url: Template,
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, Template>,
    /// Parameters that go to the query even though the method has a body.
    #[serde(default)]
    pub(crate) query: Vec<Name>,
    /// The private addresses that its host may lead to.
    #[serde(default)]
    pub(crate) network: Network,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Method {
    Get,
    Post,
    Put,
    Patch,
    Delete,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Mcp {
    pub(super) server: Name,
    tool: Option<String>,
}

/// The call that undoes a tool's work.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rollback {
    pub(crate) tool: Name,
    #[serde(default)]
    pub(crate) arguments: BTreeMap<Name, Argument>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) enum Argument {
    Filled(Template),
    Fixed(Value),
}

impl TryFrom<Value> for Argument {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => text.try_into().map(Self::Filled),
            value => Ok(Self::Fixed(value)),
        }
    }
}

/// What carries out a tool's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Executor<'a> {
    /// The function of this name in the program that embeds the guard.
    Function(&'a str),
    /// An HTTP API.
    Http,
    /// A command in a sandbox.
    Sandbox,
    /// An MCP server.
    Mcp {
        /// Its name in the manifest.
        server: &'a str,
        /// The tool's name there.
        tool: &'a str,
    },
}

impl Tool {
    /// The name that agents call it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What calling it can do.
    pub fn side_effect(&self) -> SideEffect {
        self.side_effect
    }

    /// How long a call may take, all attempts together.
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }

    /// What carries out its calls.
    pub fn executor(&self) -> Executor<'_> {
        if let Some(function) = &self.function {
            return Executor::Function(function);
        }
        let other = if self.sandbox.is_some() { Executor::Sandbox } else { Executor::Http };
        self.mcp.as_ref().map_or(other, |mcp| Executor::Mcp {
            server: &mcp.server,
            tool: mcp.tool.as_deref().unwrap_or(&self.name),
        })
    }

    /// Whether calling it changes nothing.
    pub fn is_readonly(&self) -> bool {
        self.side_effect == SideEffect::Readonly
    }

    /// Whether it declares a call that undoes it.
    pub fn has_rollback(&self) -> bool {
        self.rollback.is_some()
    }

    /// Whether it is switched on, which a dangerous one is not by default.
    pub fn is_enabled(&self) -> bool {
        self.enabled.unwrap_or(self.side_effect != SideEffect::Dangerous)
    }

    /// How many people must allow every call.
    pub(crate) fn approvals_needed(&self) -> usize {
        match self.side_effect {
            SideEffect::Dangerous => 2,
            _ => self.requires_approval.unwrap_or(!self.is_readonly()).into(),
        }
    }
}
