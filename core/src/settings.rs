//! What the operator chose. Every tunable has a default; access has none and starts closed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::{Error as _, IntoDeserializer};
use serde::{Deserialize, Deserializer};

use crate::ports::ModelChoice;
use crate::{AgentName, Body, ChatId, UserId};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// Everything that configures a bridge.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Of everything the bot says.
    pub language: Language,
    /// Who may do what, where.
    pub access: Access,
    /// Each agent, with the model for its new sessions if one is configured.
    pub agents: BTreeMap<AgentName, Option<ModelChoice>>,
    /// Used when a message names no agent.
    pub default_agent: AgentName,
    /// Whether to snapshot the workspace around each task, for `/diff` and `/undo`.
    pub snapshots: bool,
    /// What cards show.
    pub cards: CardSettings,
    /// How messages come and go.
    pub delivery: DeliverySettings,
    /// How long rows stay.
    pub retention: Retention,
    /// Values to mask wherever they appear, besides those of the chat adapter.
    pub secrets: Vec<Body>,
    /// The embedding program's chat commands by name, each with its line for `/help`.
    pub commands: BTreeMap<String, String>,
}

impl Settings {
    /// The defaults, for one agent.
    pub fn new(agent: AgentName, access: Access) -> Self {
        Self {
            language: Language::default(),
            access,
            agents: BTreeMap::from([(agent.clone(), None)]),
            default_agent: agent,
            snapshots: true,
            cards: CardSettings::default(),
            delivery: DeliverySettings::default(),
            retention: Retention::default(),
            secrets: Vec::new(),
            commands: BTreeMap::new(),
        }
    }
}

/// The language of chat text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    /// Simplified Chinese.
    #[default]
    Zh,
    /// English.
    En,
}

/// Allowlists. An empty one allows nothing. Paths are canonical.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// Who may drive agents.
    pub users: BTreeSet<UserId>,
    /// The groups in which they may do so, by mentioning the bot.
    pub groups: BTreeSet<ChatId>,
    /// The folders in and under which agents may work.
    pub roots: Vec<PathBuf>,
    /// Where text starts a session when the chat has none.
    pub default_workspace: Option<PathBuf>,
}

impl Access {
    /// Whether the canonical `workspace` is a root or lies under one, by whole components.
    pub fn allows(&self, workspace: &Path) -> bool {
        self.roots.iter().any(|root| workspace.starts_with(root))
    }
}

/// How much a task card says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProgressDetail {
    /// The activity in plain words.
    Concise,
    /// Also its object and duration, and the agent's last remarks.
    #[default]
    Summary,
    /// Also token use.
    Full,
}

/// The `[cards]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CardSettings {
    /// How much a task card says.
    #[serde(deserialize_with = "any_case")]
    pub progress_detail: ProgressDetail,
    /// The least time between two updates of one card.
    #[serde(deserialize_with = "duration")]
    pub throttle: Duration,
    /// Whether tools' arguments appear on cards.
    pub show_commands: bool,
    /// Whether the answer is typed into the task card as it comes.
    pub streaming: bool,
    /// How long a request waits before its owner is buzzed; zero is never.
    #[serde(deserialize_with = "duration")]
    pub buzz_after: Duration,
}

impl Default for CardSettings {
    fn default() -> Self {
        Self {
            progress_detail: ProgressDetail::default(),
            throttle: Duration::from_secs(1),
            show_commands: true,
            streaming: false,
            buzz_after: Duration::from_secs(3 * MINUTE),
        }
    }
}

/// The `[delivery]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DeliverySettings {
    /// A message older than this runs only when its sender confirms it.
    #[serde(deserialize_with = "duration")]
    pub freshness: Duration,
    /// The first pause after a failed call; each further one is twice as long.
    #[serde(deserialize_with = "duration")]
    pub retry_after: Duration,
    /// Attempts in a row before the chat rests.
    pub attempts: std::num::NonZeroU32,
    /// How long it rests.
    #[serde(deserialize_with = "duration")]
    pub rest: Duration,
    /// The tenant's API calls a month. Progress updates stop at nine tenths of it.
    pub monthly_calls: u64,
}

impl Default for DeliverySettings {
    fn default() -> Self {
        Self {
            freshness: Duration::from_secs(10 * MINUTE),
            retry_after: Duration::from_millis(500),
            attempts: std::num::NonZeroU32::new(4).expect("4 is not zero"),
            rest: Duration::from_secs(30),
            monthly_calls: 10_000,
        }
    }
}

/// The `[retention]` section: how long finished rows are kept (`_keep`), when unfinished ones
/// expire (`_expire`), and how many a table holds (`_cap`).
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[expect(missing_docs, reason = "the struct's doc explains the three suffixes")]
pub struct Retention {
    #[serde(deserialize_with = "past_redelivery")]
    pub inbound_keep: Duration,
    #[serde(deserialize_with = "duration")]
    pub inbound_expire: Duration,
    pub inbound_cap: usize,
    #[serde(deserialize_with = "duration")]
    pub deliveries_keep: Duration,
    #[serde(deserialize_with = "duration")]
    pub deliveries_expire: Duration,
    pub deliveries_cap: usize,
    #[serde(deserialize_with = "duration")]
    pub approvals_keep: Duration,
    #[serde(deserialize_with = "duration")]
    pub approvals_expire: Duration,
    pub approvals_cap: usize,
    #[serde(deserialize_with = "duration")]
    pub cursors_keep: Duration,
    pub cursors_cap: usize,
}

impl Default for Retention {
    fn default() -> Self {
        let (day, week) = (Duration::from_secs(DAY), Duration::from_secs(7 * DAY));
        Self {
            inbound_keep: week,
            inbound_expire: day,
            inbound_cap: 50_000,
            deliveries_keep: week,
            deliveries_expire: day,
            deliveries_cap: 10_000,
            approvals_keep: day,
            approvals_expire: day,
            approvals_cap: 1_000,
            cursors_keep: week,
            cursors_cap: 10_000,
        }
    }
}

/// Reads a lower-case keyword as people type it: in any letter case, with stray spaces.
///
/// # Errors
/// If it is none of the keywords of `T`.
pub fn any_case<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(input)?.trim().to_lowercase().into_deserializer())
}

/// Reads a duration such as `"500ms"` or `"7d"`, for serde's `deserialize_with`.
///
/// # Errors
/// If it is none, with advice.
pub fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let advice = "write a duration in quotes with its unit, such as \"500ms\", \"10m\" or \"7d\"";
    let text = String::deserialize(input).map_err(|_| D::Error::custom(advice))?;
    // Upper case is refused with the rest: "1M" could be a minute or a month.
    text.trim()
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
        .and_then(Duration::try_from)
        .map_err(|_| D::Error::custom(format!("{text:?} is not a duration; {advice}")))
}

fn past_redelivery<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let keep = duration(input)?;
    if keep < Duration::from_secs(8 * HOUR) {
        return Err(D::Error::custom(
            "Feishu redelivers a message for over 7 hours, so write at least \"8h\"",
        ));
    }
    Ok(keep)
}
