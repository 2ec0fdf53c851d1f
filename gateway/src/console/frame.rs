//! What the pages have in common.

use axum::response::{Html, IntoResponse, Response};
use larkrein_core::guard::view::Paged;
use larkrein_core::{Timestamp, visible};
use maud::{DOCTYPE, Markup, html};
use serde_json::Value;

use super::sign_in::Visit;
use super::words::Words;

pub(super) const DATE_AND_TIME: &str = "%m-%d %H:%M:%S";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tab {
    /// With how many wait for this approver.
    Approvals(usize),
    Audit,
    Access,
    Tools,
}

pub(super) fn document(words: &Words, title: &str, body: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang=(words.language) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · larkrein" }
                link rel="icon" href="icon.svg";
                link rel="stylesheet" href="console.css";
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

pub(super) fn brand() -> Markup {
    html! { span.brand { img src="icon.svg" alt="" width="26" height="26"; "larkrein" } }
}

pub(super) fn trouble(words: &Words, text: &str) -> Html<String> {
    let body = html! {
        main { div.card.sign-in {
            (brand())
            p role="alert" { (text) }
            a.button href="./" { (words.to_the_console) }
        } }
    };
    document(words, words.trouble_title, body)
}

pub(super) fn empty(title: &str, hint: &str) -> Markup {
    html! { div.card.empty { h2 { (title) } p.faint { (hint) } } }
}

/// Someone else's text, with nothing hidden in it, cut to `most` characters.
pub(super) fn clipped(text: &str, most: usize) -> String {
    let kept: String = text.chars().take(most).collect();
    visible(&kept) + if kept.len() < text.len() { "…" } else { "" }
}

/// Each argument has a row of its own, so no value can pass for another argument.
pub(super) fn arguments(arguments: &Value) -> Markup {
    let shown = |value: &Value| match value {
        Value::String(text) if !text.trim().is_empty() => html! { dd { (visible(text)) } },
        value => html! { dd.literal { (visible(&value.to_string())) } },
    };
    html! {
        @match arguments {
            Value::Object(fields) if fields.is_empty() => {}
            Value::Object(fields) => dl.facts.arguments {
                @for (name, value) in fields { dt { (visible(name)) } (shown(value)) }
            },
            other => dl.facts.arguments { dt {} (shown(other)) },
        }
    }
}

impl Visit {
    pub(super) fn page(&self, tab: Tab, title: &str, content: Markup) -> Response {
        let words = self.words;
        let waiting = if let Tab::Approvals(count) = tab { count } else { 0 };
        let is_approvals = tab == Tab::Approvals(waiting);
        let current = |is_current: bool| is_current.then_some("page");
        let body = html! {
            header.top { div {
                (brand())
                nav {
                    a href="./" aria-current=[current(is_approvals)] {
                        (words.approvals)
                        span.badge.waiting id="count" { @if waiting > 0 { (waiting) } }
                    }
                    a href="audit" aria-current=[current(tab == Tab::Audit)] { (words.audit) }
                    a href="access" aria-current=[current(tab == Tab::Access)] { (words.access) }
                    a href="tools" aria-current=[current(tab == Tab::Tools)] { (words.tools) }
                }
                form method="post" action="sign-out" {
                    (self.token_field())
                    span.faint { (self.approver) }
                    button { (words.sign_out) }
                }
            } }
            main.narrow[is_approvals] { (content) }
        };
        let title = if waiting > 0 { format!("({waiting}) {title}") } else { title.to_owned() };
        document(words, &title, body).into_response()
    }

    pub(super) fn time(&self, at: Timestamp, format: &str) -> Markup {
        let whole = self.manifest.local_time(at, "%F %T%.3f");
        html! {
            time title={ (whole) " " (self.manifest.time_zone()) } {
                (self.manifest.local_time(at, format))
            }
        }
    }

    pub(super) fn page_number(&self, field: &str) -> usize {
        self.fields.number(field).unwrap_or_default()
    }

    /// Nothing, if one page holds it all. `field` has the page's number.
    pub(super) fn pager<T>(&self, page: &str, field: &str, what: &str, paged: &Paged<T>) -> Markup {
        let to = |number: usize| self.fields.link(page, field, number);
        html! {
            @if paged.items.len() < paged.total {
                nav.pager aria-label=(what) {
                    p {
                        (what) " " (paged.skipped + 1) "–" (paged.skipped + paged.items.len())
                        " / " (paged.total)
                    }
                    @if paged.number > 0 { a.button href=(to(paged.number - 1)) { (self.words.previous) } }
                    @if paged.has_more() { a.button href=(to(paged.number + 1)) { (self.words.next) } }
                }
            }
        }
    }

    pub(super) fn search_box(&self, name: &str, hint: &str) -> Markup {
        html! {
            input type="search" name=(name) value=(self.fields.text(name)) placeholder=(hint)
                aria-label=(hint) maxlength="200" autocapitalize="off";
        }
    }
}
