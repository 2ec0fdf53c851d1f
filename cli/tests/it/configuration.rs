//! A wrong configuration stops the start with status 2, and says where and what to do.

use std::fs;

use larkrein_sim::feishu::{CallKind, Fault};

use crate::rig::Rig;

const AGENT: &str = "\n[agents.a]\nkind = 'acp'\ncommand = ['agent']\n";

/// The start of a file that `AGENT` ends, the line at fault, and what the message must hold.
const FAULTS: &[(&str, usize, &[&str])] = &[
    ("langauge = 'en'", 1, &["`langauge`", "did you mean `language`"]),
    ("[access]\nallowed_openids = []", 2, &["`allowed_openids`", "`allowed_open_ids`"]),
    ("\n\n[card]", 3, &["`card`", "did you mean `cards`"]),
    ("language = 'fr'", 1, &["`language`", "`zh` or `en`"]),
    ("language = “en”", 1, &["“", "ASCII"]),
    ("[cards]\nthrottle = 1", 2, &["`throttle`", "\"500ms\""]),
    ("[cards]\nprogress_detail = 'all'", 2, &["`progress_detail`", "`concise`"]),
    ("[retention]\ninbound_keep = '1h'", 2, &["`inbound_keep`", "at least \"8h\""]),
    ("[access]\nallowed_open_ids = 'ou_1'", 2, &["`allowed_open_ids`", "brackets"]),
    ("[access]\nallowed_open_ids = [\n'ou_1',\n'*']", 4, &["allowed_open_ids", "ou_"]),
    ("[access]\nallowed_workspaces = ['~/gone']", 2, &["allowed_workspaces", "create it"]),
    ("[access]\nallowed_workspaces = ['']", 2, &["empty", "name a folder"]),
    ("[access]\ndefault_workspace = '~/code'", 2, &["default_workspace", "add it there"]),
    (
        "[access]\nallowed_workspaces = ['~/code']\ndefault_workspace = '~/code-private'",
        3,
        &["default_workspace", "outside access.allowed_workspaces"],
    ),
    (
        "[access]\nallowed_workspaces = ['~/code']\ndefault_workspace = '~/code/way-out'",
        3,
        &["default_workspace", "outside access.allowed_workspaces"],
    ),
    ("default_agent = 'b'", 1, &["default_agent", "one of: a"]),
    ("[agents.b]\nkind = 'acp'", 1, &["[agents.b]", "needs a `command`"]),
    ("[agents.b]\nkind = 'mcp'", 2, &["`kind`", "`dsh` or `acp`"]),
    ("[agents.b]\ncommand = ['b']", 1, &["`kind`", "\"dsh\"", "\"acp\""]),
    ("[agents.b]\nkind = 'dsh'\nmodel = 'm'", 1, &["both `provider` and `model`, or neither"]),
    ("[delivery]\nmonthly_calls = '9'", 2, &["`monthly_calls`", "number, without quotes"]),
    ("[delivery]\nattempts = 0", 2, &["`attempts`", "from 1 up"]),
    ("snapshots = 'no'", 1, &["`snapshots`", "true or false"]),
    ("state_dir = 7", 1, &["`state_dir`", "text in quotes"]),
    ("[agents.b]\nkind = 'dsh'\nenv = 'KEY=hunter2'", 3, &["`env`", "a table"]),
    ("[feishu]\napp_secret = 'hunter2'", 2, &["`app_secret`", "FEISHU_APP_SECRET"]),
];

#[tokio::test]
async fn a_fault_in_the_file_is_named_with_its_line_and_its_fix() {
    let rig = Rig::new();
    fs::create_dir(rig.path("home/code-private")).unwrap();
    std::os::unix::fs::symlink(rig.path("home/code-private"), rig.code().join("way-out")).unwrap();
    let mut wrong = Vec::new();
    for (start, line, phrases) in FAULTS {
        fs::write(rig.config_file(), format!("{start}{AGENT}")).unwrap();
        // It reads the file as `run` does, and would reach for no network if that were accepted.
        let ran = rig.run(&["status"]).await;
        let place = format!("larkrein.toml, line {line}:");
        let clear = phrases.iter().chain([&&*place]).all(|phrase| ran.stderr.contains(phrase));
        if ran.code != Some(2) || !clear || ran.stderr.contains("hunter2") {
            wrong.push((start, ran));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    rig.finish();
}

#[tokio::test]
async fn nothing_starts_without_a_configuration_an_agent_and_credentials() {
    let mut rig = Rig::new();
    let refused = async |rig: &Rig, phrase: &str| {
        let ran = rig.run(&["run"]).await;
        assert!(ran.code == Some(2) && ran.stderr.contains(phrase), "{phrase}: {ran:?}");
    };
    refused(&rig, "no agent is configured").await;
    rig.add_scripted();
    rig.configure("access.default_workspace = '~'");
    refused(&rig, "access.default_workspace").await;
    rig.unconfigure("access.default_workspace");
    rig.configure("default_agent = 'scripted'\n[agents.dsh]\nkind = 'dsh'\nurl = 'not an address'");
    refused(&rig, "[agents.dsh]").await;
    rig.unconfigure("agents.dsh");
    for name in ["FEISHU_APP_SECRET", "FEISHU_APP_ID"] {
        rig.env.remove(name);
        refused(&rig, &format!("{name} is not set")).await;
    }
    fs::remove_file(rig.config_file()).unwrap();
    refused(&rig, "larkrein demo").await;
    assert_eq!(rig.feishu.calls().len(), 0);
    rig.finish();
}

#[tokio::test]
async fn an_app_of_the_other_brand_is_told_which_brand_to_set() {
    let mut rig = Rig::new();
    rig.add_scripted();
    rig.feishu.inject(Fault::code(1_000_040_351).on(CallKind::Discovery));
    for (setting, other) in [("", "lark"), ("feishu.brand = 'Lark'", "feishu")] {
        rig.configure(setting);
        let ran = rig.run(&["run"]).await;
        let advice = format!("set brand = \"{other}\"");
        assert!(ran.code == Some(2) && ran.stderr.contains(&advice), "{ran:?}");
    }
    rig.finish();
}
