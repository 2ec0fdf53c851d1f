//! `larkrein demo`: the real bridge on a temporary state folder, between a stand-in for Feishu
//! with a chat page and either the scripted agent or the user's own. The guard runs beside it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use larkrein_core::{Access, AgentName, Language, Settings};
use larkrein_harness_adapter::{AcpSettings, DshSettings};
use larkrein_runtime::Handle;
use larkrein_sim::agent::{SUGGESTIONS, sample_project};
use larkrein_sim::feishu::{self, Feishu};
use larkrein_sim::page::{self, ChatPage, PageOptions};
use larkrein_sim::shop::ShopAgents;

use crate::config::{Agent, Config, DSH_URL, FeishuSection};
use crate::credentials::Credentials;
use crate::failure::Failure;
use crate::{daemon, output};

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Drive a real agent: `dsh`, the address that a running dsh printed, or an ACP command such
    /// as "opencode acp" [default: a scripted agent]
    #[arg(long)]
    agent: Option<String>,
    /// The folder to work in [default: a sample project that is deleted afterwards]
    #[arg(long, value_name = "DIR", requires = "agent")]
    workspace: Option<PathBuf>,
    /// The language of the page and of the bot [default: zh if LANG starts with it, else en]
    #[arg(long, value_parser = ["zh", "en"], ignore_case = true)]
    language: Option<String>,
    /// Type answers into the task card as they come
    #[arg(long)]
    streaming: bool,
}

fn agent(
    wanted: Option<&str>,
    scratch: &Path,
    workspace: &Path,
) -> Result<(AgentName, Agent), Failure> {
    let dsh = |url: &str, command| {
        let (url, state_dir) = (url.to_owned(), scratch.join("state"));
        (
            "dsh".into(),
            Agent::Dsh(DshSettings {
                url,
                command,
                state_dir,
                stop_with_us: true,
                ..DshSettings::default()
            }),
        )
    };
    let acp = |name: &str, command| {
        (
            name.into(),
            Agent::Acp(AcpSettings {
                command,
                workspaces: vec![workspace.to_owned()],
                ..AcpSettings::default()
            }),
        )
    };
    let words: Vec<String> =
        wanted.unwrap_or_default().split_whitespace().map(String::from).collect();
    Ok(match words.as_slice() {
        [] => {
            let us = std::env::current_exe().map_err(Failure::failed)?;
            let command = [us.as_path(), Path::new("scripted-agent"), &scratch.join("agent")];
            acp("scripted", command.map(|word| word.to_string_lossy().into_owned()).to_vec())
        }
        [url] if url.starts_with("http://") || url.starts_with("https://") => dsh(url, None),
        [program] if Path::new(program).ends_with("dsh") => dsh(DSH_URL, Some(words)),
        [program, ..] => acp(program.rsplit('/').next().unwrap_or(program), words.clone()),
    })
}

fn page_options(chinese: bool, real_agent: Option<&AgentName>) -> PageOptions {
    let banner = match (chinese, real_agent) {
        (true, None) => "演示：这个页面是飞书的替身，智能体按脚本行事，没有模型。桥接程序、文件改动和命令都是真的。".to_owned(),
        (true, Some(name)) => format!("演示：这个页面是飞书的替身。桥接程序和智能体（{name}）都是真的。"),
        (false, None) => "Demo: this page is a stand-in for Feishu, and the agent follows a script, with no model. The bridge, the file edits and the commands are real.".to_owned(),
        (false, Some(name)) => format!("Demo: this page is a stand-in for Feishu. The bridge and the agent ({name}) are real."),
    };
    let scripted = SUGGESTIONS.iter().filter(|_| real_agent.is_none());
    let prompts = scripted
        .map(|prompt| if chinese { prompt.zh } else { prompt.en })
        .chain(["/diff", "/undo", "/ls", "/help"]);
    let language = if chinese { page::Language::Zh } else { page::Language::En };
    PageOptions { banner, prompts: prompts.map(String::from).collect(), language }
}

pub(crate) async fn run(options: Options) -> Result<(), Failure> {
    let scratch =
        tempfile::Builder::new().prefix("larkrein-demo-").tempdir().map_err(Failure::failed)?;
    let workspace = options.workspace.clone().unwrap_or_else(|| scratch.path().join("sample"));
    if options.workspace.is_none() {
        sample_project(&workspace).map_err(Failure::failed)?;
    }
    let not_a_folder =
        || Failure::usage(format!("--workspace {} is not a folder", workspace.display()));
    let workspace =
        workspace.canonicalize().ok().filter(|path| path.is_dir()).ok_or_else(not_a_folder)?;
    let (name, agent) = agent(options.agent.as_deref(), scratch.path(), &workspace)?;
    let chinese = match &options.language {
        Some(language) => language.eq_ignore_ascii_case("zh"),
        None => crate::terminal::language() == Language::Zh,
    };

    let stand_in = Feishu::with(feishu::Options { real_time: true, ..feishu::Options::default() })
        .map_err(Failure::failed)?;
    let page_options = page_options(chinese, options.agent.as_ref().map(|_| &name));
    let access = Access {
        users: [feishu::USER.into()].into(),
        groups: [feishu::GROUP.into()].into(),
        roots: vec![workspace.clone()],
        default_workspace: Some(workspace.clone()),
    };
    let mut settings = Settings::new(name.clone(), access);
    settings.language = if chinese { Language::Zh } else { Language::En };
    settings.cards.streaming = options.streaming;
    let config = Config {
        file: None,
        state_dir: scratch.path().join("state"),
        keep_awake: false,
        #[cfg(feature = "gateway")]
        gateway: None,
        #[cfg(feature = "gateway")]
        has_feishu: true,
        feishu: FeishuSection {
            base_url: Some(stand_in.base_url().to_owned()),
            ..FeishuSection::default()
        },
        settings,
        agents: BTreeMap::from([(name, agent)]),
    };
    let stage = Stage { stand_in, page_options, workspace, config };
    #[cfg(feature = "gateway")]
    {
        let language = stage.config.settings.language;
        crate::guard::demo::beside(scratch.path(), language, async |agents, key, started| {
            stage.play(Some((agents, key)), |handle| drop(started.send(Some(handle)))).await
        })
        .await
    }
    #[cfg(not(feature = "gateway"))]
    stage.play(None, drop).await
}

/// The bridge's half, ready to start.
struct Stage {
    stand_in: Feishu,
    page_options: PageOptions,
    workspace: PathBuf,
    config: Config,
}

impl Stage {
    /// `guard` is the shop's agents and a key for the console.
    async fn play(
        self,
        guard: Option<(ShopAgents, String)>,
        started: impl FnOnce(Handle),
    ) -> Result<(), Failure> {
        let Self { stand_in, page_options, workspace, config } = self;
        let chinese = page_options.language == page::Language::Zh;
        let console = guard.as_ref().map(|(agents, key)| match (chinese, agents.console_url()) {
            (true, url) => format!("守卫保护着一家虚构的商店，调用它的智能体按脚本行事。在上面的页面里点“申请一笔退款”，再到卡片或控制台上审批。\n控制台：{url}\n登录密钥：{key}\n\n"),
            (false, url) => format!("The guard stands before a made-up shop, whose agents follow a script. Press “Ask for a refund” on that page, and decide on the card or in the console.\nConsole: {url}\nSign in with this key: {key}\n\n"),
        });
        let (banner, console) = (page_options.banner.clone(), console.unwrap_or_default());
        let page = ChatPage::with_shop(&stand_in, page_options, guard.map(|(agents, _)| agents))
            .map_err(Failure::failed)?;
        let (folder, url) = (workspace.display(), page.url());
        let invitation = if chinese {
            format!(
                "{banner}\n工作区：{folder}\n\n在浏览器里打开：{url}\n\n{console}按 Ctrl-C 结束。"
            )
        } else {
            format!("{banner}\nWorkspace: {folder}\n\nOpen {url}\n\n{console}Ctrl-C ends the demo.")
        };
        // The stand-in keeps Feishu's habit of delivering late what is written before we connect.
        let invite = async {
            stand_in.wait_connected().await;
            output::print(&invitation)
        };
        let (app_id, secret) = (stand_in.app_id().into(), stand_in.app_secret().into());
        let app = Credentials { app_id, secret, brand: None };
        tokio::try_join!(daemon::serve(config, &app, started), invite).map(drop)
    }
}
