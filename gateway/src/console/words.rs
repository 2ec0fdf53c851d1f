//! Everything the console says, in Chinese and in English.

use larkrein_core::Language;

macro_rules! words {
    ($($name:ident $zh:literal $en:literal;)*) => {
        pub(super) struct Words { $(pub(super) $name: &'static str),* }

        impl Words {
            pub(super) fn of(language: Language) -> &'static Self {
                match language {
                    Language::Zh => &Self { $($name: $zh),* },
                    Language::En => &Self { $($name: $en),* },
                }
            }
        }
    };
}

words! {
    // The frame
    language "zh-CN" "en";
    approvals "审批" "Approvals";
    audit "审计" "Audit";
    access "权限" "Access";
    tools "工具" "Tools";
    agents "智能体" "Agents";
    previous "上一页" "Previous";
    next "下一页" "Next";
    search "搜索" "Search";
    filter "筛选" "Filter";
    trouble_title "无法继续" "That did not work";
    to_the_console "回到控制台" "Back to the console";
    no_such_page "没有这个页面。" "There is no such page.";
    unavailable "守卫暂时读不到它的记录。请稍后重试；原因见守卫日志。"
        "The guard cannot reach its records at present. Try again shortly; its log has the cause.";
    foreign_request "这个请求来自其他网站，已被拒绝，没有任何改动。如果控制台在代理后面，请把 gateway.public_url 设为浏览器里的地址。"
        "This request came from another site, so nothing was done. If the console is behind a proxy, set gateway.public_url to the address in your browser.";
    broken_form "表单不完整或过大，没有任何改动。" "The form was incomplete or too large, so nothing was done.";
    stale_form "这个页面不属于当前的登录，没有任何改动。请回到控制台再试。"
        "That page was not from your present sign-in, so nothing was done. Go back to the console and try again.";

    // Signing in
    sign_in "登录" "Sign in";
    sign_out "退出" "Sign out";
    sign_in_title "登录控制台" "Sign in to the console";
    sign_in_hint "审批智能体的调用，查看它们做过什么。" "Approve agents' calls, and see what they did.";
    approvers_key "审批人密钥" "Approver's key";
    how_to_get_a_key "还没有密钥？请管理员运行：" "No key yet? The operator makes one with:";
    wrong_key "密钥有误、已吊销，或持有人已不在清单中。" "That key is wrong or revoked, or its holder has left the manifest.";
    agents_key "这是智能体的密钥。只有审批人可以登录。" "That is an agent's key. Only approvers can sign in.";
    session_ended "登录已失效，刚才的操作没有执行。请重新登录。" "Your sign-in had ended, so nothing was done. Sign in again.";

    // Approvals
    allow "允许" "Allow";
    reject "拒绝" "Reject";
    review "查看全文" "Review";
    asked_by "请求方" "Asked by";
    needs_two "高危操作，需要两位不同的审批人都允许。" "This is dangerous, so two different approvers must allow it.";
    only_by_shadow "策略本会拦截这次调用，只因该 Agent 处于影子模式才来审批：" "The policy would refuse this, were its agent not in shadow:";
    crosses_domains "跨域调用：" "It crosses domains:";
    long_arguments "参数较长。查看全文后才能允许。" "The arguments are long. Review them whole to allow this.";
    waits_for_you "等待你决定" "Waiting for you";
    waits_for_another "你已允许，还差一位审批人" "You allowed it; another approver must too";
    allowed_not_run "已允许，等智能体来执行" "Allowed; it runs when the agent calls";
    allowed_and_used "已允许，并已放行" "Allowed and passed on";
    allowed_so_far "已允许" "Allowed";
    expires "有效至" "Expires";
    nothing_waits "没有待审批的请求" "Nothing waits for you";
    nothing_waits_hint "新的请求会自动出现在这里。" "New requests appear here by themselves.";
    past_approvals "审批记录" "Past approvals";
    all_approvals "全部待审批" "All approvals";
    no_longer_waits "这个请求已不再等待你审批" "This request is not waiting for you";
    see_what_happened "查看它的记录" "See its records";
    too_late "这个请求在你点击之前已经结束，你的操作没有改变它。" "This request had ended before your tap, which changed nothing.";
    decision_unrecorded "守卫没能确认你的决定已被记录。请回到控制台查看这个请求是否仍在等待。"
        "The guard could not confirm that your decision was recorded. Go back and see whether the request still waits.";
    offline "连不上守卫，页面可能已过时。" "The guard does not answer, so this page may be out of date.";

    // Records
    asked "请求审批" "Asked";
    allowed "已允许" "Allowed";
    rejected "已拒绝" "Rejected";
    expired "已过期" "Expired";
    withdrawn "智能体已不再等待" "No longer awaited";
    passed "已放行" "Let through";
    started "开始执行" "Started";
    connected "沙箱联网" "Connected";
    not_connected "联网未成" "Not connected";
    replayed "重复调用" "Repeated";
    admin "管理" "Admin";
    succeeded "成功" "Succeeded";
    refused "被拦截" "Refused";
    invalid "参数有误" "Invalid";
    limited "超出限额" "Limited";
    told_to_wait "等待中" "Told to wait";
    failed "失败" "Failed";
    unreachable "不可用" "Unavailable";
    outcome_unknown "结果未知" "Outcome unknown";
    audit_title "审计记录" "Audit trail";
    audit_hint "智能体、工具、参数、规则或追踪 ID" "Agent, tool, argument, rule or trace id";
    any_outcome "全部结果" "Any outcome";
    until_day "截至这一天" "Up to this day";
    no_records "没有找到记录" "No records found";
    no_records_hint "每个词都必须出现。可用 agent:名称 或 tool:名称 精确匹配。" "Every word must match. agent:NAME and tool:NAME match a whole name.";
    searched_back_to "记录很多，点“更早”继续搜索。目前搜到" "The trail is long; Older searches on. Searched so far back to";
    times_are_in "时区" "Times are in";
    newest "最新" "Newest";
    older "更早" "Older";

    // A trace
    trace "追踪" "Trace";
    not_a_trace "追踪 ID 是 32 位十六进制数字，见响应头 X-Trace-Id。" "A trace id is 32 hex digits, as in a reply's X-Trace-Id.";
    no_trace_hint "这个追踪没有记录，或记录已过保留期。" "Nothing was recorded of this trace, or its records are no longer kept.";
    partial_trace "记录太多，这里可能不全。完整内容：" "There are too many records to be sure that this is all. For the whole trace:";
    reason "说明" "Reason";
    rule "规则" "Rule";
    would_refuse "本会拦截" "Would refuse";
    candidate "候选清单" "Candidate";
    would_ask "本会要求更多审批" "Would need more approval";
    would_pass "本会更易放行" "Would pass more easily";
    approval "审批单" "Approval";
    approvers "审批人" "Approvers";
    reply "响应" "Reply";
    attempts "尝试次数" "attempts:";
    masked "已脱敏" "Masked";
    in_trace "所在追踪" "In trace";
    only_names "只记录了参数名：" "Only the arguments' names are kept:";

    // The matrix
    access_title "谁能调用什么" "Who may call what";
    filter_tools "按名称筛选工具" "Filter tools by name";
    filter_agents "按名称筛选智能体" "Filter agents by name";
    no_names "没有匹配的名称" "No name matches";
    no_names_hint "可以只写名称的一部分，多个名称用空格分开。" "Type part of a name, or several with spaces between.";
    no_access "不能调用" "May not call it";
    runs "直接执行" "Runs";
    sometimes_asks "视情况审批" "May ask";
    one_approver "一人审批" "1 approver";
    two_approvers "两人审批" "2 approvers";
    conditional "有条件" "with conditions";
    readonly "只读" "read-only";
    mutating "写操作" "mutating";
    dangerous "高危" "dangerous";
    switched_off "未启用" "off";
    in_shadow "影子模式，不拦截" "shadow: not enforced";
    access_legend "“–”表示不能调用。“有条件”表示 when 可能按参数或时间拒绝调用。鼠标停在格子上可看到规则。"
        "“–” may not call it. “With conditions”: a when can refuse a call by its arguments or the time. Point at a cell for its rule.";

    // Charts
    periods "15 分钟|1 小时|24 小时|7 天|30 天" "15 min|1 h|24 h|7 d|30 d";
    calls "调用" "calls";
    failures "失败" "failed";
    refusals "被拦截" "refused";
    now "现在" "now";
    records "查看记录" "Records";
    other_tools "未知或其他工具" "Unknown and other tools";
    counted_since "记录太多，只统计了此后的调用：" "There are too many records for one page. Calls are counted only since";
    flood "另有集中出现、未逐条记录的拦截：" "Further refusals, which came in floods and were only counted:";
    no_calls "这段时间没有调用" "No calls in this period";
    no_calls_hint "试试更长的时间段，或换个筛选词。" "Try a longer period or another filter.";
}
