//! Who may call what, as a matrix.

use axum::Extension;
use axum::response::Response;
use larkrein_core::guard::view::{Access, Matrix};
use larkrein_core::guard::{SideEffect, Tool};
use maud::{Markup, html};

use super::frame::{self, Tab, clipped};
use super::sign_in::Visit;
use super::words::Words;

fn cell(words: &Words, access: Option<Access>) -> Markup {
    let Some(access) = access else { return html! { td.faint title=(words.no_access) { "–" } } };
    let (tone, label) = match access.approvals {
        0 if access.sometimes_asks => ("busy", words.sometimes_asks),
        0 => ("good", words.runs),
        1 => ("waiting", words.one_approver),
        _ => ("bad", words.two_approvers),
    };
    html! {
        td title=(clipped(&access.rule, 500)) {
            span class={ "badge " (tone) } { (label) }
            @if access.is_conditional { small { (words.conditional) } }
        }
    }
}

fn row_heading(words: &Words, tool: &Tool) -> Markup {
    let effect = match tool.side_effect() {
        SideEffect::Readonly => words.readonly,
        SideEffect::Mutating => words.mutating,
        SideEffect::Dangerous => words.dangerous,
    };
    html! {
        th scope="row" {
            code { (tool.name()) }
            small { (effect) @if !tool.is_enabled() { " · " (words.switched_off) } }
        }
    }
}

pub(super) async fn page(Extension(visit): Extension<Visit>) -> Response {
    let (words, manifest, fields) = (visit.words, &visit.manifest, &visit.fields);
    let Matrix { tools, agents } = manifest.matrix(
        (fields.text("tools"), visit.page_number("rows")),
        (fields.text("agents"), visit.page_number("columns")),
    );
    let content = html! {
        h1 { (words.access_title) }
        form.filters action="access" role="search" {
            (visit.search_box("tools", words.filter_tools))
            (visit.search_box("agents", words.filter_agents))
            button.primary { (words.filter) }
        }
        (visit.pager("access", "columns", words.agents, &agents))
        @if tools.total == 0 || agents.total == 0 {
            (frame::empty(words.no_names, words.no_names_hint))
        } @else {
            div.card.matrix tabindex="0" role="region" aria-label=(words.access_title) { table {
                thead { tr {
                    th.faint scope="col" { (words.tools) }
                    @for agent in &agents.items {
                        th.agent scope="col" { span {
                            (agent)
                            @if manifest.is_in_shadow(agent) { small { (words.in_shadow) } }
                        } }
                    }
                } }
                tbody { @for tool in &tools.items { tr {
                    (row_heading(words, tool))
                    @for agent in &agents.items { (cell(words, manifest.access(agent, tool))) }
                } } }
            } }
        }
        (visit.pager("access", "rows", words.tools, &tools))
        p.legend { (words.access_legend) }
    };
    visit.page(Tab::Access, words.access_title, content)
}
