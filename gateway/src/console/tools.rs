//! Each tool's calls, refusals and latency, as bar charts in SVG.

use axum::Extension;
use larkrein_core::Timestamp;
use larkrein_core::guard::view::{Period, Usage};
use larkrein_core::guard::{Stats, Tally, ToolStats};
use maud::{Markup, html};

use super::frame::{self, Tab, clipped};
use super::ration::Rationed;
use super::sign_in::Visit;
use super::timeline::duration;
use super::{Served, link};

/// A class that gives the colour, a name, and the height. Each is drawn over those before it.
type Layer<'a> = (&'static str, &'a str, fn(&Tally) -> u64);

struct Charts<'a> {
    visit: &'a Visit,
    steps: &'a [Timestamp],
    time_format: &'static str,
}

impl Charts<'_> {
    fn chart(&self, stats: &ToolStats, layers: &[Layer], unit: fn(u64) -> String) -> Markup {
        let (words, (_, name, _)) = (self.visit.words, layers[0]);
        let tallies = self.steps.iter().map(|start| Some((*start, stats.buckets.get(start)?)));
        let heights = tallies.clone().flatten().flat_map(|(_, it)| layers.iter().map(|l| l.2(it)));
        let peak = heights.max().unwrap_or_default();
        let when = |at| self.visit.manifest.local_time(at, self.time_format);
        let bars = tallies.enumerate().filter_map(|(index, bar)| Some((index, bar?)));
        html! {
            figure {
                figcaption {
                    @for (class, name, value) in layers {
                        span {
                            strong { (unit(value(&stats.total))) }
                            span class={ "swatch " (class) } {} (name)
                        }
                    }
                }
                div.axis.peak { (unit(peak)) }
                svg.chart viewBox={ "0 0 " (self.steps.len() * 10) " 100" } preserveAspectRatio="none"
                    role="img" aria-label=(name) {
                    @for (index, (start, tally)) in bars {
                        g {
                            title {
                                (when(start))
                                @for (_, name, value) in layers { " · " (name) " " (unit(value(tally))) }
                            }
                            @for (class, _, value) in layers.iter().filter(|it| it.2(tally) > 0) {
                                // The least that happened must still be seen.
                                @let height = (value(tally) * 100 / peak).max(3);
                                rect class=(class) x=(index * 10 + 1) y=(100 - height) width="8"
                                    height=(height) {}
                            }
                        }
                    }
                }
                div.axis { span { (when(self.steps[0])) } span { (words.now) } }
            }
        }
    }

    fn tool(&self, name: &str, stats: &ToolStats) -> Markup {
        let words = self.visit.words;
        let count = |count: u64| count.to_string();
        let calls: [Layer; 2] =
            [("ran", words.calls, |it| it.calls), ("failed", words.failures, |it| it.failed)];
        let refusals: [Layer; 1] = [("refused", words.refusals, |it| it.refused)];
        let latency: [Layer; 2] = [
            ("slow", "p95", |it| it.latency.percentile(95).map_or(0, |millis| millis.max(1))),
            ("typical", "p50", |it| it.latency.percentile(50).map_or(0, |millis| millis.max(1))),
        ];
        let millis = |millis| if millis == 0 { "–".to_owned() } else { duration(millis) };
        html! {
            section.card.tool {
                header.heading {
                    @if name == Stats::OTHER { h2 { (words.other_tools) } } @else {
                        h2 {
                            code { (clipped(name, 80)) }
                            @if stats.total.would_refuse > 0 {
                                " " span.badge.waiting { (words.would_refuse) " " (stats.total.would_refuse) }
                            }
                        }
                        a href=(link("audit", "q", format!("tool:{name}"))) { (words.records) }
                    }
                }
                (self.chart(stats, &calls, count))
                (self.chart(stats, &refusals, count))
                (self.chart(stats, &latency, millis))
            }
        }
    }
}

pub(super) async fn page(Extension(visit): Extension<Visit>) -> Served {
    let (words, fields) = (visit.words, &visit.fields);
    let period = Period::named(fields.text("period"));
    let trail = Rationed::new(&*visit.console.gateway.ledger);
    let usage = Usage::read(&trail, visit.console.gateway.now(), period, fields.text("q")).await;
    let usage = usage.map_err(|error| visit.console.unreadable(&error))?;
    let time_format = if period.step.as_secs() < 3600 { "%H:%M" } else { "%m-%d %H:%M" };
    let charts = Charts { visit: &visit, steps: &usage.steps, time_format };
    let tools = usage.busiest(visit.page_number("page"));
    let content = html! {
        div.heading {
            h1 { (words.tools) }
            nav.choices { @for (choice, label) in Period::ALL.into_iter().zip(words.periods.split('|')) {
                a href=(fields.link("tools", "period", choice.name))
                    aria-current=[(choice == period).then_some("true")] { (label) }
            } }
        }
        form.filters action="tools" role="search" {
            input type="hidden" name="period" value=(period.name);
            (visit.search_box("q", words.filter_tools))
            button.primary { (words.filter) }
        }
        @if let Some(at) = usage.reached.filter(|_| trail.was_cut()) {
            p.notice.waiting { (words.counted_since) " " (visit.time(at, "%F %T")) }
        }
        @if usage.stats.unrecorded() > 0 {
            p.notice.waiting { (words.flood) " " (usage.stats.unrecorded()) }
        }
        @for (name, stats) in &tools.items { (charts.tool(name, stats)) }
        @if tools.total == 0 { (frame::empty(words.no_calls, words.no_calls_hint)) }
        (visit.pager("tools", "page", words.tools, &tools))
    };
    Ok(visit.page(Tab::Tools, words.tools, content))
}
