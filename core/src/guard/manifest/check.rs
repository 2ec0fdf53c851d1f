//! What makes a manifest wrong as a whole, and what only makes it suspect.

use std::collections::BTreeMap;

use url::Url;

use super::parameter::Kind;
use super::tool::{Http, Rollback};
use super::{Argument, Manifest, ManifestError, Name, Server, SideEffect, Template, Tool};
use crate::guard::Caller;
use crate::guard::redact::BUILT_IN_MASKS;

const TIMEOUT_LIMIT_MS: u64 = 600_000;
const REPLY_LIMIT_KB: usize = 2048;
/// The gateway sets these itself.
const OWN_HEADERS: [&str; 6] =
    ["host", "content-length", "transfer-encoding", "traceparent", "x-trace-id", "idempotency-key"];

pub(super) type Checked = Result<(), ManifestError>;

fn names<T>(map: &BTreeMap<Name, T>) -> impl Iterator<Item = &str> + Clone {
    map.keys().map(|name| &**name)
}

pub(super) fn require(holds: bool, name: &Name, otherwise: impl std::fmt::Display) -> Checked {
    if holds { Ok(()) } else { Err(name.fault(otherwise)) }
}

impl Manifest {
    pub(super) fn check(&self) -> Checked {
        let declared = self.agents.keys().chain(self.roles.keys()).chain(self.approvers.keys());
        declared.chain(self.servers.keys()).chain(self.masks.keys()).try_for_each(Name::check)?;
        for role in self.agents.values().flat_map(|agent| &agent.roles) {
            role.among("a role", names(&self.roles))?;
        }
        for tool in self.roles.values().flat_map(|role| &role.tools) {
            tool.among("a tool", self.tools.keys().map(String::as_str))?;
        }
        for (name, approver) in &self.approvers {
            require(
                !self.agents.contains_key(name),
                name,
                "is an agent too, and could approve its own calls",
            )?;
            let Some(open_id) = &approver.open_id else { continue };
            let is_id = open_id.starts_with("ou_") && super::is_name(open_id);
            require(is_id, name, "needs an open_id that starts with ou_, or none")?;
            let is_alone = self.approver_with(open_id) == Some(name);
            require(
                is_alone,
                name,
                "has another approver's open_id; one person would count as two",
            )?;
        }
        for name in self.masks.keys() {
            require(!BUILT_IN_MASKS.contains(&&**name), name, "is the name of a built-in mask")?;
        }
        self.servers.iter().try_for_each(|(name, server)| check_server(name, server))?;
        self.tools.values().try_for_each(|tool| self.check_tool(tool))
    }

    fn check_tool(&self, tool: &Tool) -> Checked {
        let name = &tool.name;
        name.check()?;
        let commands = usize::from(tool.run.is_some()) + usize::from(tool.code.is_some());
        match (&tool.http, &tool.mcp, &tool.function, commands) {
            (Some(http), None, None, 0) => check_http(tool, http)?,
            (None, Some(mcp), None, 0) => mcp.server.among("a server", names(&self.servers))?,
            (None, None, Some(function), 0) => function.check()?,
            (None, None, None, 1) => tool.check_command()?,
            _ => {
                let ways = "`http`, `mcp`, `run`, `code` and `function`";
                return Err(name.fault(format!("needs exactly one of {ways}")));
            }
        }
        require(
            commands > 0 || !tool.has_command_keys(),
            name,
            "can have `sandbox`, `env` and `stdin` only with `run` or `code`",
        )?;
        require(
            tool.code.is_none() || tool.fallback.is_none(),
            name,
            "runs any code, which no `fallback` can stand in for; remove it",
        )?;
        for (name, parameter) in &tool.parameters {
            parameter.check_declaration().map_err(|cause| name.fault(cause))?;
        }
        for read in tool.when.iter().chain(&tool.ask_when).flat_map(|it| it.arguments()) {
            let unknown = format!("has a condition on args.{read}, which is not a parameter");
            require(tool.parameters.contains_key(read), name, unknown)?;
        }
        for approver in tool.approvers.iter().flatten() {
            approver.among("an approver", names(&self.approvers))?;
        }
        for mask in &tool.unmasked {
            mask.among("a mask", names(&self.masks).chain(BUILT_IN_MASKS))?;
        }
        let timeout = format!("needs a timeout_ms from 1 to {TIMEOUT_LIMIT_MS}");
        require((1..=TIMEOUT_LIMIT_MS).contains(&tool.timeout_ms), name, timeout)?;
        let size = format!("needs a max_reply_kb from 1 to {REPLY_LIMIT_KB}");
        require((1..=REPLY_LIMIT_KB).contains(&tool.max_reply_kb), name, size)?;
        require(
            tool.side_effect != SideEffect::Dangerous || tool.requires_approval != Some(false),
            name,
            "is dangerous, so it always needs two approvers; remove `requires_approval`",
        )?;
        require(
            tool.fallback.is_none() || tool.is_readonly(),
            name,
            "changes something, so a `fallback` would pass for work that was not done; remove it",
        )?;
        tool.rollback.iter().try_for_each(|rollback| self.check_rollback(tool, rollback))
    }

    fn check_rollback(&self, tool: &Tool, rollback: &Rollback) -> Checked {
        require(!tool.is_readonly(), &tool.name, "is read-only, so it has nothing to roll back")?;
        rollback.tool.among("a tool", self.tools.keys().map(String::as_str))?;
        let parameters = &self.tools[&*rollback.tool].parameters;
        for (name, argument) in &rollback.arguments {
            name.among(&format!("a parameter of {}", rollback.tool), names(parameters))?;
            let Argument::Filled(template) = argument else { continue };
            let is_known =
                |value: &str| value.starts_with("result.") || tool.parameters.contains_key(value);
            require(
                template.values().all(is_known) && template.secrets().next().is_none(),
                name,
                format!("can use only the parameters of {} and {{result.field}}", tool.name),
            )?;
        }
        let given = |name| rollback.arguments.contains_key(name);
        match parameters.iter().find(|(name, it)| it.is_required() && !given(*name)) {
            Some((name, _)) => Err(rollback.tool.fault(format!("needs the argument `{name}`"))),
            None => Ok(()),
        }
    }

    /// What is valid but cannot work as its author probably meant.
    pub fn warnings(&self) -> Vec<ManifestError> {
        let mut warnings = Vec::new();
        for tool in self.tools.values().filter(|tool| tool.is_enabled()) {
            let holders: Vec<_> =
                self.agents().filter(|agent| self.offers(&Caller::new(agent), tool)).collect();
            if holders.is_empty() {
                warnings.push(tool.name.fault("is granted to no one"));
                continue;
            }
            let may_ask = tool.ask_when.is_some()
                || holders.iter().any(|agent| self.crossing(agent, tool).is_some());
            let (needed, there) =
                (tool.approvals_needed().max(may_ask.into()), self.approvers_of(tool).len());
            if there < needed {
                warnings.push(tool.name.fault(format!(
                    "needs {needed} approver(s) and has {there}, so calls that ask are refused"
                )));
            }
            let Some(rollback) = &tool.rollback else { continue };
            let undo = &self.tools[&*rollback.tool];
            for agent in holders.iter().filter(|agent| !self.offers(&Caller::new(agent), undo)) {
                let lack = format!("is not granted to {agent}, whose calls it should roll back");
                warnings.push(rollback.tool.fault(lack));
            }
        }
        let in_shadow = self.agents.iter().filter(|(_, agent)| agent.shadow);
        warnings.extend(in_shadow.map(|(name, _)| self.shadow_warning(name)));
        warnings.sort_by_key(|warning| warning.line);
        warnings
    }

    /// Warnings of coding rules that name an agent which is none of `known`.
    pub fn unknown_coding_agents(&self, known: &[&str]) -> Vec<ManifestError> {
        self.coding.unknown_agents(known)
    }

    fn shadow_warning(&self, agent: &Name) -> ManifestError {
        let unasked = self.tools.values().filter(|tool| {
            let asks = tool.approvals_needed() > 0 || self.crossing(agent, tool).is_some();
            tool.is_enabled() && !tool.is_readonly() && !asks
        });
        let unasked = Vec::from_iter(unasked.map(|tool| tool.name())).join(", ");
        let writes = match &*unasked {
            "" => String::new(),
            tools => format!("; these can change things without approval: {tools}"),
        };
        agent.fault(format!(
            "is in shadow, so it can call every enabled tool whatever its grants and `when` say{writes}"
        ))
    }
}

fn check_http(tool: &Tool, http: &Http) -> Checked {
    check_address(&tool.name, &http.url, &http.headers)?;
    require(
        http.network.has_only_addresses(),
        &tool.name,
        "can list only addresses and ranges, such as 10.0.0.0/8, in the `network` of `http`",
    )?;
    for value in http.url.values() {
        let fits = tool.parameters.get(value).is_some_and(|parameter| {
            parameter.is_always_there()
                && !matches!(parameter.kind, Kind::Array | Kind::Object | Kind::Any)
        });
        let misfit = format!(
            "has {{{value}}} in its url, which must be a required string, number or boolean parameter"
        );
        require(fits, &tool.name, misfit)?;
    }
    http.query.iter().try_for_each(|name| name.among("a parameter", names(&tool.parameters)))
}

/// The host is written out, so neither an argument nor a secret's value can send a secret elsewhere.
fn check_address(name: &Name, url: &Template, headers: &BTreeMap<String, Template>) -> Checked {
    let parsed = |filler| Url::parse(&url.with(filler)).ok();
    let Some((one, other)) = parsed("1")
        .zip(parsed("2"))
        .filter(|(one, _)| matches!(one.scheme(), "http" | "https") && one.fragment().is_none())
    else {
        return Err(name.fault("needs a url that starts with http:// or https:// and has no `#`"));
    };
    require(
        one.origin() == other.origin(),
        name,
        "has a placeholder in its host; write the host out",
    )?;
    let has_login = !one.username().is_empty() || one.password().is_some();
    require(!has_login, name, "has a login in its url; send it in a header, as {secret:name}")?;
    for (header, value) in headers {
        let is_ours = OWN_HEADERS.contains(&header.to_lowercase().as_str());
        require(
            super::is_name(header) && !is_ours,
            name,
            format!("cannot set the header {header:?}"),
        )?;
        let is_plain =
            value.values().next().is_none() && !value.with("").contains(char::is_control);
        require(
            is_plain,
            name,
            format!("can put only one line of text and {{secret:name}} in {header}"),
        )?;
    }
    Ok(())
}

fn check_server(name: &Name, server: &Server) -> Checked {
    server.named_agents().try_for_each(Name::check)?;
    let no_parameters =
        server.env.values().chain(&server.url).all(|it| it.values().next().is_none());
    require(no_parameters, name, "can use no placeholder but {secret:name}")?;
    match (&server.url, server.command.is_empty()) {
        (Some(url), true) if server.env.is_empty() => check_address(name, url, &server.headers),
        (None, false) if server.headers.is_empty() => require(
            !server.command.iter().any(|word| word.contains("{secret:")),
            name,
            "has a secret in its command, where every user could see it; pass it in `env`",
        ),
        _ => Err(name.fault("needs either `command` (with `env`) or `url` (with `headers`)")),
    }
}
