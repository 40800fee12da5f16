//! The overview: each cohort, the worst first; what is running; recent halts; and spend.

use driftgate_analysis::metrics::format_judged;
use driftgate_api::pages::Overview;
use driftgate_api::rollup::Zone;
use driftgate_api::{Api, Result};
use driftgate_model::finding::{State, Verdict};
use driftgate_model::text::{clean, count};
use driftgate_model::{Basis, Session};
use maud::{Markup, html};

use super::standing::{self, Standing};
use super::{halting, welcome};
use crate::charts::small;
use crate::charts::spend::{self, Period};
use crate::parts::{self, Tone, badge, link, stat};
use crate::{Site, layout};

const COHORTS: usize = 12;
const MAX_RUNNING: usize = 8;
const SPARKLINES: usize = 3;
const ORDERS: [(&str, &str); 3] =
    [("", "Worst first"), ("active", "Last active"), ("name", "By name")];

pub(crate) fn page(api: &mut dyn Api, site: &Site) -> Result<String> {
    let filter = site.filter()?;
    let overview = api.overview(filter.clone(), Zone(site.zone.clone()))?;
    if overview.is_store_empty {
        return Ok(welcome::page(site));
    }
    let Overview { report, running, waiting, spend, .. } = &overview;
    let mut standings: Vec<Standing<'_>> = report
        .cohorts
        .iter()
        .map(|cohort| Standing::of(cohort, &report.findings, &api.config().detection))
        .collect();
    match site.get("sort") {
        Some("name") => standings.sort_by_key(|it| site.cohort_name(&it.report.cohort)),
        Some("active") => standings.sort_by_key(|it| it.report.age_s),
        _ => standings.sort_by_key(Standing::rank),
    }
    let with = |verdict| standings.iter().filter(|it| it.report.verdict == verdict).count();
    let degraded = with(Verdict::Degraded);
    let halted =
        running.iter().chain(waiting).filter(|(it, is_halted)| *is_halted && it.hears_halts());
    let page = site.page_within("page", COHORTS, standings.len());
    let order = parts::select(site, "sort", "Order", &ORDERS);
    let content = html! {
        header.head { h1 { "Overview" } (parts::session_filters(site, &api.choices()?, &["sort"], order)) }
        div #board data-live {
            (standing::as_of(site, &filter))
            dl.stats {
                (stat("Degraded", html! { span.bad[degraded > 0] { (degraded) } }, format!("of {}", count(standings.len(), "cohort"))))
                (stat("Healthy", with(Verdict::Pass), format!("and {} undecided", with(Verdict::Undecided))))
                (stat("In progress", running.len() + waiting.len(), format!("with {} halted", halted.count())))
                (stat("Spend", parts::cost(&spend.total), format!("in {} {}", count(spend.total.sessions, "session"), site.range(&filter))))
            }
            section #list {
                h2 { "Cohorts" }
                ul.card.cohorts {
                    @for standing in standings.iter().skip(page * COHORTS).take(COHORTS) { (row(site, standing)) }
                    @if standings.is_empty() { li.empty { "No cohort fits these filters." } }
                }
                (parts::pager(site, ("page", "list"), page, COHORTS, standings.len(), ["Previous", "Next"]))
                @if filter.model.is_some() || !filter.labels.is_empty() {
                    p.aside { "These are the cohorts with a session that fits the filters. Each is judged on all of its sessions." }
                }
                @if report.inactive_cohorts > 0 {
                    p.aside { "Left out: " (count(report.inactive_cohorts, "cohort")) " with no session " (site.range(&filter)) ". " a href=(site.with(&[("since", ""), ("page", "")])) { "Show earlier ones" } }
                }
            }
            div.columns { (in_progress(site, &overview)) (halts(site, &overview)) }
            @if !spend.by_day.is_empty() {
                section {
                    div.bar { h2 { "Spend" } a href=(site.filtered_link("/spend", &[])) { "By week, model and project" } }
                    (spend::chart(site, &filter, &spend.by_day, Period::Day))
                }
            }
        }
    };
    let title = if degraded > 0 { format!("{degraded} degraded") } else { "Overview".to_owned() };
    Ok(layout::page(site, &title, Some(10), content))
}

pub(crate) fn row(site: &Site, standing: &Standing<'_>) -> Markup {
    let report = standing.report;
    let tone_of = |metric: &str| {
        let own = standing.findings.iter().filter(|finding| {
            finding.evidence.iter().any(|it| it.metric == metric && it.state == State::Active)
        });
        own.map(|finding| if finding.blocks() { Tone::Bad } else { Tone::Caution })
            .min()
            .unwrap_or(Tone::Quiet)
    };
    let mut shown: Vec<_> = report
        .metrics
        .iter()
        .filter(|metric| metric.recent.len() > 2 && metric.unknown.is_none())
        .collect();
    shown.sort_by_key(|it| (tone_of(it.metric), standing::rank(it.metric)));
    html! {
        li.cohort.(standing.tone().class()) {
            div {
                h3 { (link(site.cohort_link(&report.cohort), site.cohort_name(&report.cohort))) (standing.badge()) }
                p { (parts::prose(&standing.why(site))) }
                small { (count(report.judged_sessions, "session")) " judged · last active " (site.ago(report.last_active_at)) }
                @if let Some((learnt, least)) = standing.learning() { (small::progress(learnt, least)) }
            }
            dl.sparks {
                @for it in shown.iter().take(SPARKLINES) {
                    div {
                        dt { (parts::metric_title(it.metric)) }
                        dd { (small::sparkline(&it.recent, it.baseline, tone_of(it.metric))) strong { (parts::sign_of(it.basis.as_deref().and_then(Basis::named).as_ref())) (format_judged(it.metric, it.recent[it.recent.len() - 1])) } }
                    }
                }
            }
        }
    }
}

fn named(site: &Site, session: &Session) -> Markup {
    let project = session.project.as_deref().unwrap_or("no project");
    html! { (parts::session_link(site, &session.key)) span { (clean(&format!("{} in {project}", session.key.agent))) } }
}

fn in_progress(site: &Site, Overview { running, waiting, .. }: &Overview) -> Markup {
    let runs = running.iter().map(|run| (run, false)).chain(waiting.iter().map(|run| (run, true)));
    let all = running.len() + waiting.len();
    html! {
        section #running {
            h2 { "Runs in progress" }
            ul.card.feed {
                @for ((session, is_halted), is_quiet) in runs.take(MAX_RUNNING) {
                    li {
                        p {
                            (named(site, session))
                            @if *is_halted { (halting::badge(session)) } @else if is_quiet { (badge(Tone::Caution, "Quiet")) } @else { (badge(Tone::Live, "Running")) }
                        }
                        small {
                            "Calls: " (parts::value(session, "tool_calls")) " · cost: " (parts::value(session, "cost_usd"))
                            @if session.is_dated_by_file() { " · file changed " } @else { " · last step " } (site.ago(session.ended_at))
                        }
                    }
                }
                @if all == 0 { li.empty { "Nothing is running" @if site.is_filtered() { " that fits these filters" } "." } }
                @if all > MAX_RUNNING { li { "And " (all - MAX_RUNNING) " more. " a href=(site.filtered_link("/sessions", &[])) { "See all sessions" } } }
            }
        }
    }
}

fn halts(site: &Site, Overview { halts, .. }: &Overview) -> Markup {
    html! {
        section #halts {
            h2 { "Recent halts" }
            ul.card.feed {
                @for (session, entry, is_halted) in halts {
                    li {
                        p {
                            (named(site, session))
                            @if entry.shadow { (badge(Tone::Caution, "Would have halted")) } @else if *is_halted { (halting::badge(session)) } @else { (badge(Tone::Quiet, "Resumed")) }
                        }
                        small { (site.ago(entry.time)) " · " (parts::prose(&halting::grounds(entry, session))) }
                    }
                }
                @if halts.is_empty() { li.empty { @if site.is_filtered() { "No recent halt fits these filters." } @else { "The gate has halted no run lately." } } }
            }
        }
    }
}
