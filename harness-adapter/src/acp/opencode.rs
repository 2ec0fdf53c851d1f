//! Makes opencode ask. It has no mode for that, and by default runs everything unasked.
//!
//! Its last matching rule wins, and rules from the environment normally come last, where an "ask"
//! would override a user's "deny". But a rule that is also named under `tools` moves to the front.
//! So ours are named there, as wildcards that share a key with none of the user's, and act as
//! defaults below every `permission` rule in the user's own files. One case remains: a tool that
//! those files switch off under the deprecated `tools` key comes earlier still, and so asks.
//!
//! Every agent gets these variables, since a wrapper script hides which one it is.

use std::collections::BTreeMap;
use std::io;

use serde_json::value::RawValue;

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const PERMISSION: &str = "OPENCODE_PERMISSION";

/// Subagents are off because opencode never passes their requests on, and then waits for ever.
const RULES: &str = r#""bas?":"ask","edi?":"ask","webfetc?":"ask","tas?":"deny""#;
const TO_THE_FRONT: &str = r#""bas?":true,"edi?":true,"webfetc?":true,"tas?":false"#;
/// MCP tools are named `server_tool`. Only the gate waits for their arguments before it asks.
const MCP_RULE: (&str, &str) = (r#","*_*":"ask""#, r#","*_*":true"#);
/// Our rule for edits would otherwise override the plan agent's ban on them.
const PLAN_ONLY: &str = r#""plan":{"permission":{"edi?":"deny"}}"#;

/// The variables to set, given those that the agent would otherwise see.
pub(super) fn asking_env(
    is_gated: bool,
    inherited: impl Fn(&str) -> Option<String>,
) -> io::Result<[(&'static str, String); 2]> {
    let inherited = |name| inherited(name).filter(|it| !it.is_empty()).unwrap_or("{}".into());
    let invalid =
        |name| io::Error::other(format!("{name} must be a JSON object, with no comments"));
    let (rule, to_the_front) = if is_gated { MCP_RULE } else { ("", "") };
    let config = extend_config(&inherited(CONFIG), &format!("{TO_THE_FRONT}{to_the_front}"))
        .ok_or_else(|| invalid(CONFIG))?;
    let rules = prepend(&format!("{RULES}{rule}"), &inherited(PERMISSION))
        .ok_or_else(|| invalid(PERMISSION))?;
    Ok([(CONFIG, config), (PERMISSION, rules.get().to_owned())])
}

fn extend_config(config: &str, to_the_front: &str) -> Option<String> {
    let mut config: BTreeMap<String, Box<RawValue>> = serde_json::from_str(config).ok()?;
    for (key, members) in [("tools", to_the_front), ("mode", PLAN_ONLY)] {
        let extended = prepend(members, config.get(key).map_or("{}", |theirs| theirs.get()))?;
        config.insert(key.to_owned(), extended);
    }
    serde_json::to_string(&config).ok()
}

/// Works on the text, since parsing would sort the user's rules.
fn prepend(members: &str, object: &str) -> Option<Box<RawValue>> {
    let rest = object.trim_start().strip_prefix('{')?.trim_start();
    let comma = if rest.starts_with('}') { "" } else { "," };
    RawValue::from_string(format!("{{{members}{comma}{rest}")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_rules_keep_their_order_and_come_after_ours() {
        let theirs = r#""bash":{"rm *":"allow","*":"deny"}}"#;
        let [(_, config), (_, rules)] = asking_env(false, |name| match name {
            CONFIG => Some(format!(r#"{{"permission":{{{theirs},"tools":{{"bash":false}}}}"#)),
            _ => Some(format!("{{{theirs}")),
        })
        .unwrap();
        assert!(config.contains(theirs), "{config}");
        assert!(config.contains(&format!(r#"{TO_THE_FRONT},"bash":false"#)), "{config}");
        assert_eq!(rules, format!("{{{RULES},{theirs}"));
    }

    #[test]
    fn a_configuration_that_cannot_be_merged_is_not_replaced() {
        let error = asking_env(false, |_| Some("// mine\n{}".into())).unwrap_err();
        assert!(error.to_string().starts_with(CONFIG));
    }
}
