//! The chat service's side: the way there, the app's settings, its connections and its allowance.

use std::collections::BTreeSet;

use super::{Check, Daemon, Finding};
use crate::Status;
use crate::ports::{ChatError, ChatLink};

const SELF_MANAGE: &str = "application:application:self_manage";
const SCOPE_MISSING: i64 = 99_991_672;
const NO_BOT: [i64; 2] = [230_006, 234_007];
const ADDRESS_NOT_ALLOWED: i64 = 99_991_401;
/// The scopes that `im:message` includes.
const WITHIN_IM_MESSAGE: [&str; 2] = ["im:message:send_as_bot", "im:message:readonly"];
const PUBLISH: &str = "then publish a version";

/// A tenant scope that larkrein uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    /// As the developer console spells it.
    pub name: &'static str,
    /// What does not work without it.
    pub purpose: &'static str,
    /// Whether the bridge is of no use without it.
    pub required: bool,
}

/// What an app must be granted and subscribed to.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    /// Tenant scopes.
    pub scopes: &'static [Scope],
    /// Events. Without the first, nothing is heard.
    pub events: &'static [&'static str],
    /// Callbacks.
    pub callbacks: &'static [&'static str],
}

/// What the chat service says of an app. Each question can fail by itself.
#[derive(Clone, Debug)]
pub struct AppFacts {
    /// The scopes that are granted.
    pub scopes: Result<BTreeSet<String>, ChatError>,
    /// Whether its bot is enabled.
    pub has_bot: Result<bool, ChatError>,
    /// Its own settings.
    pub profile: Result<Profile, ChatError>,
    /// The events of the published version, if one is listed with them.
    pub events: Result<Option<BTreeSet<String>>, ChatError>,
    /// How many long connections it has.
    pub connections: Result<u64, ChatError>,
}

/// An app's own settings.
#[derive(Clone, Debug)]
pub struct Profile {
    /// Whether the tenant has it enabled.
    pub is_enabled: bool,
    /// Whether a version is online.
    pub is_published: bool,
    /// Whether a version waits for an administrator.
    pub is_in_review: bool,
    /// Not every answer has them.
    pub callbacks: Option<Callbacks>,
}

/// An app's callbacks tab.
#[derive(Clone, Debug)]
pub struct Callbacks {
    /// Whether they come over the long connection.
    pub use_long_connection: bool,
    /// Those that are subscribed.
    pub names: BTreeSet<String>,
}

/// An app as it should be.
#[derive(Clone, Debug)]
pub struct App {
    /// Its page in the developer console.
    pub console: String,
    /// What it needs.
    pub needs: Needs,
}

/// `proxy` is the name of the proxy variable that is set, if one is.
pub fn network(reached: Result<(), String>, host: &str, proxy: Option<&str>) -> Finding {
    let check = Check("network");
    let setting = proxy.map_or("no proxy is set".to_owned(), |name| format!("{name} is set"));
    let Err(cause) = reached else { return check.ok(format!("{host} answers; {setting}")) };
    let fix = match proxy {
        _ if cause.contains("certificate") => {
            "If a proxy or the deployment has its own authority, point SSL_CERT_FILE at its PEM file"
                .to_owned()
        }
        Some(name) => format!("Start the proxy, correct or unset {name}, or add {host} to NO_PROXY"),
        None => "Check the network and feishu.base_url; behind a proxy, set HTTPS_PROXY".to_owned(),
    };
    check.failed(format!("{host}: {cause}; {setting}"), fix)
}

/// The findings on the credentials and the brand. `brands` are the configured one and the other,
/// and `elsewhere` is what the other said, if it was asked.
pub fn sign_in(
    app_id: &str,
    [ours, other]: [&str; 2],
    here: &Result<(), ChatError>,
    elsewhere: Option<Result<(), ChatError>>,
) -> [Finding; 2] {
    let (credentials, brand) = (Check("credentials"), Check("brand"));
    let accepted = credentials.ok(format!("the secret of {app_id} is accepted"));
    match (here, elsewhere) {
        (Ok(()), _) => [accepted, brand.ok(format!("the app is where it is looked for ({ours})"))],
        (Err(_), Some(Ok(()))) => [
            accepted,
            brand.failed(
                format!("the app is on {other}, not on {ours}"),
                format!("Set brand = \"{other}\" under [feishu]"),
            ),
        ],
        (Err(ChatError::Misconfigured(code)), elsewhere) => [
            credentials.failed(
                format!("the id {app_id} and its secret are refused (code {code})"),
                "Copy both from the developer console, and run `larkrein setup --app-id ID`. FEISHU_APP_ID and FEISHU_APP_SECRET win over what is stored",
            ),
            brand.unknown(match elsewhere {
                None => "feishu.base_url is set, so the other brand is not asked".to_owned(),
                Some(Err(ChatError::Misconfigured(_))) => format!("{other} refuses them too"),
                Some(_) => format!("{other} does not answer"),
            }),
        ],
        (Err(error), _) => [credentials.unknown(error), brand.unknown(error)],
    }
}

fn unanswered(check: Check, error: &ChatError) -> Finding {
    match error {
        ChatError::Misconfigured(SCOPE_MISSING) => {
            check.unknown(format!("the app may not read its own settings; grant {SELF_MANAGE}"))
        }
        ChatError::Misconfigured(ADDRESS_NOT_ALLOWED) => check.failed(
            "the app's IP allowlist refuses this computer",
            "Add its public address under Security Settings in the developer console, or empty the list",
        ),
        error => check.unknown(error),
    }
}

fn lacking<'a>(needed: &[&'a str], present: &BTreeSet<String>) -> Vec<&'a str> {
    needed.iter().copied().filter(|name| !present.contains(*name)).collect()
}

impl App {
    /// The checks that [`settings`](Self::settings) makes.
    pub const CHECKS: [&str; 5] = ["bot", "scopes", "events", "callbacks", "version"];

    /// Judges what is set in the developer console.
    pub fn settings(&self, facts: &AppFacts) -> [Finding; 5] {
        let [bot, scopes, events, callbacks, version] = Self::CHECKS.map(Check);
        let has_bot = match &facts.has_bot {
            Err(ChatError::Misconfigured(code)) if NO_BOT.contains(code) => Ok(false),
            answer => answer.clone(),
        };
        let profile = facts.profile.as_ref();
        [
            (bot, has_bot.as_ref().map(|it| self.bot(bot, *it))),
            (scopes, facts.scopes.as_ref().map(|it| self.scopes(scopes, it))),
            (events, facts.events.as_ref().map(|it| self.events(events, it.as_ref()))),
            (callbacks, profile.map(|it| self.callbacks(callbacks, it.callbacks.as_ref()))),
            (version, profile.map(|it| self.version(version, it))),
        ]
        .map(|(check, judged)| judged.unwrap_or_else(|error| unanswered(check, error)))
    }

    fn bot(&self, check: Check, is_enabled: bool) -> Finding {
        let outcome = if is_enabled { Ok("enabled") } else { Err("the app's bot is not enabled") };
        check.tried(outcome, format!("Add the bot feature at {}, {PUBLISH}", self.console))
    }

    fn scopes(&self, check: Check, granted: &BTreeSet<String>) -> Finding {
        let is_granted = |name: &str| {
            granted.contains(name)
                || WITHIN_IM_MESSAGE.contains(&name) && granted.contains("im:message")
        };
        let missing = Vec::from_iter(self.needs.scopes.iter().filter(|it| !is_granted(it.name)));
        let names = Vec::from_iter(missing.iter().map(|it| it.name)).join(",");
        let told = missing.iter().map(|it| format!("{} (for {})", it.name, it.purpose));
        let found = format!("missing: {}", Vec::from_iter(told).join(", "));
        let fix = format!("Grant at {}/auth?q={names}&token_type=tenant, {PUBLISH}", self.console);
        match missing.iter().map(|it| it.required).max() {
            None => check.ok(format!("all {} are granted", self.needs.scopes.len())),
            Some(false) => check.warning(found, fix),
            Some(true) => check.failed(found, fix),
        }
    }

    fn events(&self, check: Check, subscribed: Option<&BTreeSet<String>>) -> Finding {
        let Some(subscribed) = subscribed else {
            return check.unknown("no published version is listed with its events");
        };
        let missing = lacking(self.needs.events, subscribed);
        let found = format!("the published version lacks {}", missing.join(", "));
        let fix = self.subscribe("events", &missing);
        match missing.first() {
            None => check.ok("subscribed; only `doctor --live` shows that they arrive"),
            first if first == self.needs.events.first() => check.failed(found, fix),
            Some(_) => check.warning(found, fix),
        }
    }

    fn callbacks(&self, check: Check, callbacks: Option<&Callbacks>) -> Finding {
        let Some(callbacks) = callbacks else {
            return check.unknown("Feishu does not list them; `doctor --live` tries a tap");
        };
        let missing = lacking(self.needs.callbacks, &callbacks.names);
        let outcome = match (callbacks.use_long_connection, missing.is_empty()) {
            (true, true) => Ok("subscribed, over the long connection"),
            (false, _) => Err("they do not use the long connection, so no button works".to_owned()),
            (true, false) => Err(format!("without {}, no button works", missing.join(", "))),
        };
        check.tried(outcome, self.subscribe("callbacks", self.needs.callbacks))
    }

    fn subscribe(&self, tab: &str, names: &[&str]) -> String {
        format!(
            "While larkrein runs, choose the long connection on the {tab} tab at {} and add {}, {PUBLISH}",
            self.console,
            names.join(", ")
        )
    }

    fn version(&self, check: Check, profile: &Profile) -> Finding {
        let approve = "Ask an administrator of the tenant to approve it";
        match profile {
            Profile { is_published: false, is_in_review: true, .. } => {
                check.failed("the first version is still in review", approve)
            }
            Profile { is_published: false, .. } => check.failed(
                "no version has been published",
                format!("Publish one at {}, with yourself in its availability range", self.console),
            ),
            Profile { is_enabled: false, .. } => check
                .failed("the app is disabled", "Ask an administrator of the tenant to enable it"),
            Profile { is_in_review: true, .. } => {
                check.warning("a newer version is in review, and does not apply yet", approve)
            }
            Profile { .. } => check.ok("published"),
        }
    }
}

/// Compares Feishu's count of connections with ours. Of replicas, any one may hold it.
pub fn connections(counted: &Result<u64, ChatError>, daemon: &Daemon, is_replica: bool) -> Finding {
    let check = Check("connection");
    let link = daemon.status().map(|status| &status.chat);
    let ours = match (link, daemon) {
        (Some(Some(ChatLink::Down(why))), _) => {
            return check.failed(
                format!("larkrein runs, but is not connected: {why}"),
                "It keeps trying. The long connection has a host of its own, which the proxy and firewall must let through",
            );
        }
        (Some(Some(ChatLink::Up)), _) => 1,
        _ if is_replica => 1,
        (_, Daemon::Stopped) => 0,
        _ => return check.unknown("the running larkrein has not said whether it is connected"),
    };
    match counted {
        Err(error) => unanswered(check, error),
        Ok(count) if *count > ours => check.failed(
            format!("{} connection(s) that are not this larkrein's take a share of the app's events", count - ours),
            "Stop whatever else uses this app (another computer, an old bot or plugin), or give it its own. One that has just died may be counted for some minutes",
        ),
        Ok(count) => check.ok(format!("Feishu counts {count}; nothing else takes the app's events")),
    }
}

/// `status` has larkrein's own count. Feishu tells of the tenant's only by refusing a call.
pub fn allowance(status: Result<Option<&Status>, &str>, facts: Option<&AppFacts>) -> Finding {
    let check = Check("allowance");
    let refusals = facts.map(|it| [it.has_bot.as_ref().err(), it.scopes.as_ref().err()]);
    let spent = ChatError::AllowanceSpent;
    let was_told = |status: &Status| status.chat_error == Some(spent.to_string());
    if refusals.unwrap_or_default().contains(&Some(&spent))
        || status.is_ok_and(|it| it.is_some_and(was_told))
    {
        return check.failed(
            "Feishu says that the tenant's API calls for this month are spent",
            "Wait for the 1st, or move the tenant to a paid plan",
        );
    }
    let (used, of) = match status {
        Err(why) => return check.unknown(why),
        Ok(None) => return check.ok("larkrein has counted no calls yet"),
        Ok(Some(status)) => (status.calls_this_month, status.monthly_calls),
    };
    let found =
        format!("{used} of {of} calls this month, without those of the tenant's other apps");
    if used < crate::machine::reserve_from(of) {
        return check.ok(found);
    }
    check.warning(
        format!("{found}; progress updates have stopped"),
        "If the tenant has more, raise delivery.monthly_calls; otherwise they return on the 1st",
    )
}
