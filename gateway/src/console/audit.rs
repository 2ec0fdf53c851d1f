//! The audit trail as a list to search.

use axum::Extension;
use larkrein_core::guard::view::{Outcome, Search};
use larkrein_core::guard::{Entry, Event, Status};
use maud::{Markup, html};

use super::Served;
use super::frame::{self, DATE_AND_TIME, Tab, clipped};
use super::ration::Rationed;
use super::sign_in::Visit;
use super::words::Words;

/// The tone of a record, and what it says in a word or two.
pub(super) fn outcome(words: &Words, entry: &Entry) -> (&'static str, &'static str) {
    match (entry.event, entry.status) {
        (Event::Asked, _) => ("waiting", words.asked),
        (Event::Allowed, _) => ("good", words.allowed),
        (Event::Denied, _) => ("bad", words.rejected),
        (Event::Expired, _) => ("quiet", words.expired),
        (Event::Withdrawn, _) => ("quiet", words.withdrawn),
        (Event::Passed, _) => ("good", words.passed),
        (Event::Intent, _) => ("busy", words.started),
        (Event::Egress, None) => ("busy", words.connected),
        (Event::Egress, Some(_)) => ("bad", words.not_connected),
        (Event::Replayed, _) => ("quiet", words.replayed),
        (Event::Admin, _) => ("quiet", words.admin),
        (_, status) => match status {
            None => ("good", words.succeeded),
            Some(Status::Denied | Status::Unauthorized) => ("bad", words.refused),
            Some(Status::Invalid) => ("bad", words.invalid),
            Some(Status::Limited) => ("waiting", words.limited),
            Some(Status::Pending | Status::Running) => ("waiting", words.told_to_wait),
            Some(Status::Failed) => ("bad", words.failed),
            Some(Status::Unavailable) => ("bad", words.unreachable),
            Some(Status::OutcomeUnknown) => ("bad", words.outcome_unknown),
        },
    }
}

/// Who called what.
pub(super) fn call(entry: &Entry) -> Markup {
    html! {
        span.call {
            bdi { code { (clipped(&entry.tool, 80)) } } " "
            bdi.faint { (clipped(&entry.agent, 80)) }
        }
    }
}

fn row(visit: &Visit, entry: &Entry) -> Markup {
    let (tone, label) = outcome(visit.words, entry);
    let remarks = [&entry.note, &entry.would_refuse, &entry.approvers.join(", "), &entry.rule];
    let remark = remarks.into_iter().find(|it| !it.is_empty()).map(|it| clipped(it, 200));
    let cells = html! {
        span.faint.when { (visit.time(entry.at, DATE_AND_TIME)) }
        span.outcome {
            span class={ "badge " (tone) } { (label) }
            @if entry.is_would_be_refusal() { " " span.badge.waiting { (visit.words.would_refuse) } }
        }
        (call(entry))
        bdi.remark title=[&remark] { (remark.as_deref().unwrap_or_default()) }
        span.latency { @if let Some(millis) = entry.latency_ms { (millis) " ms" } }
    };
    html! {
        li {
            @if let Some(trace) = &entry.trace {
                a.record href={ "trace?id=" (trace) "&at=" (entry.at.as_millis()) } { (cells) }
            } @else {
                div.record { (cells) }
            }
        }
    }
}

pub(super) async fn page(Extension(visit): Extension<Visit>) -> Served {
    let (words, fields, manifest) = (visit.words, &visit.fields, &visit.manifest);
    let outcomes = [
        ("succeeded", Outcome::Succeeded, words.succeeded),
        ("refused", Outcome::Refused, words.refused),
        ("failed", Outcome::Failed, words.failed),
        ("approval", Outcome::Approval, words.approvals),
        ("admin", Outcome::Admin, words.admin),
    ];
    let chosen = outcomes.iter().find(|it| it.0 == fields.text("outcome")).map(|it| it.1);
    let (below, before) = (fields.number("below"), manifest.end_of_day(fields.text("until")));
    let trail = Rationed::new(&*visit.console.gateway.ledger);
    let found = Search::new(fields.text("q"), chosen).find(&trail, below, before).await;
    let found = found.map_err(|error| visit.console.unreadable(&error))?;
    let is_unfinished = trail.was_cut() && !found.has_more;
    let older = found.reached.filter(|_| found.has_more || is_unfinished);
    let content = html! {
        h1 { (words.audit_title) }
        form.filters action="audit" role="search" {
            (visit.search_box("q", words.audit_hint))
            select name="outcome" aria-label=(words.any_outcome) {
                option value="" { (words.any_outcome) }
                @for (name, outcome, label) in outcomes {
                    option value=(name) selected[chosen == Some(outcome)] { (label) }
                }
            }
            input type="date" name="until" value=[before.map(|_| fields.text("until"))]
                title=(words.until_day) aria-label=(words.until_day);
            button.primary { (words.search) }
        }
        @if !found.entries.is_empty() {
            ol.card.records { @for entry in &found.entries { (row(&visit, entry)) } }
        } @else if !is_unfinished {
            (frame::empty(words.no_records, words.no_records_hint))
        }
        @if let Some((_, at)) = older.filter(|_| is_unfinished) {
            p.notice.waiting { (words.searched_back_to) " " (visit.time(at, "%F %T")) }
        }
        nav.pager {
            p { (words.times_are_in) " " (manifest.time_zone()) }
            @if below.is_some() { a.button href=(fields.link("audit", "below", "")) { (words.newest) } }
            @if let Some((seq, _)) = older {
                a.button href=(fields.link("audit", "below", seq)) { (words.older) }
            }
        }
    };
    Ok(visit.page(Tab::Audit, words.audit_title, content))
}
