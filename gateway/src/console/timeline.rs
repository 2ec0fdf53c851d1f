//! One trace, step by step, with the steps in other traces that it leads to.

use std::time::Duration;

use axum::Extension;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use larkrein_core::Timestamp;
use larkrein_core::guard::{Entry, Event, LedgerError, Shift, TraceId, story};
use maud::{Markup, html};
use serde_json::Value;

use super::frame::{self, DATE_AND_TIME, Tab, clipped};
use super::ration::Rationed;
use super::sign_in::Visit;
use super::{Served, audit, link};

const MOST_STEPS: usize = 300;
const STORY_BYTES: usize = 1 << 20;
const ARGUMENTS_LIMIT_BYTES: usize = 4000;
/// An approval can be decided for a day, and then used for another.
const LONGEST_STORY: Duration = Duration::from_secs(2 * 24 * 3600);

/// The steps, and whether some may be missing.
async fn read(
    visit: &Visit,
    trace: &TraceId,
    before: Option<Timestamp>,
) -> Result<(Vec<Entry>, bool), LedgerError> {
    let mut trail = Rationed::new(&*visit.console.gateway.ledger);
    (trail.bytes_for_a_query, trail.before) = (STORY_BYTES, before);
    let steps = story(&trail, trace, MOST_STEPS).await?;
    let is_partial = trail.was_cut() || before.is_some() || steps.len() >= MOST_STEPS;
    Ok((steps, is_partial))
}

pub(super) fn duration(millis: u64) -> String {
    match millis {
        0..1000 => format!("{millis} ms"),
        1000..120_000 => format!("{:.1} s", millis as f64 / 1000.0),
        120_000..7_200_000 => format!("{} min", millis / 60_000),
        _ => format!("{} h", millis / 3_600_000),
    }
}

fn facts(visit: &Visit, entry: &Entry, shown: &TraceId, is_new: bool) -> Markup {
    let words = visit.words;
    let masked: Vec<_> =
        entry.masked.iter().map(|(mask, hits)| format!("{mask} × {hits}")).collect();
    let reply = [
        entry.reply_bytes.map(|bytes| format!("{bytes} B")),
        entry.latency_ms.map(duration),
        entry
            .attempts
            .filter(|count| *count > 1)
            .map(|count| format!("{} {count}", words.attempts)),
    ];
    let candidate = entry.candidate.as_ref().and_then(|trial| {
        let would = match trial.would {
            Shift::Agree => return None,
            Shift::Refuse => words.would_refuse,
            Shift::Ask => words.would_ask,
            Shift::Pass => words.would_pass,
        };
        Some(format!("{would} · {}", trial.rule))
    });
    let facts = [
        (words.reason, entry.note.clone()),
        (words.rule, if is_new { entry.rule.clone() } else { String::new() }),
        (words.would_refuse, entry.would_refuse.clone()),
        (words.candidate, candidate.unwrap_or_default()),
        (words.approvers, entry.approvers.join(", ")),
        (words.reply, reply.into_iter().flatten().collect::<Vec<_>>().join(" · ")),
        (words.masked, masked.join(", ")),
    ];
    html! {
        dl.facts {
            @for (name, value) in facts.iter().filter(|(_, value)| !value.is_empty()) {
                dt { (name) } dd { (clipped(value, 1000)) }
            }
            @if let Some(other) = entry.trace.as_ref().filter(|it| *it != shown) {
                dt { (words.in_trace) } dd { a href=(link("trace", "id", other)) { code { (other) } } }
            }
            @if entry.event == Event::Asked {
                dt { (words.approval) }
                dd { a href=(link("approval", "id", &entry.approval)) { code { (entry.approval) } } }
            }
        }
    }
}

fn arguments(visit: &Visit, arguments: &Value) -> Markup {
    let text = arguments.to_string();
    match arguments {
        Value::Array(names) if names.is_empty() => html! {},
        Value::Array(names) => {
            let names: Vec<_> = names.iter().filter_map(Value::as_str).collect();
            html! { p.faint { (visit.words.only_names) " " code { (clipped(&names.join(", "), 1000)) } } }
        }
        _ if text.len() > ARGUMENTS_LIMIT_BYTES => {
            frame::arguments(&clipped(&text, ARGUMENTS_LIMIT_BYTES).into())
        }
        _ => frame::arguments(arguments),
    }
}

fn step(visit: &Visit, shown: &TraceId, entry: &Entry, earlier: &[Entry]) -> Markup {
    let (tone, label) = audit::outcome(visit.words, entry);
    let is_repeated = |it: &Entry| {
        it.tool == entry.tool
            && (&it.rule, &it.arguments, &it.arguments_digest)
                == (&entry.rule, &entry.arguments, &entry.arguments_digest)
    };
    let is_new = !earlier.iter().any(is_repeated);
    html! {
        li class=(tone) {
            header {
                strong.standing { (label) }
                (audit::call(entry))
                span.faint {
                    @if let Some(first) = earlier.first() {
                        "+" (duration(entry.at.as_millis().saturating_sub(first.at.as_millis()))) " · "
                    }
                    (visit.time(entry.at, DATE_AND_TIME))
                }
            }
            (facts(visit, entry, shown, is_new))
            @if let Some(given) = entry.arguments.as_ref().filter(|_| is_new) {
                (arguments(visit, given))
            }
        }
    }
}

pub(super) async fn page(Extension(visit): Extension<Visit>) -> Served {
    let (words, console) = (visit.words, &visit.console);
    let trace = TraceId::parse(visit.fields.text("id"))
        .ok_or_else(|| console.trouble(StatusCode::NOT_FOUND, words.not_a_trace))?;
    let mut told = read(&visit, &trace, None).await;
    // The list says when its record was, for a trace too far back to be reached from the end.
    if let (Ok((steps, true)), Some(at)) = (&told, visit.fields.number("at"))
        && steps.is_empty()
    {
        told = read(&visit, &trace, Some(Timestamp::from_millis(at) + LONGEST_STORY)).await;
    }
    let (steps, is_partial) = told.map_err(|error| console.unreadable(&error))?;
    let content = html! {
        div { h1 { (words.trace) } p.faint { code { (trace) } } }
        @if is_partial {
            p.notice.waiting { (words.partial_trace) " " code { "larkrein audit show " (trace) } }
        }
        @if steps.is_empty() { (frame::empty(words.no_records, words.no_trace_hint)) } @else {
            ol.card.timeline {
                @for (index, entry) in steps.iter().enumerate() {
                    (step(&visit, &trace, entry, &steps[..index]))
                }
            }
        }
    };
    let code = if steps.is_empty() { StatusCode::NOT_FOUND } else { StatusCode::OK };
    Ok((code, visit.page(Tab::Audit, words.trace, content)).into_response())
}
