//! One cohort: its findings, a control chart for each metric, and its sessions.

use driftgate_api::pages::{CohortPage, ListRequest};
use driftgate_api::{Api, Error, Result};
use driftgate_model::SessionKey;
use driftgate_model::finding::{Cohort, Finding, State};
use driftgate_model::text::{count, list};
use maud::{Markup, html};

use super::standing::{self, Standing};
use super::{findings, sessions};
use crate::charts::control;
use crate::charts::window::Charts;
use crate::parts::{self, link};
use crate::{Site, layout};

pub(crate) const WINDOW: usize = 100;
const SESSIONS: usize = 20;
const MAX_FINDINGS: usize = 4;

pub(crate) fn page(api: &mut dyn Api, site: &Site) -> Result<String> {
    let filter = site.filter()?;
    let cohort = Cohort {
        agent: site.require("agent")?.to_owned(),
        project: filter.project.clone(),
        labels: filter.labels.clone(),
    };
    let board = api
        .cohort_page(cohort.clone())?
        .ok_or_else(|| Error::NotFound(format!("there is no session of {cohort}")))?;
    let (window, slice) = (site.page("window"), site.slice(SESSIONS));
    let charts = Charts::load(api, &cohort, &filter, window * WINDOW, WINDOW)?;
    let listing =
        api.listing(ListRequest { filter: filter.clone(), cohort: Some(cohort.clone()), slice })?;
    let (standing, report) =
        (Standing::of(&board.report, &board.active, &api.config().detection), &board.report);
    let content = html! {
        header.head {
            div {
                h1 { (site.cohort_name(&cohort)) (standing.badge()) }
                p { (parts::prose(&standing.why(site))) }
                small {
                    (count(report.judged_sessions, "session")) " judged"
                    @if report.small_sessions > 0 { " · " (parts::number(report.small_sessions)) " under " (count(report.min_tool_calls, "tool call")) }
                    @if report.pinned { " · baseline pinned" }
                    " · last active " (site.ago(report.last_active_at))
                }
            }
            (parts::filters(site, &["since", "until"], html! { (parts::since(site, None)) (parts::until(site)) }))
        }
        (acceptance(site, &board))
        section #charts {
            div.bar { h2 { "Metrics" } (parts::pager(site, ("window", "charts"), window, WINDOW, charts.total, ["Newer", "Older"])) }
            (grid(site, &board, &charts))
        }
        (incidents(site, &board))
        section #list { h2 { "Sessions" } (sessions::table(site, &listing, SESSIONS, false)) }
    };
    Ok(layout::page(site, &site.cohort_name(&cohort), None, content))
}

pub(crate) fn acceptance(site: &Site, board: &CohortPage) -> Markup {
    html! {
        @if let Some(accepted) = &board.accepted {
            p.notice {
                b { "A new level was accepted on " (site.minute(accepted.accepted_at)) }
                @if let Some(reason) = &accepted.reason { ": " (parts::prose(reason.trim_end_matches('.'))) }
                ". Later sessions are held against it. Earlier ones are drawn against the baseline of their time."
            }
        }
    }
}

/// The active findings, and then the latest others.
pub(crate) fn incidents(site: &Site, board: &CohortPage) -> Markup {
    let broken = board.active.iter().filter(|finding| finding.evidence.is_empty());
    let mut shown: Vec<&Finding> = broken.chain(board.findings.iter().rev()).collect();
    shown.sort_by_key(|finding| {
        (finding.state != State::Active, finding.state == State::Active && !finding.blocks())
    });
    let cohort = &board.report.cohort;
    html! {
        @if !shown.is_empty() {
            section {
                h2 { "Findings" }
                ul.card.feed {
                    @for finding in shown.iter().take(MAX_FINDINGS) {
                        li {
                            p {
                                (link(site.link("/finding", &[("id", &finding.id)]), html! { b { (parts::capital(&finding.detector)) } " finding" }))
                                span { "from " (site.minute(finding.started_at)) ", " (count(finding.sessions.len(), "session")) }
                                (findings::state(finding.state, finding.is_grave(), finding.ruling))
                            }
                            @let onset = parts::session_link(site, &SessionKey::new(&cohort.agent, &finding.onset_session));
                            @if finding.evidence.is_empty() {
                                div { (parts::prose(&finding.message)) }
                                small { "In session " (onset) "." }
                            } @else {
                                div { (finding.evidence.iter().map(standing::moved).collect::<Vec<_>>().join(". ")) "." }
                                small { "It most likely began with " (onset) ". " (site.causes(&finding.causes)) }
                            }
                        }
                    }
                    @if shown.len() > MAX_FINDINGS {
                        li { (link(site.link("/findings", &[("agent", &cohort.agent), ("project", cohort.project.as_deref().unwrap_or_default())]), format!("{} in all", count(shown.len(), "finding")))) }
                    }
                }
            }
        }
    }
}

/// Draws a chart for each metric, those that have drifted first. One that was always zero or unknown gets
/// none.
pub(crate) fn grid(site: &Site, board: &CohortPage, charts: &Charts) -> Markup {
    let values =
        |at: usize| charts.sessions.iter().filter_map(move |(_, plots)| Some(plots[at]?.value));
    let (mut drawn, idle): (Vec<usize>, Vec<usize>) = (0..charts.watches.len()).partition(|at| {
        values(*at).any(|value| value != 0.0)
            || values(*at).count() > 0
                && charts.watches[*at].direction == driftgate_model::finding::Direction::Fall
    });
    let is_off = |at: &usize| {
        board.active.iter().any(|finding| {
            finding.metrics.iter().any(|name| name == charts.watches[*at].metric.name)
        })
    };
    drawn.sort_by_key(|at| !is_off(at));
    let (zero, unknown): (Vec<usize>, Vec<usize>) =
        idle.into_iter().partition(|at| values(*at).count() > 0);
    let names = |indices: &[usize]| {
        let names: Vec<String> = indices
            .iter()
            .map(|at| parts::title(charts.watches[*at].metric).to_lowercase())
            .collect();
        list(names.iter().map(String::as_str), usize::MAX)
    };
    let notes = control::notes(charts, &board.findings);
    html! {
        @if charts.sessions.is_empty() {
            p.card.empty { "No session in this range has been judged. One is once it has ended, and has enough tool calls." }
        } @else {
            (control::legend(site, charts, &notes))
            div.grid { @for at in drawn { (control::chart(site, charts, at, &board.findings, &notes)) } }
            p.aside {
                "Each point is a session, in order, and the large figure is the last. One outside the band is no breach if it is small, or on the good side. "
                @if !zero.is_empty() { "Zero in all of these sessions: " (names(&zero)) ". " }
                @if !unknown.is_empty() { "Unknown in all of them: " (names(&unknown)) "." }
            }
        }
    }
}
