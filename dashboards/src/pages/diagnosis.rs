//! Why calls fail, what to do about it, and where the money goes.

use driftgate_analysis::diagnosis::{Diagnosis, FailureGroup, WasteItem, WasteKind};
use driftgate_api::pages::ListRequest;
use driftgate_api::{Api, Result};
use driftgate_model::text::{clean, count, cut, list};
use driftgate_model::{SessionKey, Time};
use maud::{Markup, html};

use crate::parts::{self, Tone, badge, stat};
use crate::{Site, layout};

const CAUSES_PER_PAGE: usize = 15;
const MAX_NAMED: usize = 8;
/// A page reads the events of no more sessions than this.
const MAX_SESSIONS: usize = 500;

pub(crate) fn page(api: &mut dyn Api, site: &Site) -> Result<String> {
    let mut filter = site.filter()?;
    // Default to all time. Without `since`, `diagnose` would pick a range that depends on the other filters.
    filter.since.get_or_insert(Time::UNKNOWN);
    let diagnosis = api.diagnose(filter.clone(), Some(MAX_SESSIONS))?;
    let Diagnosis { failures, sessions, since, cost_usd, wasted_usd, .. } = &diagnosis;
    let request = ListRequest { filter: filter.clone(), ..ListRequest::default() };
    let total = api.listing(request)?.total;
    let page = site.page_within("page", CAUSES_PER_PAGE, failures.len());
    let calls: usize = failures.iter().map(|failure| failure.calls).sum();
    let content = html! {
        header.head {
            div {
                h1 { "Diagnosis" }
                small {
                    @if *sessions < total {
                        (parts::number(*sessions)) " of " (count(total, "session")) " " (site.range(&filter))
                        ": the newest that have their events" @if let Some(since) = since { ", back to " (site.day(*since)) }
                    } @else {
                        (count(*sessions, "session")) " " (site.range(&filter))
                    }
                }
            }
            (parts::session_filters(site, &api.choices()?, &[], html! {}))
        }
        @if *sessions == 0 { p.card.empty { "No session with events fits these filters." } } @else {
            dl.stats {
                (stat("Failed calls", parts::number(calls), format!("with {}", count(failures.len(), "cause"))))
                (stat("Estimated waste", dollars(*wasted_usd), format!("of {} spent", parts::dollars(*cost_usd, diagnosis.unpriced_responses > 0))))
            }
            section #causes {
                h2 { "What is most worth fixing" }
                ul.card.feed {
                    @for failure in failures.iter().skip(page * CAUSES_PER_PAGE).take(CAUSES_PER_PAGE) { (cause(site, failure)) }
                    @if failures.is_empty() { li.empty { "No call failed." } }
                }
                (parts::pager(site, ("page", "causes"), page, CAUSES_PER_PAGE, failures.len(), ["Previous", "Next"]))
                p.aside { "The errors themselves are not stored. " code { "driftgate diagnose --errors" } " reads them from the logs." }
            }
            (waste(&diagnosis))
        }
    };
    Ok(layout::page(site, "Diagnosis", None, content))
}

fn cause(site: &Site, failure: &FailureGroup) -> Markup {
    let tone = if failure.advice.is_some() { Tone::Caution } else { Tone::Quiet };
    html! {
        li {
            p {
                b { (parts::prose(&failure.summary)) }
                span {
                    (count(failure.calls, "call")) " in " (count(failure.sessions, "session"))
                    @if !failure.projects.is_empty() { " of " (clean(&list(failure.projects.iter().map(String::as_str), 2))) }
                    @if failure.cost_usd.is_some() { " · " (dollars(failure.cost_usd)) " to recover" }
                }
                (badge(tone, failure.kind.to_string()))
            }
            @if let Some(advice) = &failure.advice { div { (parts::prose(advice)) } }
            @for example in &failure.examples {
                div { small {
                    (parts::session_link(site, &SessionKey::new(&example.agent, &example.session))) ", call " (example.call)
                    @if let Some(detail) = &example.detail { ": " code { (cut(&clean(detail), 90)) } }
                } }
            }
        }
    }
}

fn waste(Diagnosis { waste, cost_usd, unpriced_responses, .. }: &Diagnosis) -> Markup {
    let table = |title: &str, is_in: &dyn Fn(&WasteItem) -> bool| {
        let all: Vec<&WasteItem> = waste.iter().filter(|item| is_in(item)).collect();
        let (items, rest) = all.split_at(all.len().min(MAX_NAMED));
        let cells = |cost: f64| {
            html! {
                td.number { (dollars(Some(cost))) }
                td.number { (parts::share(cost_usd.map(|all| cost / all))) }
            }
        };
        let rows = html! {
            @for item in items {
                tr {
                    th scope="row" {
                        @if item.in_total { (item.kind.title()) br; small { (parts::capital(&item.method)) } }
                        @else { (clean(item.name.as_deref().unwrap_or("Untyped"))) }
                    }
                    (cells(item.cost_usd))
                }
            }
            @if !rest.is_empty() { tr { th scope="row" { (count(rest.len(), "other")) } (cells(rest.iter().map(|item| item.cost_usd).sum())) } }
        };
        html! {
            @if let Some(first) = items.first() {
                section {
                    h2 { (title) }
                    (parts::table(title, html! { th { "On" } th.number { "Cost" } th.number { "Of all" } }, rows))
                    @if !first.in_total { p.aside { "This is " (first.method) ". It overlaps the waste." } }
                }
            }
        }
    };
    html! {
        (table("Waste", &|item| item.in_total))
        div.columns {
            (table("All spend by tool", &|item| item.kind == WasteKind::Tool))
            (table("Spend by subagent", &|item| item.kind == WasteKind::Subagent))
        }
        @if *unpriced_responses > 0 { p.aside { "Left out for having no known cost: " (count(*unpriced_responses, "response")) "." } }
    }
}

fn dollars(cost: Option<f64>) -> String {
    parts::dollars(cost, false)
}
