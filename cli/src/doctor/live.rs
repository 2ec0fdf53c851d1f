//! `doctor --live`: sends the core's probes, and asks the owner what they see.

use std::time::{Duration, Instant, SystemTime};

use larkrein_core::doctor::live::{self, DeadConnection, POINTS, Probes, REPORT_IT};
use larkrein_core::doctor::{Check, Daemon, Finding};
use larkrein_core::ports::Outgoing;
use larkrein_core::{Errand, ErrandNews, Language, MessageId};
use larkrein_transport_feishu::Brand;

use crate::config::Config;
use crate::credentials::Credentials;
use crate::failure::Failure;
use crate::line::Line;
use crate::setup;
use crate::terminal::{self, BOLD, Progress};

const COUNT_EVERY: Duration = Duration::from_secs(2);

pub(super) async fn walk(
    config: &Config,
    daemon: &Daemon,
    so_far: &[Finding],
    wait: Duration,
) -> Vec<Finding> {
    let failed =
        |why| Check("live").failed(why, "See to that, and run `larkrein doctor --live` again");
    if let Some(why) = live::obstacle(so_far, daemon.status().is_some(), config.is_replica()) {
        return vec![failed(why)];
    }
    let opened = async { Line::open(config, &Credentials::load(&config.state_dir)?).await };
    let line = match opened.await {
        Ok(line) => line,
        Err(failure) => return vec![failed(failure.message)],
    };
    let mut findings = Vec::new();
    let walk = Walk { config, line: &line, wait };
    // The line has to be closed, or the code that was sent could later run as a task.
    let ended = tokio::select! {
        ended = walk.points(&mut findings) => ended,
        _ = tokio::signal::ctrl_c() => Ok(()),
    };
    let unreached =
        POINTS.iter().skip(findings.len()).map(|it| it.unknown("the walk ended before"));
    findings.extend(unreached);
    findings.extend(line.close().await.and(ended).err().map(|it| failed(it.message)));
    findings
}

/// Asks until `read` takes the answer. `None` if the question is skipped, or no one is there.
async fn ask<T>(question: &str, read: impl Fn(&str) -> Option<T>) -> Option<T> {
    loop {
        let question = format!("{question} (Enter skips)");
        // On a thread, so that the connection is served meanwhile.
        let typed =
            tokio::task::spawn_blocking(move || terminal::ask(question)).await.ok()?.ok()?;
        match read(&typed) {
            None if !typed.is_empty() => {}
            answer => return answer,
        }
    }
}

fn begin(check: Check, task: &str) {
    terminal::say(format_args!("\n{}  {task}", terminal::paint(BOLD, check.0)));
}

struct Walk<'a> {
    config: &'a Config,
    line: &'a Line,
    wait: Duration,
}

impl Walk<'_> {
    /// Adds one finding for each of the points, in their order.
    async fn points(&self, findings: &mut Vec<Finding>) -> Result<(), Failure> {
        let [messages, taps, allowance, updates, literal, tables, forms, dead, lark] = POINTS;
        let (settings, feishu) = (&self.config.settings, &self.config.feishu);
        let subscribe = |tab| {
            format!(
                "Choose the long connection on the developer console's {tab} tab, then publish a version"
            )
        };

        begin(messages, "Whoever sends the code gets the test cards. It allows no one.");
        let words = setup::Words(Language::En);
        let sender = setup::pair(self.line, words, &settings.access.users, self.wait).await.ok();
        let heard =
            sender.as_ref().map(|_| "your message arrived").ok_or("the code did not arrive");
        findings.push(messages.tried(heard, subscribe("events")));
        let Some(user) = sender.or_else(|| settings.access.users.first().cloned()) else {
            return Ok(());
        };
        let probes = Probes { random: setup::random(), user, language: settings.language };

        begin(
            taps,
            "Open the chat on both your computer and your phone, and tap the card's button.",
        );
        let (card, tap) = self.errand(|until| probes.tap(until.into())).await?;
        // At once, since the question is whether it survives the answer to the tap.
        let updated = match tap {
            Some(_) => Some(self.line.update(&card, &probes.update()).await),
            None => None,
        };
        let heard = tap.map(|_| "your tap arrived").ok_or("no tap arrived");
        findings.push(taps.tried(heard, subscribe("callbacks")));

        begin(allowance, "The tenant's admin console shows its plan's API calls.");
        let read = ask("How many calls a month does it have?", live::number).await;
        findings.push(live::allowance(allowance, read, settings.delivery.monthly_calls));

        findings.push(match updated {
            None => updates.unknown("it needs a tap"),
            Some(Err(error)) => updates.failed(error, REPORT_IT),
            Some(Ok(())) => {
                begin(updates, "Look at the card that you tapped, on both devices.");
                let answer =
                    ask("Is its title \"doctor 3\" on both? y or n", live::yes_or_no).await;
                live::seen(updates, answer, "an update straight after a tap stays")
            }
        });

        let (message, lines) = probes.literal();
        findings.push(match self.line.send(&message).await {
            Err(error) if error.is_passing() => literal.unknown(error),
            Err(error) => literal.failed(error, REPORT_IT),
            Ok(_) => {
                begin(literal, &format!("The card \"doctor 4\" should show:\n{lines}"));
                let answer = ask("Does it, character for character? y or n", live::yes_or_no).await;
                live::seen(literal, answer, "code and plain text are shown as written")
            }
        });

        findings.push(self.tables(tables, &probes).await);

        begin(forms, "On the card \"doctor 6\", tick only A, leave the rest empty, and submit.");
        findings.push(match self.errand(|until| probes.form(until.into())).await? {
            (_, Some(ErrandNews::Submitted(filled))) => live::form(forms, &filled),
            _ => forms.unknown("the form did not arrive"),
        });

        findings.push(self.dead_connection(dead).await);
        findings.push(live::brand(lark, feishu.brand == Brand::Lark, feishu.base_url.is_some()));
        Ok(())
    }

    /// Sends a card, and waits for what it asks for.
    async fn errand(
        &self,
        make: impl FnOnce(SystemTime) -> (Errand, Outgoing),
    ) -> Result<(MessageId, Option<ErrandNews>), Failure> {
        let until = SystemTime::now() + self.wait;
        let (errand, card) = make(until);
        let mut news = self.line.begin(errand).await?;
        let card = self.line.send(&card).await.map_err(Failure::failed)?;
        let _waiting = Progress::start("Waiting for you");
        Ok((card, news.next(until).await?))
    }

    async fn tables(&self, check: Check<'_>, probes: &Probes) -> Finding {
        begin(check, "Sending cards with more and more tables; there is nothing to do.");
        for count in live::TABLES {
            if let Err(error) = self.line.send(&probes.tables(count)).await {
                return live::tables(check, Some((count, error)));
            }
        }
        live::tables(check, None)
    }

    async fn dead_connection(&self, check: Check<'_>) -> Finding {
        begin(check, "Move this computer to another network, such as a phone's hotspot.");
        if ask("Have you just done so? y or n", live::yes_or_no).await != Some(true) {
            return check.unknown("skipped");
        }
        let _counting = Progress::start("Counting connections");
        let (cut, mut dead) = (Instant::now(), DeadConnection::default());
        while cut.elapsed() < self.wait {
            let counted = self.line.chat().connections().await.ok();
            if let Some(finding) = counted.and_then(|it| dead.count(check, cut.elapsed(), it)) {
                return finding;
            }
            tokio::time::sleep(COUNT_EVERY).await;
        }
        dead.give_up(check)
    }
}
