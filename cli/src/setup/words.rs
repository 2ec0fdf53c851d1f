//! Everything that set-up says, in Chinese and in English.

use std::fmt::Display;

use larkrein_core::Language;

#[derive(Clone, Copy)]
pub(crate) struct Words(pub(crate) Language);

larkrein_core::words! {
    // Agents
    agents(names) "智能体：{names}" "Agents: {names}";
    also_installed(name) "还找到了 {name}。要使用它：larkrein setup --agent {name}" "{name} is installed too. To use it: larkrein setup --agent {name}";
    no_agent(programs) "PATH 里没有找到智能体（找过 {programs}）。请先安装一个，或用 --agent 给出 ACP 命令或 dsh 的地址。想先体验一下，运行 larkrein demo"
        "no coding agent is on PATH (looked for {programs}). Install one, or give --agent an ACP command or the address of a dsh. To look around without one, run `larkrein demo`";
    no_program(program) "--agent：找不到可运行的 {program}。请先安装，或给出完整路径" "--agent: there is no {program} to run; install it, or give its whole path";
    agent_differs(key) "--agent：配置已为 {key} 设了别的值，setup 不会改写它。请直接在文件里修改，或换个名字添加一节"
        "--agent: the configuration sets {key} to something else, and setup never overwrites. Change it in the file, or add a section with another name";
    agent_twice(name) "--agent：有两个智能体都会叫 {name}。请只给一个，另一个换个名字写进配置文件" "--agent: two agents would be named {name}. Give one, and put the other in the file under another name";
    ask_default_agent(names, first) "默认用哪个智能体（{names}）？[{first}]" "Which agent is the default ({names})? [{first}]";
    ask_dsh_address() "如果 dsh web 已在运行，请粘贴它打印的地址；直接回车则由 larkrein 启动它：" "If dsh web is running, paste the address that it printed; Enter lets larkrein start it:";
    one_of(choices) "请输入其中之一：{choices}" "Type one of: {choices}";
    not_an_address() "地址应以 http:// 或 https:// 开头。" "An address starts with http:// or https://.";

    // Folders
    ask_folder(suggestion) "智能体可以在哪个目录（含子目录）里工作？{suggestion}" "In and under which folder may agents work? {suggestion}";
    ask_another_folder() "还有别的目录吗？没有就直接回车：" "Another folder? Enter for none:";
    not_a_folder(typed) "“{typed}” 不是目录，请先创建或改正路径" "\"{typed}\" is not a folder; create it or correct the path";
    no_folder() "没有终端可供提问，请用 --workspace 目录 指定智能体可以在哪里工作" "there is no terminal to ask on, so say where agents may work with --workspace DIR";

    // The app
    ask_app() "直接回车，扫码新建应用；已有应用请粘贴它的 App ID（cli_…）：" "Press Enter to create an app by QR code, or paste the id of an existing one (cli_…):";
    not_an_app_id() "App ID 以 cli_ 开头，见开发者后台的“凭证与基础信息”" "an app id starts with cli_; it is under Credentials & Basic Info in the developer console";
    ask_brand() "应用在飞书（feishu）还是 Lark（lark）上？[feishu]" "Is the app on feishu or lark? [feishu]";
    ask_secret() "App Secret（输入不会显示）：" "App secret (not shown):";
    no_secret() "需要 App Secret：请设置 FEISHU_APP_SECRET，或加 --secret-stdin 从标准输入传入" "the app's secret is needed: set FEISHU_APP_SECRET, or pipe it in with --secret-stdin";
    variable_wins(name) "环境变量 {name} 的值不同，运行时会优先于这里保存的值。请先取消它" "{name} holds something else, and would win over what is stored; unset it first";
    checking() "正在验证应用" "Checking the app";
    refused(code) "飞书不接受这组 App ID 和 Secret（错误码 {code}）。请重新复制，并确认应用是在飞书还是 Lark 上（--brand）"
        "Feishu does not take this id and secret (code {code}). Copy both again, and check whether the app is on Feishu or Lark (--brand)";
    unreachable(error) "{error}。请检查网络和 HTTPS_PROXY" "{error}; check the network and HTTPS_PROXY";
    app_kept(app) "沿用应用 {app}" "Keeping the app {app}";
    app_stored(app, file) "应用 {app} 的密钥已存入 {file}" "The secret of the app {app} is in {file}";
    not_stored(app, error) "{error}。应用 {app} 已存在：请从开发者后台复制它的 Secret，再运行 larkrein setup --app-id {app}"
        "{error}. The app {app} exists: copy its secret from the developer console, and run `larkrein setup --app-id {app}`";
    connecting() "正在连接飞书" "Connecting to Feishu";
    scan() "用飞书或 Lark 扫码，或打开链接。确认的人会成为应用的所有者，并能在这台电脑上指挥智能体："
        "Scan this with Feishu or Lark, or open the link. Whoever confirms owns the app, and may drive agents on this computer:";
    too_narrow(columns) "二维码需要 {columns} 列宽的窗口，请直接打开链接。" "The QR code needs a window {columns} columns wide; open the link instead.";
    too_short(rows) "二维码有 {rows} 行高：请放大窗口或缩小字号，也可以直接打开链接。" "The QR code is {rows} lines tall: enlarge the window or zoom out, or open the link.";
    for_dark_theme() "没有颜色时，二维码按深色背景绘制。浅色背景下扫不出来的话，请打开链接。" "Without colour the code is drawn for a dark background. If it does not scan on a light one, open the link.";
    awaiting_scan() "等待扫码" "Waiting for the scan";
    denied() "创建应用被拒绝，没有做任何改动。可以重新运行 larkrein setup，或用 --app-id 接入已有应用"
        "creating the app was declined, and nothing was changed. Run `larkrein setup` again, or use an existing app with --app-id";
    link_expired() "二维码已过期，没有做任何改动。请重新运行 larkrein setup" "the QR code expired, and nothing was changed. Run `larkrein setup` again for a new one";

    // The file
    disagrees(file, key, wanted) "{file} 已为 {key} 设了别的值，setup 不会改写它。请在文件里改成 {wanted}，再重新运行 larkrein setup"
        "{file} sets {key} to something else, and setup never overwrites. Change it there to {wanted}, and run `larkrein setup` again";
    saved(file) "配置已写入 {file}" "The configuration is in {file}";
    needs_restart() "larkrein 正在运行：[access] 的改动立即生效，其他改动要重启才生效。" "larkrein is running: changes to [access] apply at once, and any others when it is started again.";
    about_language() "聊天语言：\"zh\" 或 \"en\"" "of the chat: \"zh\" or \"en\"";
    about_default_agent() "/new 名字 可改用别的" "/new NAME picks another";
    about_brand() "App ID 和 Secret 不在本文件里，在状态目录的 credentials.toml" "the id and secret are not here, but in credentials.toml in the state folder";
    about_users() "谁能指挥智能体；[access] 改动后立即生效" "who may drive agents; [access] applies as soon as it is saved";
    about_groups() "他们可以在哪些群（oc_…）里 @ 机器人" "the groups (oc_…) in which they may mention the bot";
    about_workspaces() "会话可以开在这些目录及其子目录里" "sessions may be in and under these";
    about_default_workspace() "没有绑定会话时，任务从这里开始" "where a task starts when no session is bound";
    about_dsh_address() "dsh web 打印的地址，含登录令牌，不要外传" "as dsh web printed it; keep its token to yourself";
    about_dsh_command() "dsh 没在运行时用它启动" "starts dsh if it is not running";
    about_listen() "守卫：按规则检查智能体的工具调用；删掉本节即关闭" "the guard, whose rules check the agents' tool calls; delete this section to turn it off";
    manifest()
        "# 守卫的清单，用 larkrein policy check 检查。\n# 即使没有工具，针对编程智能体的默认规则也会生效。\ntools: []\n# 要把 HTTP 接口交给智能体，去掉上面的 []，再照下面这样写：\n{EXAMPLE_TOOL}"
        "# The guard's manifest; `larkrein policy check` checks it.\n# The default rules for coding agents apply even with no tools.\ntools: []\n# To offer an HTTP API to an agent, delete the [] above and write:\n{EXAMPLE_TOOL}";

    // Pairing and the greeting
    send_code(code) "在飞书里单聊这个应用的机器人，发送配对码：{code}" "In Feishu, send this code to the app's bot in a private chat: {code}";
    console_hint() "收不到？趁现在，在开发者后台把事件和回调都设为长连接，然后发布版本。" "If nothing arrives: in the developer console, choose the long connection for events and for callbacks now, and publish a version.";
    awaiting_code() "等待配对码" "Waiting for the code";
    wrong_code(left) "收到错误的配对码，还可以再试 {left} 次。" "A wrong code came. Tries left: {left}.";
    too_many_codes() "错误的配对码太多，没有允许任何人。请运行 larkrein setup --pair 换一个" "too many wrong codes came, so no one was allowed. Run `larkrein setup --pair` for a new one";
    exposed() "配对码被发到了群里，别人也能看到，已作废。" "The code was written in a group, where others can read it, so it no longer counts.";
    code_expired() "配对码已过期，没有允许任何人。请运行 larkrein setup --pair 换一个" "the code expired, and no one was allowed. Run `larkrein setup --pair` for a new one";
    allowed(user) "已允许 {user}" "{user} is allowed";
    tap_card() "机器人给你发了一张卡片，请点上面的按钮。" "The bot has sent you a card. Tap its button.";
    awaiting_tap() "等待点击" "Waiting for the tap";
    not_sent(error, scopes) "卡片没有发出：{error}。请确认应用有这些权限：{scopes}，版本已发布且可用范围包含你，再重新运行 larkrein setup"
        "the card was not sent: {error}. The app needs {scopes}, and a published version that is available to you. Then run `larkrein setup` again";
    no_tap(callbacks) "没有收到点击，审批将无法使用。如果你点过了，请在开发者后台的回调配置里选择长连接、添加 {callbacks} 并发布版本。配置已保存；重新运行 larkrein setup 可再试一次"
        "no tap arrived, so approvals may not work. If you tapped, choose the long connection on the developer console's callbacks tab, add {callbacks} and publish a version. The configuration is saved; `larkrein setup` tries again";
    tapped() "卡片和点击都已接通" "Cards and taps get through";
    now_run(command) "设置完成。运行 {command}，然后给机器人发一个任务。要让它在后台常驻，运行 {command} service install。" "All set. Run `{command}`, and send the bot a task. To keep it running in the background: `{command} service install`.";
    now_write() "设置完成。给机器人发一个任务吧。以后要让它在后台常驻，运行 larkrein service install。" "All set. Send the bot a task. To keep larkrein running in the background later: `larkrein service install`.";
}

const EXAMPLE_TOOL: &str = r#"#  - name: query_order
#    description: Look up an order
#    parameters: { order_id: { type: string } }
#    side_effect: readonly
#    allowed_agents: [my_agent]
#    http: { method: GET, url: "https://orders.example/orders/{order_id}" }
"#;
