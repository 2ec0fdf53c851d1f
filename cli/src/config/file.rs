//! The shape of the configuration file. An unknown key is an error.

use std::collections::BTreeMap;

use larkrein_core::{CardSettings, DeliverySettings, Language, Retention, any_case};
use larkrein_transport_feishu::Brand;
use serde::Deserialize;
use toml::Spanned;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    pub(super) state_dir: Option<Spanned<String>>,
    #[serde(deserialize_with = "any_case")]
    pub(super) language: Language,
    pub(super) default_agent: Option<Spanned<String>>,
    pub(super) snapshots: bool,
    pub(super) keep_awake: bool,
    pub(super) feishu: Option<FeishuSection>,
    #[cfg(feature = "gateway")]
    pub(super) gateway: Option<crate::guard::Section>,
    pub(super) access: AccessSection,
    pub(super) agents: BTreeMap<Spanned<String>, AgentSection>,
    pub(super) cards: CardSettings,
    pub(super) delivery: DeliverySettings,
    pub(super) retention: Retention,
}

impl Default for File {
    fn default() -> Self {
        Self {
            state_dir: None,
            language: Language::default(),
            default_agent: None,
            snapshots: true,
            keep_awake: true,
            feishu: None,
            #[cfg(feature = "gateway")]
            gateway: None,
            access: AccessSection::default(),
            agents: BTreeMap::new(),
            cards: CardSettings::default(),
            delivery: DeliverySettings::default(),
            retention: Retention::default(),
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FeishuSection {
    #[serde(deserialize_with = "any_case")]
    pub(crate) brand: Brand,
    pub(crate) base_url: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AccessSection {
    pub(super) allowed_open_ids: Vec<Spanned<String>>,
    pub(super) allowed_groups: Vec<Spanned<String>>,
    pub(super) allowed_workspaces: Vec<Spanned<String>>,
    pub(super) default_workspace: Option<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AgentSection {
    #[serde(deserialize_with = "any_case")]
    pub(super) kind: Kind,
    pub(super) url: Option<String>,
    pub(super) command: Option<Vec<Spanned<String>>>,
    #[serde(default)]
    pub(super) env: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) confine: bool,
    #[serde(default)]
    pub(super) readable: Vec<Spanned<String>>,
    #[serde(default)]
    pub(super) writable: Vec<Spanned<String>>,
    pub(super) mode: Option<String>,
    pub(super) provider: Option<String>,
    pub(super) model: Option<String>,
    pub(super) effort: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Dsh,
    Acp,
}
