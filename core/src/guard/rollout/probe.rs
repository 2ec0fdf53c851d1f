//! What a running guard tries on itself. No probe can reach an upstream or an approver, even through
//! a guard that lets every agent call every tool: each has an argument that no tool declares.

use serde_json::{Value, json};

use super::Check;
use crate::guard::manifest::{Piece, Template};
use crate::guard::state::Vault;
use crate::guard::{
    Attempt, Attempts, Caller, Entry, Event, Keyring, Manifest, Redactor, Status, Tool,
};
use crate::mask::spans;

/// Not a valid name, so no manifest has a tool of it.
const STRANGER: &str = "larkrein.probe";
const PHONE: &str = "13800138000";
const ID_NUMBER: &str = "11010519491231002X";
const PASSWORD: &str = "probe-Zq7w41xk";
const BROKEN: &str =
    "Make sure that nothing but the guard answers at its address, and read its log.";
const ENFORCE: &str = "Remove `shadow: true` from an agent, once `larkrein policy report` shows no \
                       would-be refusal that you do not want.";

/// A call to the guard's own listener, which it must refuse.
#[derive(Clone, Debug)]
pub struct Knock {
    /// Whose key it is sent with, if any.
    pub agent: Option<String>,
    /// The tool to call.
    pub tool: String,
    name: &'static str,
    expected: Status,
    in_shadow: bool,
}

impl Knock {
    /// Its arguments.
    pub fn arguments(&self) -> Value {
        json!({STRANGER: true})
    }

    /// What to make of the reply's HTTP status and body, or of why there was none.
    pub fn check(&self, reply: Result<(u16, Value), String>) -> Check {
        let who = self.agent.as_deref().unwrap_or("a caller with no key");
        let call = format!("{who} calling {}", self.tool);
        let found = reply.and_then(|(code, body)| match &body["status"] {
            status if *status == json!(self.expected) && code == self.expected.http_code() => {
                Ok(format!("{call} was refused as {}", status.as_str().unwrap_or_default()))
            }
            _ if self.in_shadow => Err(format!("{call} got past the grants, being in shadow")),
            _ => Err(format!("{call} was answered with HTTP {code}")),
        });
        Check::new(2, self.name, found, if self.in_shadow { ENFORCE } else { BROKEN })
    }
}

impl Entry {
    /// The record of a probe's refusal, which is no call of its agent's.
    #[must_use]
    pub fn into_probe(self) -> Self {
        Self { event: Event::Admin, note: format!("maturity probe: {}", self.note), ..self }
    }
}

fn has_written_secret(name: &str, template: &Template) -> bool {
    let texts = template.0.iter().filter_map(|it| match it {
        Piece::Text(text) => Some(text),
        Piece::Value(_) | Piece::Secret(_) => None,
    });
    let is_from_vault = template.0.iter().any(|it| matches!(it, Piece::Secret(_)));
    texts.into_iter().any(|text| {
        (!is_from_vault && spans::is_secret_field(name)) || !spans::secrets(text).is_empty()
    })
}

impl Manifest {
    /// An agent that is granted `tool`; one that is not in shadow, if there is any.
    pub(super) fn holder_of(&self, tool: &Tool) -> Option<&str> {
        let holders = self.agents().filter(|agent| self.offers(&Caller::new(agent), tool));
        holders.min_by_key(|agent| self.is_in_shadow(agent))
    }

    /// The calls that show whether the policy is enforced, and a failed check where none could.
    pub fn knocks(&self) -> (Vec<Knock>, Option<Check>) {
        let held = || self.tools().filter_map(|tool| Some((self.holder_of(tool)?, tool.name())));
        let Some((agent, tool)) = held().min_by_key(|(agent, _)| self.is_in_shadow(agent)) else {
            return (Vec::new(), Some(Check::manifest(Ok(self))));
        };
        let knock = |name, agent: Option<&str>, tool: &str, expected| Knock {
            agent: agent.map(str::to_owned),
            tool: tool.to_owned(),
            name,
            expected,
            in_shadow: false,
        };
        let mut knocks = vec![
            knock("no key", None, tool, Status::Unauthorized),
            knock("unknown tool", Some(agent), STRANGER, Status::Denied),
            knock("bad arguments", Some(agent), tool, Status::Invalid),
        ];
        let in_shadow = self.is_in_shadow(agent);
        let mut peers = self.agents().filter(|it| self.is_in_shadow(it) == in_shadow);
        let ungranted = peers.find_map(|agent| {
            let tool = self.tools().find(|tool| self.withholds(agent, tool))?;
            Some(Knock { in_shadow, ..knock("no grant", Some(agent), tool.name(), Status::Denied) })
        });
        let unenforced = (in_shadow && ungranted.is_none()).then(|| {
            Check::new(
                2,
                "no grant",
                Err("every agent with a tool is in shadow".to_owned()),
                ENFORCE,
            )
        });
        knocks.extend(ungranted);
        (knocks, unenforced)
    }

    /// Whether each secret that it uses comes out of `vault`, and none is written in it.
    pub fn probe_vault(&self, vault: &Vault) -> [Check; 2] {
        let used = self.secrets();
        let missing = Vec::from_iter(used.iter().copied().filter(|it| vault.get(it).is_err()));
        let resolved = match missing.join(", ") {
            names if names.is_empty() => {
                Ok(format!("it opens, and has all {} secret(s)", used.len()))
            }
            names => Err(format!("it lacks {names}")),
        };
        let set = format!("Run `larkrein secret set {}`.", missing.first().unwrap_or(&"NAME"));
        let written = match self.written_secrets(vault).join(", ") {
            places if places.is_empty() => Ok("none is written in the manifest".to_owned()),
            places => Err(format!("one is written in the manifest: {places}")),
        };
        let advice = "Put that credential in the vault with `larkrein secret set NAME`, write \
                      {secret:NAME} in its place, and rotate it.";
        [Check::new(3, "vault", resolved, &set), Check::new(3, "credentials", written, advice)]
    }

    fn written_secrets(&self, vault: &Vault) -> Vec<String> {
        let mut places = Vec::new();
        let mut look = |owner: &str, name: &str, template: &Template| {
            let is_copied = |piece: &Piece| matches!(piece, Piece::Text(text) if vault.values().any(|it| text.contains(it)));
            if has_written_secret(name, template) || template.0.iter().any(is_copied) {
                places.push(format!("{name} of {owner}"));
            }
        };
        for (tool, http) in self.tools().filter_map(|it| Some((it.name(), it.http.as_ref()?))) {
            look(tool, "url", &http.url);
            http.headers.iter().for_each(|(name, value)| look(tool, name, value));
        }
        for tool in self.tools() {
            let words = tool.run.iter().flatten().map(|word| word.0.with(""));
            let command = Template(vec![Piece::Text(Vec::from_iter(words).join(" "))]);
            look(tool.name(), "run", &command);
            tool.stdin.iter().for_each(|stdin| look(tool.name(), "stdin", &stdin.0));
            tool.env.iter().for_each(|(name, value)| look(tool.name(), name, &value.0));
        }
        for (owner, server) in &self.servers {
            look(owner, "command", &Template(vec![Piece::Text(server.command.join(" "))]));
            server.url.iter().for_each(|url| look(owner, "url", url));
            server.headers.iter().chain(&server.env).for_each(|(name, it)| look(owner, name, it));
        }
        places
    }

    /// Concludes a made-up reply as each tool's own. Some tools may be meant to show personal data,
    /// but not all, and none a credential.
    pub fn probe_masks(&self, keyring: &Keyring, vault: &Vault) -> Check {
        let secret = vault.values().next().unwrap_or(PASSWORD);
        let mut reply = json!({"phone": PHONE, "id": ID_NUMBER, "password": PASSWORD});
        reply[if secret == PASSWORD { "api_key" } else { "note" }] = secret.into();
        let (mut leaking, mut showing, mut masking) = (Vec::new(), Vec::new(), 0);
        for tool in self.tools().filter(|tool| tool.is_enabled()) {
            let mut attempts = Attempts::default();
            attempts.record(Some(tool), Attempt::Http(200, reply.to_string()), 0);
            let redactor = Redactor::new(keyring, self, vault, Some(tool));
            let answer = attempts.conclude(Some(tool), &redactor).answer;
            let shows = |value: &str| answer.as_ref().is_ok_and(|it| it.json.contains(value));
            if shows(PASSWORD) || shows(secret) {
                leaking.push(tool.name());
            } else if shows(PHONE) || shows(ID_NUMBER) {
                showing.push(tool.name());
            } else {
                masking += 1;
            }
        }
        let masked = format!("{masking} tool(s) mask a password, a phone and an ID number");
        let found = match (leaking.join(", "), showing.join(", ")) {
            (tools, _) if !tools.is_empty() => Err(format!("a password gets through {tools}")),
            (_, tools) if masking == 0 => {
                Err(format!("personal data gets through every tool: {tools}"))
            }
            (_, tools) if tools.is_empty() => Ok(masked),
            (_, tools) => Ok(format!("{masked}; personal data gets through {tools}")),
        };
        Check::new(4, "masking", found, "Take those masks out of the tools' `unmasked`.")
    }
}
