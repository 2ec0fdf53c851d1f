//! What an app can read about itself. None of it opens the long connection.

use std::collections::BTreeSet;

use larkrein_core::doctor::{AppFacts, Callbacks, Profile};
use larkrein_core::ports::ChatError;
use reqwest::Method;
use serde_json::Value;

use super::{Api, Call, token};
use crate::inbound::{items, nonempty};

fn get(route: &'static str) -> Call<'static> {
    Call::new(Method::GET, route, &[])
}

fn names<'a>(values: impl Iterator<Item = &'a Value>) -> BTreeSet<String> {
    values.filter_map(nonempty).map(Into::into).collect()
}

impl Api {
    /// Asks for a token, since that is free, and takes any answer of Feishu's as a yes.
    pub(crate) async fn reach(&self) -> Result<(), String> {
        let call = token::call(&self.settings);
        let url = call.url(&self.network).map_err(|error| error.to_string())?;
        let answer = self.network.exchange(call.request(&self.network, url)).await;
        let answer = answer.map_err(|failure| failure.to_string())?;
        let stranger = || format!("something else answers, with HTTP {}", answer.status.as_u16());
        answer.json()["code"].as_i64().map(drop).ok_or_else(stranger)
    }

    pub(crate) async fn inspect(&self) -> AppFacts {
        let (scopes, has_bot, profile, events, connections) = tokio::join!(
            self.scopes(),
            self.has_bot(),
            self.profile(),
            self.events(),
            self.connections()
        );
        AppFacts { scopes, has_bot, profile, events, connections }
    }

    pub(crate) async fn connections(&self) -> Result<u64, ChatError> {
        let reply = self.call(get("event/v1/connection")).await?;
        reply["data"]["online_instance_cnt"].as_u64().ok_or(ChatError::Ambiguous)
    }

    async fn scopes(&self) -> Result<BTreeSet<String>, ChatError> {
        let reply = self.call(get("application/v6/scopes")).await?;
        let granted = items(&reply["data"]["scopes"]).iter().filter(|it| it["grant_status"] == 1);
        Ok(names(granted.map(|it| &it["scope_name"])))
    }

    async fn has_bot(&self) -> Result<bool, ChatError> {
        Ok(self.call(get("bot/v3/info")).await?["bot"]["activate_status"] == 2)
    }

    async fn profile(&self) -> Result<Profile, ChatError> {
        let reply = self.call(get("application/v6/applications/me").query("lang", "zh_cn")).await?;
        let app = &reply["data"]["app"];
        let callbacks = &app["callback_info"];
        Ok(Profile {
            is_enabled: app["status"].as_i64().ok_or(ChatError::Ambiguous)? == 1,
            is_published: nonempty(&app["online_version_id"]).is_some(),
            is_in_review: nonempty(&app["unaudit_version_id"]).is_some(),
            callbacks: nonempty(&callbacks["callback_type"]).map(|kind| Callbacks {
                use_long_connection: kind == "websocket",
                names: names(items(&callbacks["subscribed_callbacks"]).iter()),
            }),
        })
    }

    async fn events(&self) -> Result<Option<BTreeSet<String>>, ChatError> {
        let route = "application/v6/applications/{}/app_versions";
        let call = Call::new(Method::GET, route, &[self.settings.app_id.as_str()]);
        // The newest come first, and only one of them can be unpublished.
        let reply = self.call(call.query("lang", "zh_cn").query("page_size", "2")).await?;
        let is_online = |it: &&Value| it["status"] == 1 && nonempty(&it["publish_time"]).is_some();
        let online = items(&reply["data"]["items"]).iter().find(is_online);
        let events = online.and_then(|version| version["event_infos"].as_array());
        Ok(events.map(|events| names(events.iter().map(|it| &it["event_type"]))))
    }
}
