//! What is to be added to the configuration. It is settled before an app is made, so that no
//! question or fault can come between the scan and the saving.

use std::path::{Path, PathBuf};

use larkrein_core::Language;
use larkrein_core::command::path_argument;
use larkrein_harness_adapter::{Dsh, DshSettings, DshSettingsError};
use toml_edit::Array;

use super::options::Options;
use super::words::Words;
use crate::config::Draft;
use crate::failure::Failure;
use crate::{installed, terminal};

pub(super) const USERS: &str = "access.allowed_open_ids";
const WORKSPACES: &str = "access.allowed_workspaces";

pub(super) struct Plan {
    words: Words,
    names_language: bool,
    /// The first is the default, unless the file has one.
    agents: Vec<Agent>,
    /// Canonical.
    folders: Vec<PathBuf>,
    /// The port of a guard that is to be added.
    pub(super) guard_port: Option<u16>,
    /// A guard that runs alone is only given its app: no agent is added, and no one allowed.
    pub(super) is_only_the_app: bool,
}

struct Agent {
    name: String,
    /// Empty for a dsh that is only attached to.
    command: Vec<String>,
    url: Option<String>,
}

impl Plan {
    pub(super) fn make(words: Words, draft: &Draft, options: &Options) -> Result<Self, Failure> {
        let has_guard = cfg!(feature = "gateway") && draft.is_new && !options.no_guard;
        let wishes = [&options.agents, &options.workspaces, &options.allowed];
        let is_only_the_app = draft.had("gateway")
            && draft.list("agents").is_empty()
            && options.app_id.is_some()
            && !options.pair
            && wishes.iter().all(|it| it.is_empty());
        let (agents, folders) = match is_only_the_app {
            true => (Vec::new(), Vec::new()),
            false => (
                agents(words, draft, &options.agents)?,
                folders(words, draft, &options.workspaces)?,
            ),
        };
        Ok(Self {
            words,
            names_language: draft.is_new || options.language.is_some(),
            agents,
            folders,
            is_only_the_app,
            guard_port: has_guard.then(free_port).transpose()?,
        })
    }

    /// `feishu` holds the keys and values of that section.
    pub(super) fn apply(&self, draft: &mut Draft, feishu: &[(&str, &str)], users: &[String]) {
        let words = self.words;
        if self.names_language {
            draft.add("language", code(words.0), &words.about_language());
        }
        let mut names = draft.list("agents");
        names.extend(self.agents.iter().map(|agent| agent.name.clone()));
        if let Some(first) = names.first().filter(|first| names.iter().any(|it| it != *first)) {
            draft.add("default_agent", first, &words.about_default_agent());
        }
        for (key, value) in feishu {
            let comment = if *key == "brand" { words.about_brand() } else { String::new() };
            draft.add(&format!("feishu.{key}"), *value, &comment);
        }
        if self.is_only_the_app {
            return;
        }
        draft.add(USERS, Array::new(), &words.about_users());
        users.iter().for_each(|user| draft.append(USERS, user));
        if draft.is_new {
            draft.add("access.allowed_groups", Array::new(), &words.about_groups());
        }
        draft.add(WORKSPACES, Array::new(), &words.about_workspaces());
        if let Some(first) = self.folders.first().filter(|_| draft.list(WORKSPACES).is_empty()) {
            draft.add(
                "access.default_workspace",
                shortened(first),
                &words.about_default_workspace(),
            );
        }
        for folder in &self.folders {
            if !draft.folders(WORKSPACES).contains(folder) {
                draft.append(WORKSPACES, &shortened(folder));
            }
        }
        self.agents.iter().for_each(|agent| agent.add_to(draft, words));
        if let Some(port) = self.guard_port {
            draft.add("gateway.listen", format!("127.0.0.1:{port}"), &words.about_listen());
            draft.add("gateway.manifest", super::MANIFEST, "");
        }
    }
}

pub(super) fn code(language: Language) -> &'static str {
    match language {
        Language::Zh => "zh",
        Language::En => "en",
    }
}

fn is_address(typed: &str) -> bool {
    typed.starts_with("http://") || typed.starts_with("https://")
}

impl Agent {
    /// From a known name, the address of a dsh, or a command.
    fn from_typed(words: Words, typed: &str) -> Result<Self, Failure> {
        let typed = typed.trim();
        if is_address(typed) {
            return Ok(Self { name: "dsh".into(), command: Vec::new(), url: Some(typed.into()) });
        }
        let mut known = installed::KNOWN.iter();
        let mut command: Vec<String> = match known.find(|it| it.0.eq_ignore_ascii_case(typed)) {
            Some((_, command)) => command.iter().map(|word| (*word).to_owned()).collect(),
            None => typed.split_whitespace().map(String::from).collect(),
        };
        let program = command.first().cloned().unwrap_or_default();
        let found = installed::locate(&program);
        let found = found.ok_or_else(|| Failure::usage(words.no_program(&program)))?;
        let file = program.rsplit('/').next().unwrap_or_default();
        if file != program {
            command[0] = shortened(&found);
        }
        let known = installed::KNOWN.iter().find(|(_, command)| command[0] == file);
        let name = known.map_or(file, |(name, _)| name).replace('.', "-");
        Ok(Self { name, command, url: None })
    }

    /// Refuses an address or a command that the file would win over. A bare name fits any command.
    fn require_agreement(&self, words: Words, draft: &Draft) -> Result<(), Failure> {
        let is_usual = installed::KNOWN.iter().any(|(_, usual)| self.command == *usual);
        let (key, wanted) = match &self.url {
            Some(url) => ("url", std::slice::from_ref(url)),
            None if is_usual => return Ok(()),
            None => ("command", self.command.as_slice()),
        };
        let key = format!("agents.{}.{key}", self.name);
        if draft.had(&key) && draft.list(&key) != wanted {
            return Err(Failure::usage(words.agent_differs(key)));
        }
        Ok(())
    }

    fn add_to(&self, draft: &mut Draft, words: Words) {
        let (key, is_dsh) = (|key| format!("agents.{}.{key}", self.name), self.name == "dsh");
        draft.add(&key("kind"), if is_dsh { "dsh" } else { "acp" }, "");
        if let Some(url) = &self.url {
            draft.add(&key("url"), url, &words.about_dsh_address());
        }
        if !self.command.is_empty() {
            let comment = if is_dsh { words.about_dsh_command() } else { String::new() };
            draft.add(&key("command"), Array::from_iter(&self.command), &comment);
        }
    }
}

fn agents(words: Words, draft: &Draft, typed: &[String]) -> Result<Vec<Agent>, Failure> {
    let mut names = draft.list("agents");
    let (discovers, mut agents) = (typed.is_empty() && names.is_empty(), Vec::new());
    let found = installed::agents().filter(|_| discovers).map(String::from);
    for typed in typed.iter().cloned().chain(found) {
        let agent = Agent::from_typed(words, &typed)?;
        agent.require_agreement(words, draft)?;
        let is_rival = |other: &Agent| {
            other.name == agent.name
                && other.url.is_some() == agent.url.is_some()
                && (&other.url, &other.command) != (&agent.url, &agent.command)
        };
        if agents.iter().any(is_rival) {
            return Err(Failure::usage(words.agent_twice(&agent.name)));
        }
        if !names.contains(&agent.name) {
            names.push(agent.name.clone());
        }
        agents.push(agent);
    }
    if names.is_empty() {
        let programs: Vec<_> = installed::KNOWN.iter().map(|(_, command)| command[0]).collect();
        return Err(Failure::usage(words.no_agent(programs.join(", "))));
    }
    let listed = names.join(", ");
    terminal::done(words.agents(&listed));
    // One that the file lacks may have been taken out on purpose.
    let unused = installed::agents().filter(|name| !names.iter().any(|it| it == name));
    unused.filter(|_| typed.is_empty()).for_each(|name| terminal::say(words.also_installed(name)));
    if !discovers || !terminal::is_interactive() {
        return Ok(agents);
    }
    if names.len() > 1 {
        let chosen = ask_until(&words.ask_default_agent(&listed, &names[0]), |typed| {
            let named = |name: &String| typed.is_empty() || name.eq_ignore_ascii_case(typed);
            names.iter().position(named).ok_or_else(|| words.one_of(&listed))
        })?;
        agents[..=chosen].rotate_right(1);
    }
    if let Some(dsh) = agents.iter_mut().find(|agent| agent.name == "dsh") {
        dsh.url = ask_until(&words.ask_dsh_address(), |typed| {
            // The whole of the line that dsh printed will do.
            let address = typed.split_whitespace().find(|word| is_address(word));
            match address {
                None if !typed.is_empty() => Err(words.not_an_address()),
                address => Ok(address.map(String::from)),
            }
        })?;
        // A dsh on another computer is only attached to.
        if let Some(url) = dsh.url.clone() {
            let settings =
                DshSettings { url, command: Some(dsh.command.clone()), ..DshSettings::default() };
            if matches!(Dsh::new(settings), Err(DshSettingsError::CommandElsewhere)) {
                dsh.command.clear();
            }
        }
    }
    Ok(agents)
}

/// Asks again for as long as `read` has an objection.
pub(super) fn ask_until<T>(
    question: &str,
    read: impl Fn(&str) -> Result<T, String>,
) -> Result<T, Failure> {
    loop {
        match read(&terminal::ask(question)?) {
            Ok(answer) => return Ok(answer),
            Err(objection) => terminal::notice(objection),
        }
    }
}

fn folders(words: Words, draft: &Draft, typed: &[String]) -> Result<Vec<PathBuf>, Failure> {
    let read = |typed: &str| folder(typed).ok_or_else(|| words.not_a_folder(typed));
    if !typed.is_empty() || !draft.list(WORKSPACES).is_empty() {
        return typed.iter().map(|typed| read(typed).map_err(Failure::usage)).collect();
    }
    if !terminal::is_interactive() {
        return Err(Failure::usage(words.no_folder()));
    }
    // The whole home folder is allowed only if someone types it.
    let is_narrow = |path: &PathBuf| !home().is_some_and(|home| home.starts_with(path));
    let usual =
        [".", "~/code", "~/projects", "~/src"].into_iter().filter_map(folder).find(is_narrow);
    let offer = usual.as_deref().map(|path| format!("[{}]", shortened(path))).unwrap_or_default();
    let first = ask_until(words.ask_folder(offer).trim_end(), |typed| {
        usual.clone().filter(|_| typed.is_empty()).map_or_else(|| read(typed), Ok)
    })?;
    let another = |typed: &str| (!typed.is_empty()).then(|| read(typed)).transpose();
    let more = std::iter::from_fn(|| ask_until(&words.ask_another_folder(), another).transpose());
    std::iter::once(Ok(first)).chain(more).collect()
}

fn home() -> Option<PathBuf> {
    dirs::home_dir()?.canonicalize().ok()
}

/// As typed, pasted in quotes, or dragged into the terminal, which escapes its spaces.
fn folder(typed: &str) -> Option<PathBuf> {
    let typed = PathBuf::from(path_argument(typed.trim()).replace("\\ ", " "));
    let path = match typed.strip_prefix("~") {
        Ok(rest) => home()?.join(rest),
        Err(_) => typed,
    };
    path.canonicalize().ok().filter(|path| path.is_dir() && path.to_str().is_some())
}

/// With `~` for the home folder.
pub(super) fn shortened(path: &Path) -> String {
    let below = home().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    below.as_deref().unwrap_or(path).display().to_string()
}

/// The usual port or a neighbour: one that the system picks could be any client's tomorrow.
fn free_port() -> Result<u16, Failure> {
    let is_free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
    (7310..7410).find(is_free).ok_or_else(|| {
        Failure::failed(
            "no port from 7310 to 7409 is free for the guard; free one, or give --no-guard",
        )
    })
}
