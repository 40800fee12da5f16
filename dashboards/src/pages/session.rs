//! One session: how it stands with the gate, its course, its steps, and its metrics beside their baselines.

use driftgate_analysis::metrics::{self, Shape, format_judged};
use driftgate_api::pages::SessionPage;
use driftgate_api::{Api, Result};
use driftgate_config::Config;
use driftgate_detectors::Watch;
use driftgate_detectors::chart::Band;
use driftgate_model::Session;
use driftgate_model::finding::Direction;
use driftgate_model::text::{UNKNOWN, clean, or_unknown};
use maud::{Markup, html};

use super::timeline::Timeline;
use crate::parts::{self, Tone, badge, link, stat, value};
use crate::{Site, layout};

pub(crate) fn page(api: &mut dyn Api, site: &Site) -> Result<String> {
    let board =
        api.session_page(site.require("id")?.to_owned(), site.get("agent").map(str::to_owned))?;
    let SessionPage { session, cohort, halt, is_running, findings, .. } = &board;
    let (timeline, name) = (Timeline::of(&board), site.session_name(&session.key.id));
    let key = [("agent", &*session.key.agent), ("id", &session.key.id)];
    let facts = [
        session.model.clone(),
        session.agent_version.as_ref().map(|version| format!("version {version}")),
        Some(site.minute(session.started_at)),
    ];
    let content = html! {
        header.head #state data-live {
            div {
                h1 {
                    span { "Session " code { (name) } }
                    @if halt.is_some() { (badge(Tone::Bad, "Halted")) } @else if *is_running { (badge(Tone::Live, "Running")) } @else { (badge(Tone::Quiet, "Ended")) }
                }
                p { (link(site.cohort_link(cohort), site.cohort_name(cohort))) @for fact in facts.iter().flatten() { " · " (clean(fact)) } }
                small {
                    (clean(&session.key.id))
                    @for (key, value) in &session.labels { " · " (clean(&format!("{key}={value}"))) }
                }
            }
            @if halt.is_some() { (parts::action(site, "resume", &key, html! { button.primary { "Resume" } })) }
            @else if *is_running { (parts::action(site, "halt", &key, html! { button.danger { "Halt" } })) }
        }
        div #summary data-live {
            @if let Some(halt) = halt { p.notice.bad { b { "Halted. " } (parts::prose(&halt.statement())) } }
            @if !findings.is_empty() {
                p.notice {
                    "This session is part of "
                    @for (at, finding) in findings.iter().enumerate() {
                        @if at > 0 { " and " }
                        (link(site.link("/finding", &[("id", &finding.id)]), format!("a {} finding", finding.detector)))
                    }
                    "."
                }
            }
            dl.stats {
                (stat("Tool calls", value(session, "tool_calls"), format!("in {}", value(session, "duration_s"))))
                (stat("Failed", value(session, "tool_errors"), format!("retries: {}", value(session, "retries"))))
                (stat("Read before edit", value(session, "read_before_edit"), format!("edits: {}", value(session, "edits"))))
                (stat("Cost", value(session, "cost_usd"), format!("{} tokens out", value(session, "output_tokens"))))
            }
            (timeline.course(site))
        }
        div.split {
            section #steps data-live { (timeline.steps(site, *is_running)) }
            section #metrics data-live { h2 { "Against its baseline" } (against_baseline(&board.session, &bands(&board, api.config()))) }
        }
        details #others {
            summary { "All metrics" }
            div #all data-live { (all_metrics(&board)) }
        }
    };
    Ok(layout::page(
        site,
        &format!("Session {name}"),
        (*is_running || halt.is_some()).then_some(2),
        content,
    ))
}

pub(crate) fn against_baseline(session: &Session, bands: &[(Watch, Option<Band>, bool)]) -> Markup {
    let rows = html! {
        @for (watch, band, is_judged) in bands {
            @let (metric, write) = (watch.metric, |value| format_judged(watch.metric.name, value).replace("/100 calls", ""));
            @let own = session.readings.value(metric.name).map(|value| if watch.per_tool_call() { value / session.tool_calls() } else { value });
            @if let Some(own) = own.filter(|own| own.is_finite()) {
                tr {
                    th scope="row" title=(metric.summary) { (parts::title(metric)) @if metric.shape == Shape::Count { small { " /100 calls" } } }
                    td.number {
                        @if let Some(band) = band.filter(|band| *is_judged && band.is_breach) {
                            span.badge.bad title=(format!("In breach, by {:.1}σ", band.sigmas)) { @if own < band.usual { "▼ " } @else { "▲ " } (write(own)) }
                        } @else { (parts::sign(session, metric.name)) (write(own)) }
                    }
                    td.number { (or_unknown(band.map(|band| write(band.usual)).as_deref())) }
                    td.number {
                        @let low = band.and_then(|band| band.low).filter(|_| watch.direction != Direction::Rise).map(|low| format!("≥ {}", write(low)));
                        @let high = band.and_then(|band| band.high).filter(|_| watch.direction != Direction::Fall).map(|high| format!("≤ {}", write(high)));
                        (low.into_iter().chain(high).reduce(|low, high| format!("{low}, {high}")).unwrap_or(UNKNOWN.to_owned()))
                    }
                }
            }
        }
    };
    html! {
        (parts::table("Metrics against their baselines", html! { th { "Metric" } th.number { "Here" } th.number { "Usual" } th.number { "Limit" } }, rows))
        p.aside {
            @if bands.iter().all(|(_, band, _)| band.is_none()) { "Its cohort had no baseline yet." }
            @else if bands.iter().all(|(.., is_judged)| !is_judged) { "It is not judged, as it is still running or too small." }
            @else { "▲ and ▼ mark a breach of the baseline of its time. A small session is allowed further." }
        }
    }
}

fn all_metrics(SessionPage { session, .. }: &SessionPage) -> Markup {
    let rows = html! {
        @for metric in metrics::of_sessions([session]) {
            tr {
                th scope="row" { code { (clean(metric.name)) } }
                td.number { (value(session, metric.name)) }
                td { (clean(&session.readings.get(metric.name).and_then(|reading| metrics::why_unknown(metric.name, reading)).map_or(metric.summary.to_owned(), |why| format!("Unknown: {why}")))) }
            }
        }
    };
    parts::table(
        "All metrics",
        html! { th { "Metric" } th.number { "Value" } th { "Meaning" } },
        rows,
    )
}

/// Each watched metric, with its usual range and whether the session was judged against that.
pub(crate) fn bands(page: &SessionPage, config: &Config) -> Vec<(Watch, Option<Band>, bool)> {
    let watches = Watch::all(&config.detection).into_iter();
    watches.zip(&page.bands).map(|(watch, (band, is_own))| (watch, *band, *is_own)).collect()
}
