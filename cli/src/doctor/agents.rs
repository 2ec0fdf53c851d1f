//! Greets each agent. An ACP agent is started and ended; a dsh is only looked for.

use larkrein_core::doctor::{self, Check, Daemon, Finding};
use larkrein_core::ports::{AgentLink, Gating};
use larkrein_harness_adapter::{Acp, Dsh, DshSettings, check_confinement};

use super::in_time;
use crate::config::{Agent, Config};
use crate::installed;

/// What the daemon, or else a look of our own, knows of an agent.
#[derive(Clone)]
struct Known {
    link: Option<AgentLink>,
    gating: Option<Gating>,
}

pub(super) async fn examine(config: &Config, daemon: &Daemon) -> Vec<Finding> {
    let (status, has_gate) = (daemon.status(), config.has_guard());
    let tasks = Vec::from_iter(config.agents.iter().map(|(name, agent)| {
        let link = status.and_then(|it| it.agents.get(name).cloned().flatten());
        let is_there = matches!(link, Some(AgentLink::Up { .. } | AgentLink::Standby));
        let gating = status.filter(|_| is_there).and_then(|it| it.gating.get(name).copied());
        let (mut known, agent) = (Known { link, gating }, agent.clone());
        let [name, gate] = ["agent", "gate"].map(|kind| format!("{kind} {name}"));
        tokio::spawn(async move {
            let greeted = async { vec![greet(Check(&name), agent, &mut known).await] };
            let mut findings = in_time(&name, greeted).await;
            findings.extend(has_gate.then(|| doctor::gating(Check(&gate), known.gating)));
            findings
        })
    }));
    let mut findings = Vec::new();
    findings.extend((!tasks.is_empty()).then(|| doctor::access(&config.settings.access)));
    if config.agents.values().any(Agent::is_confined) {
        let tried = async {
            let outcome = check_confinement().await.map(|()| "bubblewrap confines a command");
            vec![Check("confine").tried(outcome, "Do that, or remove `confine` from the agents")]
        };
        findings.extend(in_time("confine", tried).await);
    }
    for task in tasks {
        findings.extend(task.await.expect("a check does not panic"));
    }
    findings
}

async fn greet(check: Check<'_>, agent: Agent, known: &mut Known) -> Finding {
    let (command, has_own_path) = match &agent {
        Agent::Acp(it) => (Some(&it.command), it.env.contains_key("PATH")),
        Agent::Dsh(it) => (it.command.as_ref(), it.env.iter().any(|(name, _)| name == "PATH")),
    };
    let program = command.and_then(|words| words.first()).filter(|_| !has_own_path);
    if let Some(program) = program.filter(|it| installed::locate(it).is_none()) {
        return doctor::missing_program(check, program);
    }
    match agent {
        Agent::Acp(settings) => {
            doctor::acp(check, Acp::new(settings).introduce().await, known.link.as_ref())
        }
        Agent::Dsh(settings) => look_for_dsh(check, settings, known).await,
    }
}

async fn look_for_dsh(check: Check<'_>, settings: DshSettings, known: &mut Known) -> Finding {
    let dsh = match Dsh::new(settings) {
        Ok(dsh) => dsh,
        Err(error) => return check.failed(error, "Correct the agent's section"),
    };
    let link = match known.link.take() {
        Some(link) => link,
        None => {
            let link;
            (link, known.gating) = dsh.look().await;
            link
        }
    };
    doctor::dsh(check, &link, dsh.installed_version().await.as_deref())
}
