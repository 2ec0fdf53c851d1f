//! The one way from any door to any upstream: judge, admit, attempt, conclude.

use std::sync::Arc;
use std::time::Duration;

use larkrein_core::guard::sandbox::Launch;
use larkrein_core::guard::state::{Admission, Credential, Job, Vault};
use larkrein_core::guard::{
    Answer, Attempt, Attempts, Call, Caller, Conclusion, Entry, Event, Executor, HttpRequest,
    Manifest, Redactor, Refusal, Status, Tool, TraceId,
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use crate::ending::Ending;
use crate::functions::Function;
use crate::gateway::{Gateway, Reads, random, unrecorded};
use crate::sandbox::{Blueprint, STOP_WITHIN};
use crate::upstream::{Link, Relay};

/// On whose authority a call is made.
pub(crate) enum Authority {
    /// A key or token, which is checked again whenever the call is judged, and what the door found
    /// it to be.
    Credential(Credential, (Arc<Manifest>, Caller)),
    /// The program that embeds the guard, which vouches for this agent.
    Embedder(String),
    /// The operator, undoing this agent's work.
    Rollback(String),
}

/// An upstream that is ready to be called.
enum Target {
    Function(Function),
    Http(HttpRequest),
    Mcp(Arc<Link>, String),
    Sandbox((Blueprint, Launch)),
}

/// A job that has been admitted.
struct Admitted {
    job: Job,
    target: Target,
    redactor: Redactor,
    is_probe: bool,
}

enum Progress {
    Run(Box<Admitted>),
    Woken,
    Replayed(Answer),
}

pub(crate) fn new_call(
    trace: TraceId,
    tool: String,
    arguments: Value,
    idempotency_key: Option<String>,
) -> Call {
    Call { id: hex::encode(random::<8>()), trace, tool, arguments, idempotency_key }
}

impl Gateway {
    async fn caller(&self, authority: &Authority) -> Result<(Arc<Manifest>, Caller), Refusal> {
        match authority {
            Authority::Embedder(agent) => self.vouched_for(agent).await,
            Authority::Rollback(agent) => Ok((self.manifest().await, Caller::new(agent))),
            Authority::Credential(credential, _) => {
                let (manifest, holder) = self.identify(credential).await?;
                Ok((manifest, holder.into_caller()?))
            }
        }
    }

    /// Dropping the future gives up a wait, so nothing starts once its caller has gone. What has
    /// been admitted runs to its end regardless.
    pub(crate) async fn call(
        self: &Arc<Self>,
        authority: Authority,
        call: Call,
        hold: Duration,
        relay: Option<Relay>,
    ) -> Answer {
        let (manifest, caller) = match &authority {
            Authority::Credential(_, known) => known.clone(),
            Authority::Embedder(_) | Authority::Rollback(_) => self.caller(&authority).await?,
        };
        let (gateway, until) = (self.clone(), Instant::now() + hold);
        let (_present, gone) = tokio::sync::watch::channel(());
        let seat = self.seat(&caller.agent);
        // Boxed, or spawning would copy its kilobytes over and over.
        let work = tokio::spawn(Box::pin(async move {
            let _running = gateway.running.clone().read_owned().await;
            let mut entry = Entry::about(Event::Refused, &caller.agent, &call);
            let answer = loop {
                let progress = match &seat {
                    Ok(_) => gateway.advance(&authority, &call, (until, &gone), &mut entry).await,
                    Err(full) => Err(full.clone()),
                };
                match progress {
                    Ok(Progress::Run(admitted)) => {
                        let keeps_undo = !matches!(authority, Authority::Rollback(_));
                        return gateway.run(*admitted, keeps_undo, relay).await;
                    }
                    Ok(Progress::Woken) => {}
                    Ok(Progress::Replayed(answer)) => {
                        entry.event = Event::Replayed;
                        break answer;
                    }
                    Err(refusal) => break Err(refusal),
                }
            };
            gateway.record_idle(entry.ending_in(answer.as_ref().err())).await;
            match manifest.tool(&call.tool).filter(|tool| manifest.offers(&caller, tool)) {
                Some(tool) => tool.or_fallback(answer),
                None => answer,
            }
        }));
        work.await
            .unwrap_or_else(|_| Err(Refusal::new(Status::OutcomeUnknown, "The gateway failed.")))
    }

    /// Judges and admits the call as things are now, and waits once if it must. `entry` is kept up
    /// to date for the case that it never runs.
    async fn advance(
        &self,
        authority: &Authority,
        call: &Call,
        (until, caller_gone): (Instant, &tokio::sync::watch::Receiver<()>),
        entry: &mut Entry,
    ) -> Result<Progress, Refusal> {
        let candidate = self.candidate.current().await;
        // Together, they are one round trip to a database.
        let (known, vault) = tokio::join!(self.caller(authority), self.vault());
        let ((manifest, caller), at) = (known?, self.now());
        let mut verdict = manifest.judge(&caller, &call.tool, &call.arguments, at);
        verdict.notes.candidate = candidate.map(|it| it.trial(&verdict, &caller, call, at));
        verdict.notes.write(entry);
        let prefix = if matches!(authority, Authority::Rollback(_)) { "rollback; " } else { "" };
        entry.rule = format!("{prefix}{}", verdict.rule);
        let vault = vault.map_err(unrecorded)?;
        let redactor = Redactor::new(&self.keyring, &manifest, &vault, None);
        let permit = verdict.decision.inspect_err(|_| {
            entry.arguments = manifest.refused_arguments(&call.tool, &call.arguments, &redactor);
        })?;
        let mut job =
            Job::new(&self.keyring, &caller.agent, call.clone(), permit, &entry.rule, &redactor)
                .with_notes(&verdict.notes);
        *entry = job.entry(Event::Refused);
        let target = self.target(&manifest, &vault, &caller.agent, &job).await;

        let records = job.records();
        let changes = (self.ledger.changed(&records[0]), self.ledger.changed(&records[1]));
        let breaker = self.breaker(&call.tool);
        let breaker = breaker.lock().await;
        let ready =
            breaker.check(self.uptime()).and(target.as_ref().map(drop).map_err(Clone::clone));
        // Held across the commit, so that there is one probe and calls do not race for one count.
        // Any others share their commits.
        let mut breaker = Some(breaker).filter(|it| !it.is_closed() || job.is_counted());
        let (keys, lifetime) =
            (records.each_ref().map(String::as_str), self.settings.approvals_expire);
        let admission =
            self.transact(Reads::Keys(&keys), |it| it.admit(&job, ready.clone(), lifetime));
        let (refusal, due) = match admission.await.map_err(unrecorded)?? {
            Admission::Replay(earlier, answer) => {
                entry.repeats = earlier;
                return Ok(Progress::Replayed(answer));
            }
            Admission::Wait(refusal, due) => (refusal, due),
            admitted @ (Admission::Run | Admission::RunPast(_)) => {
                if let Admission::RunPast(limit) = admitted {
                    job.note_passed(limit);
                }
                let timeout = job.permit.tool.timeout();
                let is_probe = breaker.as_mut().is_some_and(|it| it.start(self.uptime(), timeout));
                let redactor = redactor.for_tool(job.permit.unmasking());
                return Ok(Progress::Run(Box::new(Admitted {
                    target: target?,
                    redactor,
                    is_probe,
                    job,
                })));
            }
        };
        drop(breaker);
        let mut caller_gone = caller_gone.clone();
        tokio::select! {
            biased;
            _ = caller_gone.changed() => Err(refusal),
            () = changes.0 => Ok(Progress::Woken),
            () = changes.1 => Ok(Progress::Woken),
            () = sleep_until(until) => Err(refusal),
            () = sleep(due.since(self.now())) => Ok(Progress::Woken),
        }
    }

    async fn target(
        &self,
        manifest: &Manifest,
        vault: &Vault,
        agent: &str,
        job: &Job,
    ) -> Result<Target, Refusal> {
        let (server, name) = match job.permit.tool.executor() {
            Executor::Function(name) => {
                return self.functions.bind(name, agent).map(Target::Function);
            }
            Executor::Http => return job.permit.http_request(vault).map(Target::Http),
            Executor::Sandbox => {
                return Box::pin(self.sandboxes.prepare(job, vault)).await.map(Target::Sandbox);
            }
            Executor::Mcp { server, tool } => (server, tool),
        };
        let breaker = self.breaker(&job.call.tool);
        breaker.lock().await.check(self.uptime())?;
        let link = self.servers.link(manifest, vault, server, agent).await;
        let listed = match &link {
            Ok(link) => link.pin(server, name).await,
            Err(refusal) => Err(refusal.clone()),
        };
        if listed.is_err() {
            self.tell_breaker(&job.call.tool, true, true).await;
        }
        let pin = listed?;
        let keys = [pin.record()];
        self.transact(Reads::Keys(&keys), |it| it.check_pin(&pin, &job.call.tool))
            .await
            .map_err(unrecorded)??;
        Ok(Target::Mcp(link?, name.to_owned()))
    }

    async fn run(
        self: &Arc<Self>,
        admitted: Admitted,
        keeps_undo: bool,
        relay: Option<Relay>,
    ) -> Answer {
        let Admitted { job, target, redactor, is_probe } = admitted;
        let (tool, started) = (&job.permit.tool, Instant::now());
        let relay = relay.map(|relay| (relay, redactor.clone()));
        let deadline = started + tool.timeout();
        // A sandbox keeps the deadline itself, and then reports what was printed until then.
        let grace = if matches!(target, Target::Sandbox(_)) { STOP_WITHIN } else { Duration::ZERO };
        let attempts = attempt(Some(tool), deadline + grace, || async {
            match &target {
                Target::Function(function) => function.attempt(&job).await,
                Target::Http(request) => self.http.send(request, &job).await,
                Target::Sandbox(ready) => {
                    Box::pin(self.run_sandboxed(ready, &job, &redactor, deadline)).await
                }
                Target::Mcp(link, name) => {
                    let meta = json!({"traceparent": job.call.traceparent(), "larkrein/idempotency-key": job.upstream_key});
                    let mut params = json!({"name": name, "arguments": job.permit.arguments});
                    params["_meta"] = meta;
                    link.request("tools/call", params, relay.clone()).await
                }
            }
        });
        let (attempts, latency) = (attempts.await, started.elapsed());
        let conclusion = conclude(attempts, Some(tool.clone()), redactor).await;
        self.tell_breaker(tool.name(), is_probe, conclusion.is_fault).await;
        let (tool, ending) = (tool.clone(), Ending { job, conclusion, latency, keeps_undo });
        let answer = match self.record_end(&ending).await {
            Ok(()) => ending.conclusion.answer,
            // A read that is not on record is withheld. A write has happened, and its intent is.
            Err(error) if tool.is_readonly() => return Err(unrecorded(error)),
            Err(error) => {
                tracing::error!(
                    "the end of call {} is not yet recorded: {error}",
                    ending.job.call.id
                );
                let answer = ending.conclusion.answer.clone();
                self.record_end_later(ending);
                answer
            }
        };
        tool.or_fallback(answer)
    }
}

/// Tries for as long as the core says, and no later than `deadline`.
pub(crate) async fn attempt<F: Future<Output = Attempt>>(
    tool: Option<&Tool>,
    deadline: Instant,
    once: impl Fn() -> F,
) -> Attempts {
    let mut attempts = Attempts::default();
    loop {
        let ended = timeout_at(deadline, once()).await.unwrap_or(Attempt::TimedOut);
        match attempts.record(tool, ended, fastrand::u8(..)) {
            Some(pause) if Instant::now() + pause < deadline => sleep(pause).await,
            _ => return attempts,
        }
    }
}

/// Masking megabytes would hold up every other call, so it has a thread. Waking that takes longer
/// than masking a brief reply.
pub(crate) async fn conclude(
    attempts: Attempts,
    tool: Option<Arc<Tool>>,
    redactor: Redactor,
) -> Conclusion {
    let is_brief = attempts.is_brief();
    let conclude = move || attempts.conclude(tool.as_deref(), &redactor);
    if is_brief {
        return conclude();
    }
    let concluded = tokio::task::spawn_blocking(conclude);
    concluded.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
