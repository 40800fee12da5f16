//! One cohort: its findings, a control chart for each metric, and its sessions.

use driftgate_api::pages::CohortPage;
use driftgate_api::{Api, Error, Result};
use driftgate_model::SessionKey;
use driftgate_model::finding::{Cohort, Finding, State};
use driftgate_model::text::{count, list};
use maud::{Markup, html};

use super::standing::{self, Standing};
use super::{findings, rules, sessions};
use crate::charts::control;
use crate::charts::setup::Setup;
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
    let as_it_stood = api.cohort_page(cohort.clone(), filter.until)?;
    let present =
        filter.until.map(|_| api.cohort_page(cohort.clone(), None)).transpose()?.flatten();
    let range = parts::filters(
        site,
        &["since", "until"],
        html! { (parts::since(site, None)) (parts::until(site)) },
    );
    let Some(board) = as_it_stood else {
        present.ok_or_else(|| Error::NotFound(format!("there is no session of {cohort}")))?;
        let content = html! {
            header.head { h1 { (site.cohort_name(&cohort)) } (range) }
            p.card.empty { "It has no session " (site.range(&filter)) "." }
        };
        return Ok(layout::page(site, &site.cohort_name(&cohort), None, content));
    };
    let mut charts = Charts::load(api, &cohort, &filter, site.page("window") * WINDOW, WINDOW)?;
    let window = site.page_within("window", WINDOW, charts.total);
    if window < site.page("window") {
        charts = Charts::load(api, &cohort, &filter, window * WINDOW, WINDOW)?;
    }
    let listing = sessions::load(api, site, Some(cohort.clone()), SESSIONS)?;
    let report = &board.report;
    let standing = Standing::of(report, &board.active, &api.config().detection);
    let content = html! {
        header.head {
            div {
                h1 { (site.cohort_name(&cohort)) (standing.badge()) }
                p { (parts::prose(&standing.why(site))) }
                small {
                    (count(report.judged_sessions, "session")) " judged"
                    @if report.small_sessions > 0 { " · " (parts::number(report.small_sessions)) " under " (count(report.min_tool_calls, "tool call")) }
                    @if report.running_sessions > 0 { " · " (parts::number(report.running_sessions)) " perhaps still running" }
                    @if report.pinned { " · baseline pinned" }
                    " · last active " (site.ago(report.last_active_at))
                }
            }
            (range)
        }
        (standing::as_of(site, &filter))
        (standing.remarks(&board.assertions))
        (acceptance(site, &board))
        section #charts {
            div.bar { h2 { "Metrics" } (parts::pager(site, ("window", "charts"), window, WINDOW, charts.total, ["Newer", "Older"])) }
            (grid(site, &board, &charts))
        }
        (incidents(site, &board, present.as_ref().unwrap_or(&board)))
        section #list { div.bar { h2 { "Sessions" } (sessions::total(site, &listing)?) } (sessions::table(site, &listing, SESSIONS, false)) }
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

/// Lists the cohort's active findings, and then the latest others. `board` may show an earlier time than `present`: a
/// finding that has since been merged into another has no page, so it gets no link.
pub(crate) fn incidents(site: &Site, board: &CohortPage, present: &CohortPage) -> Markup {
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
                                @let has_page = finding.evidence.is_empty() || present.findings.iter().any(|it| it.id == finding.id);
                                (link(site.link("/finding", &[("id", &finding.id)]).filter(|_| has_page), html! { b { (parts::capital(&finding.detector)) } " finding" }))
                                span { "from " (site.minute(finding.started_at)) ", " (count(finding.sessions.len(), "session")) }
                                (findings::state(finding.state, finding.is_grave(), finding.ruling))
                            }
                            @let onset = parts::session_link(site, &SessionKey::new(&cohort.agent, &finding.onset_session));
                            @if finding.evidence.is_empty() {
                                div { (parts::prose(&finding.message)) }
                                small { "In session " (onset) "." }
                            } @else {
                                div { (finding.evidence.iter().map(standing::moved).collect::<Vec<_>>().join(". ")) "." }
                                small { @if let Some(summary) = rules::of_detector(&finding.detector) { (summary) ". " } "It most likely began with " (onset) ". " (site.causes(&finding.causes)) }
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

/// Draws a chart for each metric, those that have drifted first. A metric gets no chart if it was always unknown, or
/// always zero unless a fall is its bad direction.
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
    let setup = Setup::of(charts, &board.findings);
    html! {
        @if charts.sessions.is_empty() {
            p.card.empty { "No session in this range has been judged. A session is judged once it has ended, if it has enough tool calls." }
        } @else {
            (control::legend(site, charts, &setup))
            div.grid { @for at in drawn { (control::chart(site, charts, at, &board.findings, &setup)) } }
            p.aside {
                "Each point is a session, in order, and the large figure is the last that has a value. One outside the band is no breach if it is small, or on the good side. σ is the baseline's spread. "
                @if !zero.is_empty() { "Zero in all of these sessions: " (names(&zero)) ". " }
                @if !unknown.is_empty() { "Unknown in all of them: " (names(&unknown)) "." }
            }
        }
    }
}
