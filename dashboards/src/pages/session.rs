//! One session's page: its gate state, a chart of its course, its steps, and its metrics beside their baselines.

use driftgate_analysis::metrics::{self, Shape, Unit, format_judged};
use driftgate_analysis::trajectory::Outcome;
use driftgate_api::pages::SessionPage;
use driftgate_api::timeline::What;
use driftgate_api::{Api, Result};
use driftgate_config::Config;
use driftgate_detectors::Watch;
use driftgate_detectors::chart::Band;
use driftgate_model::finding::Direction;
use driftgate_model::text::{UNKNOWN, clean, cut, or_unknown};
use driftgate_model::{Gap, Measure, Session};
use maud::{Markup, html};

use super::timeline::Timeline;
use super::{halting, spending};
use crate::parts::{self, Tone, badge, link, stat, value};
use crate::{Site, layout};

pub(crate) fn page(api: &mut dyn Api, site: &Site) -> Result<String> {
    let board =
        api.session_page(site.require("id")?.to_owned(), site.get("agent").map(str::to_owned))?;
    let SessionPage { session, cohort, halt, is_running, is_quiet, findings, .. } = &board;
    let timeline = Timeline::of(&board);
    let name = site.session_name(&session.key.id);
    let facts = [
        spending::models(&board),
        session.agent_version.as_ref().map(|version| format!("version {version}")),
        Some(site.start(session)),
    ];
    let content = html! {
        header.head #state data-live {
            div {
                h1 { span { "Session " code { (name) } } (state(&board)) }
                p { (link(site.cohort_link(cohort), site.cohort_name(cohort))) @for fact in facts.iter().flatten() { " · " (clean(fact)) } }
                small {
                    (clean(&session.key.id))
                    @for (key, value) in &session.labels { " · " (clean(&format!("{key}={value}"))) }
                }
            }
            (halting::button(site, &board))
        }
        div #gate data-live { (halting::notice(site, &board)) }
        div #summary data-live {
            @if *is_quiet && halt.is_none() { (silence(site, &board)) }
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
            (timeline.broken_assertions(site))
            (figures(&board))
            (timeline.course(site))
        }
        div #money data-live { (spending::tables(site, &board, &timeline)) }
        div.split {
            section #steps data-live { (timeline.steps(site, *is_running || *is_quiet)) }
            section #metrics data-live { h2 { "Against its baseline" } (against_baseline(&board.session, &bands(&board, api.config()))) }
        }
        details #others {
            summary { "All metrics" }
            div #all data-live { (all_metrics(&board)) }
        }
    };
    let refresh_s = if *is_running || halt.is_some() { Some(2) } else { is_quiet.then_some(5) };
    Ok(layout::page(site, &format!("Session {name}"), refresh_s, content))
}

fn state(SessionPage { session, halt, is_running, is_quiet, .. }: &SessionPage) -> Markup {
    html! {
        @if halt.is_some() && session.hears_halts() {}
        @else if *is_running { (badge(Tone::Live, "Running")) }
        @else if *is_quiet { (badge(Tone::Caution, "Quiet")) }
        @else { (badge(Tone::Quiet, "Ended")) }
        @if halt.is_some() { (halting::badge(session)) }
    }
}

fn silence(site: &Site, SessionPage { session, open_call, .. }: &SessionPage) -> Markup {
    html! {
        p.notice #quiet {
            @if let Some((tool, began)) = open_call {
                "Its call of " b { (cut(&clean(tool), 40)) } " began " (site.ago(*began)) ", and has no result yet."
            } @else {
                "Its last step was " (site.ago(session.ended_at)) ", and nothing says that it has ended."
            }
        }
    }
}

/// Draws the main figures, and says why any is unknown or a lower bound. If a metric is unknown, what the steps show of
/// it, such as the failures seen, is given as a lower bound.
fn figures(SessionPage { session, timeline, spending, .. }: &SessionPage) -> Markup {
    let (mut failed, mut failed_by_output) = (0_u32, 0_u32);
    for step in &timeline.steps {
        match step.what {
            What::ToolCall { outcome: Outcome::Failed, .. } => failed += 1,
            What::ToolCall { failure_kind: Some(_), .. } => failed_by_output += 1,
            _ => {}
        }
    }
    let mut reasons = Vec::new();
    if session.is_dated_by_file() {
        reasons.push("Its log has no times, so it is dated by its file's last change.".to_owned());
    }
    let mut figure = |label: &str, name: &str, unit: Unit, seen: f64| {
        let (state, why, shown) = match session.readings.get(name) {
            Some(Err(gap)) if seen > 0.0 => {
                let gap = if *gap == Gap::NoUsage { &Gap::SomeUsage } else { gap };
                ("a lower bound", gap, format!("≥{}", unit.format(seen)))
            }
            Some(Err(gap)) => ("unknown", gap, UNKNOWN.to_owned()),
            Some(Ok(Measure { shortfall: Some(gap), per, .. })) => {
                (if per.is_some() { "partial" } else { "a lower bound" }, gap, value(session, name))
            }
            _ => return value(session, name),
        };
        reasons.push(format!("{label} is {state}: {why}."));
        shown
    };
    let calls = figure("The number of calls", "tool_calls", Unit::Count, 0.0);
    // Where the exit codes are unknown, the output is all that tells of a failure.
    let is_counted = session.readings.value("tool_errors").is_some();
    let seen = f64::from(failed + failed_by_output);
    let failures = figure("The number of failures", "tool_errors", Unit::Count, seen);
    let read = figure("Read before edit", "read_before_edit", Unit::Share, 0.0);
    let cost = figure("The cost", "cost_usd", Unit::Usd, spending.known_usd());
    let retries = html! {
        @if is_counted && failed_by_output > 0 { "and " (failed_by_output) " by output alone; " }
        "retries: " (value(session, "retries"))
    };
    html! {
        dl.stats {
            (stat("Tool calls", calls, format!("time: {}", value(session, "duration_s"))))
            (stat("Failed", failures, retries))
            (stat("Read before edit", read, format!("edits: {}", value(session, "edits"))))
            (stat("Cost", cost, format!("tokens out: {}", value(session, "output_tokens"))))
        }
        @if !reasons.is_empty() { p.aside #reasons { (clean(&reasons.join(" "))) } }
    }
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
