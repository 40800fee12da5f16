//! Draws the control chart: one metric over a cohort's sessions, with the band that each was judged against.

use std::collections::HashSet;

use driftgate_analysis::metrics::{self, Shape, Unit, format_judged};
use driftgate_detectors::chart::{Band, Plot};
use driftgate_model::Session;
use driftgate_model::finding::{Direction, Finding};
use driftgate_model::text::clean;
use maud::{Markup, html};

use super::setup::Setup;
use super::window::Charts;
use super::{Axis, at, column, line, stretched};
use crate::Site;
use crate::parts::{self, Tone};

pub(crate) fn legend(site: &Site, charts: &Charts, setup: &Setup) -> Markup {
    let key = |shape: Markup, words: &str| html! { li { svg.plot width="18" height="12" aria-hidden="true" { (shape) } (words) } };
    html! {
        ul.legend {
            (key(html! { rect.band width="18" height="12" {} line.usual x1="0" x2="18" y1="6" y2="6" {} }, "Baseline and its band"))
            (key(html! { svg x="9" y="6" { (diamond()) } }, "Session in breach"))
            (key(html! { g.incidents { rect width="18" height="12" {} } line.onset x1="1" x2="1" y1="0" y2="12" {} }, "Finding, from its onset"))
            (key(html! { g.incidents { rect.mild width="18" height="12" {} } line.onset.mild x1="1" x2="1" y1="0" y2="12" {} }, "Warning"))
        }
        (setup.legend(site, charts))
    }
}

pub(super) fn diamond() -> Markup {
    html! { path.breach d="M0-5.5 5.5 0 0 5.5-5.5 0z" {} }
}

/// Draws the control chart of the watched metric at `index`.
pub(crate) fn chart(
    site: &Site,
    charts: &Charts,
    index: usize,
    findings: &[Finding],
    setup: &Setup,
) -> Markup {
    let (watch, count) = (&charts.watches[index], charts.sessions.len());
    let (metric, plots) =
        (watch.metric, charts.sessions.iter().map(|(_, plots)| plots[index]).collect::<Vec<_>>());
    let (axis, write) = (
        axis(&plots, watch.direction, metric.unit == Unit::Share && metric.shape != Shape::Count),
        |value| format_judged(metric.name, value),
    );
    let mut own: Vec<&Finding> = findings
        .iter()
        .filter(|finding| finding.metrics.iter().any(|name| name == metric.name))
        .collect();
    own.sort_by_key(|finding| finding.is_grave());
    let edge = |place: usize| 100.0 * place as f64 / count as f64;
    let bands =
        || plots.iter().enumerate().filter_map(|(place, plot)| Some((place, plot.as_ref()?.band?)));
    // Extend each band over the following sessions that have none, up to the next band.
    let spans = || {
        bands().zip(
            bands()
                .map(|(place, _)| place)
                .skip(1)
                .chain(bands().next_back().map(|(place, _)| place + 1)),
        )
    };
    let area = spans().filter(|_| metric.shape != Shape::Flag).map(|((from, band), to)| {
        let (top, bottom) =
            (band.high.map_or(0.0, |high| axis.y(high)), band.low.map_or(100.0, |low| axis.y(low)));
        format!("M{:.2} {top:.2}H{:.2}V{bottom:.2}H{:.2}z", edge(from), edge(to), edge(from))
    });
    let usual = spans().flat_map(|((from, band), to)| {
        [from, to].map(|place| Some((edge(place), axis.y(band.usual))))
    });
    // Break the line where the basis changes, as values measured in different ways do not compare.
    let basis = |place: usize| {
        charts.sessions[place].0.readings.measure(metric.name).map(|measure| &measure.basis)
    };
    let values = plots.iter().enumerate().flat_map(|(place, plot)| {
        let cut = (place > 0 && basis(place) != basis(place - 1)).then_some(None);
        cut.into_iter().chain([plot.map(|plot| (column(place, count), axis.y(plot.value)))])
    });
    let latest =
        charts.sessions.iter().rev().find_map(|(session, plots)| Some((session, plots[index]?)));
    let active = own.iter().filter(|finding| {
        charts.sessions.iter().any(|(session, _)| finding.sessions.contains(&session.key.id))
            && finding.evidence.iter().any(|it| {
                it.metric == metric.name && it.state == driftgate_model::finding::State::Active
            })
    });
    let tone = active.map(|finding| if finding.blocks() { Tone::Bad } else { Tone::Caution }).min();
    let name = parts::title(metric);
    html! {
        figure.card.chart id={ "metric-" (metric.name) } {
            figcaption {
                h3 title=(metric.summary) { (name) @if metric.shape == Shape::Count { small { " per 100 calls" } } }
                @if let Some(tone) = tone { (parts::badge(tone, if tone == Tone::Bad { "Worse" } else { "Warning" })) }
                @if let Some((session, latest)) = latest {
                    p { strong { (parts::sign(session, metric.name)) (write(latest.value).replace("/100 calls", "")) } @if let Some(band) = latest.band { " usual " (write(band.usual).replace("/100 calls", "")) } }
                }
            }
            svg.plot.control role="group" tabindex=[(!site.is_report).then_some(0)] aria-label={ (name) " in each session. The arrow keys go through them." } {
                g.incidents { @for finding in &own { (incident(charts, finding)) } }
                @for finding in &own { (onset(charts, finding)) }
                (stretched(html! { path.band d=(area.collect::<String>()) {} }))
                (axis.grid(|value| write(value).replace("/100 calls", "")))
                (stretched(html! { path.usual d=(line(usual)) {} path.series d=(line(values)) {} }))
                (setup.draw(charts))
                @for (place, (session, _)) in charts.sessions.iter().enumerate() {
                    a.point href=[site.session_link(&session.key)] tabindex="-1" {
                        title { (tip(site, session, metric.name, plots[place])) }
                        rect x=(at(edge(place))) width=(at(edge(1))) height="100%" {}
                        @if let Some(plot) = plots[place] { (marker(plot, column(place, count), axis, count)) }
                    }
                }
                @for (class, x, (session, _)) in [("first", "0", &charts.sessions[0]), ("last", "100%", &charts.sessions[count - 1])] {
                    text.date.(class) x=(x) y="100%" dy="20" { (site.day(session.started_at)) }
                }
            }
        }
    }
}

/// Chooses a chart's y axis. It leaves out lone outliers, which would flatten the rest: they become arrows at the top.
fn axis(plots: &[Option<Plot>], bad: Direction, is_share: bool) -> Axis {
    let mut values: Vec<f64> = plots.iter().flatten().map(|plot| plot.value).collect();
    values.sort_by(f64::total_cmp);
    let (least, most) =
        (values.first().copied().unwrap_or(0.0), values.last().copied().unwrap_or(0.0));
    let bulk = values
        .get(values.len().saturating_sub(1 + values.len() / 20))
        .copied()
        .filter(|bulk| *bulk > 0.0)
        .unwrap_or(most);
    let bands = plots.iter().flatten().filter_map(|plot| plot.band);
    let needed = bands
        .map(|band| band.high.filter(|_| bad != Direction::Fall).unwrap_or(band.usual))
        .fold(0.0, f64::max);
    let top = most.min(2.0 * bulk).max(needed);
    Axis::over(least, if is_share { top.clamp(0.02, 1.0) } else { top })
}

fn marker(plot: Plot, x: f64, axis: Axis, count: usize) -> Markup {
    let (x, y, is_breach) =
        (at(x), at(axis.y(plot.value)), plot.band.is_some_and(|band| band.is_breach));
    html! {
        @if plot.value > axis.high * (1.0 + 1e-9) {
            svg x=(x) y=(y) { path.breach[is_breach].dot[!is_breach] d="M0-6 5 3H-5z" {} }
        } @else if is_breach {
            svg x=(x) y=(y) { (diamond()) }
        } @else {
            circle.dot cx=(x) cy=(y) r=(if count > 60 { "1.8" } else { "2.4" }) {}
        }
    }
}

fn incident(charts: &Charts, finding: &Finding) -> Markup {
    let ids: HashSet<&String> = finding.sessions.iter().chain([&finding.onset_session]).collect();
    let is_in = |(session, _): &(Session, _)| ids.contains(&session.key.id);
    let edge = |place: usize| 100.0 * place as f64 / charts.sessions.len() as f64;
    html! {
        @if let Some((first, last)) = charts.sessions.iter().position(is_in).zip(charts.sessions.iter().rposition(is_in)) {
            rect.mild[!finding.is_grave()] x=(at(edge(first))) width=(at(edge(last + 1 - first))) height="100%" {}
        }
    }
}

fn onset(charts: &Charts, finding: &Finding) -> Markup {
    let place =
        charts.sessions.iter().position(|(session, _)| session.key.id == finding.onset_session);
    let x = place.map(|place| at(100.0 * place as f64 / charts.sessions.len() as f64));
    html! { @if let Some(x) = x { line.onset.mild[!finding.is_grave()] x1=(x) x2=(x) y1="0" y2="100%" {} } }
}

fn tip(site: &Site, session: &Session, metric: &str, plot: Option<Plot>) -> String {
    let write = |value| format_judged(metric, value);
    let against = |Band { usual, sigmas, is_breach, .. }| {
        format!(
            ", usual {}{}",
            write(usual),
            if is_breach { format!("\nIn breach, by {sigmas:.1}σ") } else { String::new() }
        )
    };
    let unknown = || {
        let reason =
            session.readings.get(metric).and_then(|reading| metrics::why_unknown(metric, reading));
        format!(
            "No value: {}",
            clean(reason.as_deref().unwrap_or("the session is too small to give one"))
        )
    };
    let what = plot.map_or_else(unknown, |plot| {
        format!(
            "{}{}{}",
            parts::sign(session, metric),
            write(plot.value),
            plot.band.map(against).unwrap_or_default()
        )
    });
    let model = clean(session.model.as_deref().unwrap_or("Unknown model"));
    let version = session.agent_version.as_ref().map(|it| format!(" · version {}", clean(it)));
    let (name, start) = (site.session_name(&session.key.id), site.start(session));
    format!("{what}\n{name} · {start} · {model}{}", version.unwrap_or_default())
}
