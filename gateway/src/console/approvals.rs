//! What waits for an approver, and their decision. A form names its approval, and a decision leads
//! to that approval's own page, so a second tap cannot land on the next one.

use std::collections::BTreeMap;

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use larkrein_core::guard::state::{APPROVALS, Approval, Standing, Transaction};
use larkrein_core::guard::view::Paged;
use larkrein_core::guard::{LedgerError, Redactor, Status};
use larkrein_core::visible;
use maud::{Markup, html};

use super::frame::{self, Tab};
use super::sign_in::Visit;
use super::{Served, link};

const APPROVALS_ON_A_PAGE: usize = 20;
/// Longer arguments are read, and allowed, on the approval's own page.
const LISTED_LIMIT_BYTES: usize = 2000;

/// The approvals that name this approver, soonest to expire first.
struct Desk<'a> {
    visit: &'a Visit,
    approvals: Vec<Approval>,
    redactor: Redactor,
}

impl<'a> Desk<'a> {
    /// Recording an expiry is left to the gateway's upkeep, so looking writes nothing.
    async fn read(visit: &'a Visit) -> Result<Self, LedgerError> {
        let gateway = &visit.console.gateway;
        let records = gateway.ledger.list(APPROVALS).await?;
        let vault = gateway.vault().await?;
        let records: BTreeMap<_, _> =
            records.into_iter().map(|(key, it)| (key, Some(it))).collect();
        let mut transaction = Transaction::new(gateway.now(), &gateway.keyring, records);
        let mut approvals = transaction.approvals();
        transaction.finish()?;
        approvals.retain(|it| it.need.approvers.contains(&visit.approver));
        let redactor = Redactor::new(&gateway.keyring, &visit.manifest, &vault, None);
        Ok(Self { visit, approvals, redactor: redactor.for_approvers() })
    }

    fn awaits_me(&self, approval: &Approval) -> bool {
        approval.standing == Standing::Pending
            && !approval.allowed_by.contains(&self.visit.approver)
    }

    fn page(&self, heading: Markup, cards: Markup) -> axum::response::Response {
        let words = self.visit.words;
        let waiting = self.approvals.iter().filter(|it| self.awaits_me(it)).count();
        let content = html! {
            (heading)
            div id="approvals" { (cards) }
            p.notice.bad id="offline" role="status" hidden { (words.offline) }
            script type="module" src="fresh.js" {}
        };
        self.visit.page(Tab::Approvals(waiting), words.approvals, content)
    }

    fn card(&self, approval: &Approval, is_alone: bool) -> Markup {
        let (words, need) = (self.visit.words, &approval.need);
        let is_whole = is_alone || approval.arguments.to_string().len() <= LISTED_LIMIT_BYTES;
        html! {
            article.card.approval id=(approval.id) {
                div {
                    div {
                        div.heading {
                            h2 { code { (visible(&approval.tool)) } }
                            a href=(link("trace", "id", &approval.trace_id)) { (words.trace) }
                        }
                        p.faint { (words.asked_by) " " bdi { strong { (visible(&approval.agent)) } } }
                    }
                    @if !approval.description.is_empty() {
                        p { (frame::clipped(&approval.description, LISTED_LIMIT_BYTES)) }
                    }
                    @if let Some(rule) = &approval.would_refuse {
                        p.notice.bad { (words.only_by_shadow) " " (frame::clipped(rule, 500)) }
                    }
                    @if need.count > 1 { p.notice.bad { (words.needs_two) } }
                    @if let Some((from, to)) = &need.crossing {
                        p.notice.waiting { (words.crosses_domains) " " (from) " → " (to) }
                    }
                    @if is_whole {
                        (frame::arguments(&self.redactor.mask_value(&approval.arguments)))
                    } @else {
                        p.notice.quiet { (words.long_arguments) }
                    }
                }
                (self.footer(approval, is_whole))
            }
        }
    }

    /// All of a card that changes. Reject and Allow each keep their place.
    fn footer(&self, approval: &Approval, is_whole: bool) -> Markup {
        let (visit, words) = (self.visit, self.visit.words);
        let (tone, standing) = match approval.standing {
            Standing::Pending if self.awaits_me(approval) => ("waiting", words.waits_for_you),
            Standing::Pending => ("busy", words.waits_for_another),
            Standing::Allowed => ("good", words.allowed_not_run),
            Standing::Used => ("good", words.allowed_and_used),
            Standing::Denied => ("bad", words.rejected),
            Standing::Expired => ("quiet", words.expired),
            Standing::Withdrawn => ("quiet", words.withdrawn),
        };
        let allowed_by = approval.allowed_by.iter().map(String::as_str).collect::<Vec<_>>();
        html! {
            footer data-open[approval.is_open()] {
                div {
                    p class={ "standing " (tone) } { (standing) }
                    p.faint {
                        @if approval.need.count > 1 || !allowed_by.is_empty() {
                            (words.allowed_so_far) " " (allowed_by.len()) "/" (approval.need.count)
                            " " (allowed_by.join(", ")) " · "
                        }
                        @if approval.is_open() { (words.expires) " " }
                        (visit.time(approval.expires_at, "%m-%d %H:%M")) " " (visit.manifest.time_zone())
                    }
                }
                @if approval.is_open() {
                    form method="post" action="decide" {
                        (visit.token_field())
                        input type="hidden" name="id" value=(approval.id);
                        button.danger name="decision" value="deny" { (words.reject) }
                        @if self.awaits_me(approval) && is_whole {
                            button.primary name="decision" value="allow" { (words.allow) }
                        } @else if self.awaits_me(approval) {
                            a.button href=(link("approval", "id", &approval.id)) { (words.review) }
                        }
                    }
                }
            }
        }
    }
}

pub(super) async fn list(Extension(visit): Extension<Visit>) -> Served {
    let desk = Desk::read(&visit).await.map_err(|error| visit.console.unreadable(&error))?;
    let (words, mut pending) = (visit.words, Vec::from_iter(&desk.approvals));
    pending.retain(|it| it.standing == Standing::Pending);
    pending.sort_by_key(|it| !desk.awaits_me(it));
    let paged = Paged::new(pending, visit.page_number("page"), APPROVALS_ON_A_PAGE);
    let cards = html! {
        @for approval in &paged.items { (desk.card(approval, false)) }
        @if paged.total == 0 { (frame::empty(words.nothing_waits, words.nothing_waits_hint)) }
    };
    let heading = html! {
        div.heading {
            h1 { (words.approvals) }
            a href="audit?outcome=approval" { (words.past_approvals) }
        }
        // Below the cards, it would give its place to the next one that arrives.
        (visit.pager("./", "page", words.approvals, &paged))
    };
    Ok(desk.page(heading, cards))
}

pub(super) async fn one(Extension(visit): Extension<Visit>) -> Served {
    let desk = Desk::read(&visit).await.map_err(|error| visit.console.unreadable(&error))?;
    let (words, id) = (visit.words, visit.fields.text("id"));
    let found = desk.approvals.iter().find(|it| it.id == id);
    let card = html! {
        @if let Some(approval) = found { (desk.card(approval, true)) } @else {
            article.card.approval { footer { div {
                p.standing.quiet { (words.no_longer_waits) }
                a href=(link("audit", "q", id)) { (words.see_what_happened) }
            } } }
        }
    };
    let heading = html! {
        p { a href="./" { "← " (words.all_approvals) } }
        @if !visit.fields.text("late").is_empty() { p.notice.waiting role="alert" { (words.too_late) } }
    };
    Ok(desk.page(heading, card))
}

pub(super) async fn decide(Extension(visit): Extension<Visit>) -> Served {
    let (console, words, id) = (&visit.console, visit.words, visit.fields.text("id"));
    let allows = match visit.fields.text("decision") {
        "allow" => true,
        "deny" => false,
        _ => return Err(console.trouble(StatusCode::BAD_REQUEST, words.broken_form)),
    };
    let late = match console.gateway.decide(id, &visit.approver, allows).await {
        Ok(_) => "",
        Err(refusal) if refusal.status == Status::Unavailable => {
            return Err(console.trouble(StatusCode::SERVICE_UNAVAILABLE, words.decision_unrecorded));
        }
        Err(_) => "&late=yes",
    };
    Ok(Redirect::to(&(link("approval", "id", format!("{id:.64}")) + late)).into_response())
}
