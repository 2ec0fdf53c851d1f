//! The probes of `doctor --live`, for what only a real tenant can show, and their verdicts.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Check, Finding, Verdict};
use crate::command::folded;
use crate::errand::card_for;
use crate::machine::DeliveryId;
use crate::markdown::{self, MOST_TABLES};
use crate::ports::{ChatError, Outgoing};
use crate::render::{Block, Card, TEXT_BUDGET_BYTES, Tone};
use crate::wording::Words;
use crate::{Body, Errand, InstallKey, Language, Timestamp, UserId};

/// The points of `docs/real-tenant.md`, by their numbers there.
pub const POINTS: [Check<'static>; 9] = [
    Check("1 messages"),
    Check("1 taps"),
    Check("2 allowance"),
    Check("3 updates"),
    Check("4 literal text"),
    Check("5 tables"),
    Check("6 forms"),
    Check("7 dead connection"),
    Check("8 Lark"),
];
/// The numbers of tables to try, until one is refused.
pub const TABLES: std::ops::RangeInclusive<usize> = MOST_TABLES..=MOST_TABLES + 3;
/// The fix for what is larkrein's mistake and not the owner's.
pub const REPORT_IT: &str =
    "larkrein assumes otherwise; please report this line to its maintainers";

const TICKED: &str = "A";

/// Makes the cards of one walk.
pub struct Probes {
    /// New for each walk.
    pub random: [u8; 32],
    /// Who gets them.
    pub user: UserId,
    /// Of their few words.
    pub language: Language,
}

fn titled(point: u8) -> Card {
    Card::new(Tone::Blue, format!("doctor {point}"))
}

impl Probes {
    fn json(&self, card: &Card) -> Body {
        card.to_json(&InstallKey::new(self.random), DeliveryId(0), None)
    }

    fn message(&self, name: &str, card: &Card) -> Outgoing {
        card_for(&self.user, &InstallKey::new(self.random), name, self.json(card))
    }

    /// A card with a button, whose tap is answered with another card.
    pub fn tap(&self, until: Timestamp) -> (Errand, Outgoing) {
        Errand::greeting(self.random, self.user.clone(), self.language, until)
    }

    /// What that card is updated to, straight after the tap.
    pub fn update(&self) -> Body {
        self.json(&titled(3).with(Block::Text("✓".into())))
    }

    /// A card of what Feishu might interpret, and the lines that it should show.
    pub fn literal(&self) -> (Outgoing, String) {
        let code = format!("<at id={}></at> &lt; &#60;", self.user);
        let plain = ":OK: **a** <b>";
        let source = format!("`{code}`\n\n{}", markdown::fenced("", &code));
        let parts = markdown::split(&source, &BTreeMap::new(), TEXT_BUDGET_BYTES);
        let card = parts.into_iter().map(Block::from).fold(titled(4), Card::with);
        let card = card.with(Block::Text(plain.into()));
        (self.message("literal", &card), format!("{code}\n{code}\n{plain}"))
    }

    /// A card with this many tables.
    pub fn tables(&self, count: usize) -> Outgoing {
        let table = |nth| Block::Markdown {
            markdown: format!("| {nth} |\n| --- |\n| {count} |"),
            plain: String::new(),
        };
        self.message(
            &format!("tables {count}"),
            &(1..=count).map(table).fold(titled(5), Card::with),
        )
    }

    /// A form in which only the box A is to be ticked.
    pub fn form(&self, until: Timestamp) -> (Errand, Outgoing) {
        let tick = |name: &str| Block::Check { name: name.into(), label: name.into() };
        let fields = vec![
            tick(TICKED),
            tick("B"),
            Block::Input { name: "C".into(), placeholder: "C".into() },
            Block::Select { name: "D".into(), placeholder: "D".into(), options: vec!["1".into()] },
        ];
        let card = titled(6).with(Block::Text(Words::new(self.language).tick_only(TICKED)));
        Errand::form(self.random, self.user.clone(), self.language, until, card, fields)
    }
}

/// Why the walk cannot begin after these findings, if it cannot. It must not become one more
/// connection that takes events.
pub fn obstacle(findings: &[Finding], has_bridge_here: bool, is_replica: bool) -> Option<String> {
    if findings.iter().all(|it| it.check != "credentials") {
        return Some("the configuration has no [feishu] to try".to_owned());
    }
    let passed =
        |name: &str| findings.iter().any(|it| it.check == name && it.verdict == Verdict::Ok);
    let lacking = ["credentials", "brand", "connection"].into_iter().find(|name| !passed(name));
    let elsewhere = (is_replica && !has_bridge_here).then_some("run it on the replica that leads");
    lacking
        .map(|name| format!("the check of the {name} has to pass first"))
        .or(elsewhere.map(Into::into))
}

/// What a person typed for yes or no. Anything else is `None`.
pub fn yes_or_no(typed: &str) -> Option<bool> {
    match folded(typed).to_lowercase().trim() {
        "y" | "yes" | "是" => Some(true),
        "n" | "no" | "否" | "不是" => Some(false),
        _ => None,
    }
}

/// A number as people type it, with or without separators.
pub fn number(typed: &str) -> Option<u64> {
    folded(typed).replace([',', ' ', '_'], "").parse().ok()
}

/// The verdict on what a person was asked to look at.
pub fn seen(check: Check, answer: Option<bool>, claim: &str) -> Finding {
    match answer {
        Some(true) => check.ok(format!("you saw that {claim}")),
        Some(false) => check.failed(format!("you did not see that {claim}"), REPORT_IT),
        None => check.unknown("skipped"),
    }
}

/// Compares the tenant's allowance, as its owner read it, with the configured one.
pub fn allowance(check: Check, read: Option<u64>, configured: u64) -> Finding {
    let Some(read) = read else { return check.unknown("skipped") };
    let found = format!("the tenant has {read} calls a month, and larkrein plans for {configured}");
    let fix = format!("Set monthly_calls = {read} under [delivery], less what other apps use");
    match read.cmp(&configured) {
        std::cmp::Ordering::Less => check.failed(found, fix),
        std::cmp::Ordering::Equal => check.ok(found),
        std::cmp::Ordering::Greater => check.warning(found, fix),
    }
}

/// `refused` is the first number of [`TABLES`] that was not sent, and why.
pub fn tables(check: Check, refused: Option<(usize, ChatError)>) -> Finding {
    let ours = format!("larkrein sends at most {MOST_TABLES}");
    match refused {
        None => check.ok(format!("a card takes {} tables or more; {ours}", TABLES.end())),
        Some((MOST_TABLES, ChatError::CardRejected(code))) => {
            check.failed(format!("{MOST_TABLES} tables are refused (code {code})"), REPORT_IT)
        }
        Some((count, ChatError::CardRejected(_))) => {
            check.ok(format!("a card takes {} tables and not {count}; {ours}", count - 1))
        }
        Some((_, error)) => check.unknown(error),
    }
}

/// `filled` are the fields of [`Probes::form`] that came with a value.
pub fn form(check: Check, filled: &[String]) -> Finding {
    if filled == [TICKED] {
        return check.ok("a ticked box arrives, and empty fields arrive empty");
    }
    let fix = format!("If you ticked only {TICKED}: {REPORT_IT}");
    check
        .failed(format!("the fields that came with a value are {filled:?}, not just {TICKED}"), fix)
}

/// Follows Feishu's count of connections after ours was cut off without a goodbye.
#[derive(Debug, Default)]
pub struct DeadConnection {
    last_counted: Option<Duration>,
}

impl DeadConnection {
    /// Takes a count made `after` the cut. It has a verdict once a surplus has come and gone.
    pub fn count(&mut self, check: Check, after: Duration, count: u64) -> Option<Finding> {
        if count > 1 {
            self.last_counted = Some(after);
            return None;
        }
        let seconds = self.last_counted?.as_secs();
        Some(check.ok(format!("it was counted, and could take events, for about {seconds} s")))
    }

    /// The verdict when the wait is over.
    pub fn give_up(self, check: Check) -> Finding {
        match self.last_counted {
            None => check.unknown("a second connection was never counted"),
            Some(after) => check.warning(
                format!("it was still counted after {} s", after.as_secs()),
                "After a change of network, tap again if a button fails; messages are delivered again",
            ),
        }
    }
}

/// A walk speaks only for the service that it ran on.
pub fn brand(check: Check, is_lark: bool, has_base_url: bool) -> Finding {
    match (has_base_url, is_lark) {
        (true, _) => check.unknown("this walk ran at feishu.base_url"),
        (false, false) => check.unknown("this walk ran on Feishu"),
        (false, true) => check.ok("this walk ran on Lark"),
    }
}
