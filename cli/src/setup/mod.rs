//! `larkrein setup`: from nothing to a configuration that is known to work. Each step saves what
//! it has, so a second run goes on where the first one stopped.

mod app;
mod options;
mod plan;
mod proof;
mod qr;
mod words;

use std::path::Path;
use std::time::Duration;

use larkrein_core::Language;

use self::app::{App, Finder};
pub(crate) use self::options::{EXAMPLES, Options, duration};
use self::plan::{Plan, USERS, ask_until, shortened};
use self::proof::greet;
pub(crate) use self::proof::{pair, random};
pub(crate) use self::words::Words;
use crate::config::{self, Config, Draft};
use crate::credentials::Credentials;
use crate::failure::Failure;
use crate::line::Line;
use crate::save::Target;
use crate::terminal::{self, Progress};

const MANIFEST: &str = "tools.yaml";
const WAIT: Duration = Duration::from_secs(600);

/// What bare `larkrein` does before it runs: set-up, if there is no configuration or no app, and
/// someone to ask. With no one, running says what is missing.
pub(crate) async fn if_needed(
    file: Option<&Path>,
    base_url: Option<String>,
) -> Result<(), Failure> {
    let path = config::locate(file)?;
    let lacks_app = |config: Config| {
        !config.agents.is_empty() && matches!(Credentials::find(&config.state_dir), Ok(None))
    };
    let options = Options { base_url, ..Options::default() };
    if terminal::is_interactive() && (!path.exists() || Config::load(file).is_ok_and(lacks_app)) {
        let (words, _) = set_up(&path, &options).await?;
        terminal::say(words.now_write());
    } else if options.base_url.is_some() && path.exists() {
        // Or a private deployment's secret would go to the file's host.
        if Config::load(file)?.feishu.base_url != options.base_url {
            return Err(Failure::usage(format!(
                "--base-url is only for a first run; set feishu.base_url in {} instead",
                path.display()
            )));
        }
    }
    Ok(())
}

pub(crate) async fn run(file: Option<&Path>, options: &Options) -> Result<(), Failure> {
    let (words, is_running) = set_up(&config::locate(file)?, options).await?;
    let flag = file.map(|file| format!(" --config {}", file.display())).unwrap_or_default();
    let start = || words.now_run(format_args!("larkrein{flag}"));
    terminal::say(if is_running { words.needs_restart() } else { start() });
    Ok(())
}

/// Also returns whether a daemon was found running.
async fn set_up(path: &Path, options: &Options) -> Result<(Words, bool), Failure> {
    let mut draft = Draft::open(path)?;
    let words = Words(language(&draft, options)?);
    require_agreement(words, path, &draft, options, None)?;
    let plan = Plan::make(words, &draft, options)?;
    let mut trial = Draft::open(path)?;
    plan.apply(&mut trial, &[], &options.allowed);
    // A line number has to be that of the file as it is.
    let own_fault = || Config::load(Some(path)).err().filter(|it| it.message.contains(", line "));
    trial.check().map_err(|fault| own_fault().unwrap_or(fault))?;
    if trial.is_changed() {
        Target::prepare(path)?;
    }

    let app = Finder { words, draft: &draft, options }.obtain().await?;
    let mut newcomers = options.allowed.clone();
    newcomers.splice(..0, app.owner.iter().map(ToString::to_string));
    let names_brand = draft.is_new || app.brand != draft.feishu.brand;
    let mut feishu = Vec::from_iter(names_brand.then(|| ("brand", app.brand.name())));
    feishu.extend(options.base_url.as_deref().map(|url| ("base_url", url)));
    // The file may have been edited during the wait for the scan.
    draft = Draft::open(path)?;
    plan.apply(&mut draft, &feishu, &newcomers);
    let manifest = path.with_file_name(MANIFEST);
    if plan.guard_port.is_some() && !manifest.exists() {
        Target::prepare(&manifest)?.write(&words.manifest())?;
    }
    let config = draft.save()?;
    terminal::done(words.saved(shortened(path)));
    newcomers.iter().for_each(|user| terminal::done(words.allowed(user)));
    require_agreement(words, path, &draft, options, Some(&app))?;

    let earlier = draft.list(USERS).into_iter().filter(|_| !app.is_another);
    let someone = newcomers.into_iter().chain(earlier).next().filter(|_| !options.pair);
    if plan.is_only_the_app || (someone.is_some() && options.no_greeting) {
        return Ok((words, crate::control::is_answering(&config.state_dir).await));
    }
    let connecting = Progress::start(words.connecting());
    let line = Line::open(&config, &app.credentials).await?;
    drop(connecting);
    let wait = options.wait.unwrap_or(WAIT);
    let in_chat = async {
        let user = match someone {
            Some(user) => user.into(),
            None => {
                let user = proof::pair(&line, words, &config.settings.access.users, wait).await?;
                let mut draft = Draft::open(path)?;
                draft.append(USERS, user.as_str());
                draft.save()?;
                terminal::done(words.allowed(&user));
                user
            }
        };
        if options.no_greeting { Ok(()) } else { greet(&line, words.0, user, wait).await }
    };
    let outcome = in_chat.await.map(|()| (words, line.is_through_daemon()));
    line.close().await.and(outcome)
}

fn language(draft: &Draft, options: &Options) -> Result<Language, Failure> {
    let usual = terminal::language();
    match options.language {
        Some(language) => Ok(language),
        None if !draft.is_new => Ok(draft.language),
        None if !terminal::is_interactive() => Ok(usual),
        None => {
            let question = format!("语言 / Language (zh, en)? [{}]", plan::code(usual));
            ask_until(&question, |typed| match typed.to_lowercase().as_str() {
                "" => Ok(usual),
                "中文" | "chinese" => Ok(Language::Zh),
                "english" => Ok(Language::En),
                typed => options::keyword(typed).map_err(|_| Words(usual).one_of("zh, en")),
            })
        }
    }
}

/// Refuses to go on with a flag or an app that the file contradicts, since the file would win.
fn require_agreement(
    words: Words,
    path: &Path,
    draft: &Draft,
    options: &Options,
    app: Option<&App>,
) -> Result<(), Failure> {
    let brand = app.map(|app| app.brand).or(options.brand);
    let wishes = [
        ("language", options.language.map(plan::code), Some(plan::code(draft.language))),
        ("feishu.brand", brand.map(|it| it.name()), Some(draft.feishu.brand.name())),
        ("feishu.base_url", options.base_url.as_deref(), draft.feishu.base_url.as_deref()),
    ];
    for (key, wanted, set) in wishes {
        if let Some(wanted) = wanted.filter(|_| draft.had(key) && wanted != set) {
            let wanted = format!("{wanted:?}");
            return Err(Failure::usage(words.disagrees(path.display(), key, wanted)));
        }
    }
    Ok(())
}
