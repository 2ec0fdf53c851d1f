//! From a tool's entry to its sandbox, and from a permitted call to its command.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{Interpreter, Limit, Limits, Mount, SYSTEM_PATH};
use crate::guard::egress::Network;
use crate::guard::manifest::{Language, Piece, Sandbox, Template};
use crate::guard::request::plain;
use crate::guard::state::Vault;
use crate::guard::{Permit, Refusal, Status, Tool};

/// Linux takes no longer argument.
const COMMAND_LIMIT_BYTES: usize = 128 << 10;
/// Read past a tool's cap, so that a secret that lies across it is still recognised.
pub(super) const MARGIN_BYTES: usize = 16 << 10;

/// The sandbox that a tool asks for.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    tool: &'a Tool,
    sandbox: &'a Sandbox,
}

impl Tool {
    /// Its sandbox, if it has `run` or `code`.
    pub fn sandbox(&self) -> Option<Plan<'_>> {
        Some(Plan { tool: self, sandbox: self.sandbox.as_ref()? })
    }
}

impl<'a> Plan<'a> {
    /// The image, if it is a container.
    pub fn image(self) -> Option<&'a str> {
        self.sandbox.image.as_deref()
    }

    /// How many containers are started ahead of their calls.
    pub fn pool(self) -> usize {
        self.sandbox.pool.unwrap_or(1)
    }

    /// What it may reach.
    pub fn network(self) -> &'a Network {
        &self.sandbox.network
    }

    /// Its `files`.
    pub fn mounts(self, manifest_folder: &Path, home: &Path) -> Vec<Mount> {
        self.sandbox.files.iter().map(|entry| Mount::of(entry, manifest_folder, home)).collect()
    }

    /// The programs that the manifest itself names, and no caller.
    pub fn programs(self) -> Vec<String> {
        let first = self.tool.run.iter().flat_map(|words| words.first());
        let written = first.filter(|it| it.0.values().next().is_none()).map(|it| it.0.with(""));
        written.chain(self.tool.code.iter().flat_map(BTreeMap::values).cloned()).collect()
    }

    /// Its limits on a system that could limit them all, of which `enforceable` are set up. The
    /// default share of processors may be missing: the timeout bounds that harm.
    ///
    /// # Errors
    /// If one that it needs is not enforceable. The message includes `fix`.
    pub fn limits(self, enforceable: &[Limit], fix: &str) -> Result<Limits, String> {
        Limits::settle(self.sandbox, enforceable, &[Limit::Memory, Limit::Processes], fix)
    }

    /// Its limits under Seatbelt, which has none.
    ///
    /// # Errors
    /// If one is written in the manifest.
    pub fn seatbelt_limits(self) -> Result<Limits, String> {
        Limits::settle(self.sandbox, &[], &[], "On macOS, only a tool with an `image` has limits.")
    }

    /// How much of each of its two outputs is kept.
    pub fn kept_bytes(self) -> usize {
        (self.tool.max_reply_kb << 10) + MARGIN_BYTES
    }
}

/// One call's command. It holds secrets, so it cannot be printed.
#[derive(Clone)]
pub struct Launch {
    words: Vec<String>,
    env: BTreeMap<String, String>,
    stdin: String,
}

fn invalid(reason: String) -> Refusal {
    Refusal::new(Status::Invalid, reason)
}

fn fill(template: &Template, arguments: &Value, vault: &Vault) -> Result<String, Refusal> {
    let piece = |piece: &Piece| match piece {
        Piece::Text(text) => Ok(text.clone()),
        Piece::Secret(name) => vault.get(name).map(str::to_owned),
        Piece::Value(name) => Ok(arguments.get(name).map(plain).unwrap_or_default()),
    };
    template.0.iter().map(piece).collect()
}

impl Permit {
    /// The command of a tool that has a sandbox.
    ///
    /// # Errors
    /// If a secret is not in the vault, or an argument cannot be passed as plain data.
    pub fn launch(&self, vault: &Vault) -> Result<Launch, Refusal> {
        let (tool, filled) = (&self.tool, |it| fill(it, &self.arguments, vault));
        let (words, stdin) = match &tool.code {
            Some(programs) => {
                let language = Language::deserialize(&self.arguments["language"]);
                let program = &programs[&language.expect("the parameter admits no other")];
                (vec![program.clone(), "-".to_owned()], plain(&self.arguments["code"]))
            }
            None => {
                let stdin = tool.stdin.as_ref().map(|it| filled(&it.0)).transpose()?;
                (self.words(vault)?, stdin.unwrap_or_default())
            }
        };
        let env = tool.env.iter().map(|(name, value)| Ok((name.clone(), filled(&value.0)?)));
        let env: BTreeMap<_, _> = env.collect::<Result<_, Refusal>>()?;
        let texts = words.iter().chain(env.values());
        if words.is_empty() || texts.clone().any(|text| text.contains('\0')) {
            return Err(invalid("A command cannot be empty or hold a NUL character.".to_owned()));
        }
        if texts.map(|text| text.len() + 1).sum::<usize>() > COMMAND_LIMIT_BYTES {
            return Err(invalid(format!(
                "The command is over {COMMAND_LIMIT_BYTES} bytes. Send less; a tool takes more \
                 only through `stdin`."
            )));
        }
        Ok(Launch { words, env, stdin })
    }

    fn words(&self, vault: &Vault) -> Result<Vec<String>, Refusal> {
        let (mut words, mut takes_options) = (Vec::new(), true);
        for word in self.tool.run.iter().flatten().map(|word| &word.0) {
            if word.values().any(|name| self.arguments.get(name).is_none()) {
                continue;
            }
            let [Piece::Value(name)] = &word.0[..] else {
                takes_options &= word.with("") != "--";
                words.push(fill(word, &self.arguments, vault)?);
                continue;
            };
            let value = &self.arguments[name];
            for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                let is_option =
                    takes_options && item.as_str().is_some_and(|it| it.starts_with('-'));
                if is_option && !self.tool.parameters[&**name].has_stated_form() {
                    let reason = "cannot start with `-`: the program would take it for an option";
                    return Err(invalid(format!("`{name}` {reason}.")));
                }
                words.push(plain(item));
            }
        }
        Ok(words)
    }
}

/// One word for [`ENTRY`](super::ENTRY), on one line.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''").replace('\n', "'\"$nl\"'"))
}

impl Launch {
    /// The program, as the manifest or the call has it.
    pub fn program(&self) -> &str {
        &self.words[0]
    }

    /// Runs the real program behind a shim, with its neighbours on `PATH`.
    pub fn use_interpreter(&mut self, interpreter: &Interpreter) {
        self.words[0] = interpreter.program.display().to_string();
        let folder = interpreter.program.parent().unwrap_or(&interpreter.program).display();
        self.env.entry("PATH".to_owned()).or_insert_with(|| format!("{folder}:{SYSTEM_PATH}"));
    }

    /// All of the sandbox's input: the line that [`ENTRY`](super::ENTRY) reads, then the command's.
    pub fn input(&self, proxy_port: Option<u16>) -> Vec<u8> {
        let mut env = BTreeMap::from([("LANG", "C.UTF-8".to_owned())]);
        if let Some(port) = proxy_port {
            let names = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
            env.extend(names.map(|name| (name, format!("http://127.0.0.1:{port}"))));
            env.insert("NODE_USE_ENV_PROXY", "1".to_owned());
        }
        env.extend(self.env.iter().map(|(name, value)| (name.as_str(), value.clone())));
        let env = env.iter().map(|(name, value)| format!(" {name}={}", quoted(value)));
        let words = self.words.iter().map(|word| format!(" {}", quoted(word)));
        let (env, words) = (String::from_iter(env), String::from_iter(words));
        format!("export HOME=\"$PWD\"{env}; exec{words}\n{}", self.stdin).into_bytes()
    }
}
