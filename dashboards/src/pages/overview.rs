//! The overview: each cohort, the worst first; what is running; recent halts; and spend.

use driftgate_analysis::metrics::{self, Unit, format_judged};
use driftgate_api::pages::{Overview, Spend};
use driftgate_api::rollup::Zone;
use driftgate_api::{Api, Result};
use driftgate_model::Agent;
use driftgate_model::finding::State;
use driftgate_model::text::{UNKNOWN, clean, count};
use maud::{Markup, html};

use super::standing::{self, Standing};
use crate::charts::small::{self, Mark};
use crate::parts::{self, Tone, badge, link, stat};
use crate::{Site, layout};

const COHORTS: usize = 12;
const MAX_RUNNING: usize = 8;
const SPARKLINES: usize = 3;

pub(crate) fn page(api: &mut dyn Api, site: &Site) -> Result<String> {
    let overview = api.overview(site.filter()?, Zone(site.zone.clone()))?;
    if overview.is_store_empty {
        return Ok(layout::page(
            site,
            "Connect an agent",
            Some(3),
            html! { div #welcome data-live { (welcome(site)) } },
        ));
    }
    let Overview { report, running, spend, .. } = &overview;
    let mut standings: Vec<Standing<'_>> = report
        .cohorts
        .iter()
        .map(|cohort| Standing::of(cohort, &report.findings, &api.config().detection))
        .collect();
    let sort = site.get("sort").unwrap_or_default();
    standings.sort_by_key(|it| match sort {
        "name" => (Tone::Quiet, false, 0, 0, site.cohort_name(&it.report.cohort)),
        "active" => (Tone::Quiet, false, 0, it.report.age_s, String::new()),
        _ => (
            it.tone(),
            it.findings.is_empty(),
            it.report.sessions_needed,
            it.report.age_s,
            String::new(),
        ),
    });
    let toned = |tone| standings.iter().filter(|it| it.tone() == tone).count();
    let (page, degraded) = (site.page("page"), toned(Tone::Bad));
    let fields = html! {
        (parts::agent_and_project(site, &api.choices()?))
        (parts::since(site, Some("Last active month")))
        (parts::select(site, "sort", "Order", &[("", "Worst first"), ("active", "Last active"), ("name", "By name")]))
    };
    let content = html! {
        header.head { h1 { "Overview" } (parts::filters(site, &["agent", "project", "since", "sort"], fields)) }
        div #board data-live {
            dl.stats {
                (stat("Degraded", html! { span.bad[degraded > 0] { (degraded) } }, format!("of {}", count(standings.len(), "cohort"))))
                (stat("Healthy", toned(Tone::Good), format!("and {} still learning", toned(Tone::Quiet))))
                (stat("In progress", running.len(), format!("with {} halted", running.iter().filter(|(_, is_halted)| *is_halted).count())))
                (stat("Spend", total(spend), format!("in {}", count(spend.sessions, "session"))))
            }
            section #list {
                h2 { "Cohorts" }
                ul.card.cohorts {
                    @for standing in standings.iter().skip(page * COHORTS).take(COHORTS) { (row(site, standing)) }
                    @if standings.is_empty() { li.empty { "No cohort fits these filters." } }
                }
                (parts::pager(site, ("page", "list"), page, COHORTS, standings.len(), ["Previous", "Next"]))
                @if report.inactive_cohorts > 0 {
                    p.aside { (count(report.inactive_cohorts, "quiet cohort")) " left out. " a href=(site.with(&[("since", "all"), ("page", "")])) { "Show all time" } }
                }
            }
            div.columns { (activity(site, &overview)) }
            (spending(spend))
        }
    };
    Ok(layout::page(
        site,
        &if degraded > 0 { format!("{degraded} degraded") } else { "Overview".to_owned() },
        Some(10),
        content,
    ))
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
                @if let Some((learnt, least)) = standing.learning { (small::progress(learnt, least)) }
            }
            dl.sparks {
                @for it in shown.iter().take(SPARKLINES) {
                    div {
                        dt { (metrics::named(it.metric).map(parts::title).unwrap_or_default()) }
                        dd { (small::sparkline(&it.recent, it.baseline, tone_of(it.metric))) strong { (format_judged(it.metric, it.recent[it.recent.len() - 1])) } }
                    }
                }
            }
        }
    }
}

fn activity(site: &Site, Overview { running, halts, .. }: &Overview) -> Markup {
    let place = |session: &driftgate_model::Session| {
        clean(&format!(
            "{} in {}",
            session.key.agent,
            session.project.as_deref().unwrap_or("no project")
        ))
    };
    html! {
        section {
            h2 { "Runs in progress" }
            ul.card.feed {
                @for (session, is_halted) in running.iter().take(MAX_RUNNING) {
                    li {
                        p { (parts::session_link(site, &session.key)) span { (place(session)) } @if *is_halted { (badge(Tone::Bad, "Halted")) } @else { (badge(Tone::Live, "Running")) } }
                        small { (count(session.tool_calls() as u64, "call")) " · " (parts::value(session, "cost_usd")) " · last step " (site.ago(session.ended_at)) }
                    }
                }
                @if running.is_empty() { li.empty { "Nothing is running." } }
                @if running.len() > MAX_RUNNING { li { (link(site.link("/sessions", &[]), "See all sessions")) } }
            }
        }
        section {
            h2 { "Recent halts" }
            ul.card.feed {
                @for (session, entry, is_halted) in halts {
                    li {
                        p {
                            (parts::session_link(site, &session.key)) span { (place(session)) }
                            @if entry.shadow { (badge(Tone::Caution, "Would have halted")) } @else if *is_halted { (badge(Tone::Bad, "Halted")) } @else { (badge(Tone::Quiet, "Resumed")) }
                        }
                        small { (site.ago(entry.time)) " · " (parts::prose(&entry.statement())) }
                    }
                }
                @if halts.is_empty() { li.empty { "The gate has halted no run" @if site.get("since").is_some() { " in this range" } "." } }
            }
        }
    }
}

/// The total cost as text. It is shown as a lower bound if some costs are unknown, and as unknown if all are.
fn total(spend: &Spend) -> String {
    let sum = Unit::Usd.format(spend.days.values().sum::<f64>() + 0.0);
    match spend.unpriced {
        0 if !spend.is_lower_bound => sum,
        all if all == spend.sessions => UNKNOWN.to_owned(),
        _ => format!("≥{sum}"),
    }
}

fn spending(spend: &Spend) -> Markup {
    let Some(((first, _), (last, _))) =
        spend.days.first_key_value().zip(spend.days.last_key_value())
    else {
        return html! {};
    };
    let dates: Vec<_> =
        std::iter::successors(Some(*first), |day| day.tomorrow().ok().filter(|next| next <= last))
            .collect();
    // Over a long range, each bar takes in several days.
    let stride = dates.len().div_ceil(120);
    let bar = |days: &[jiff::civil::Date]| {
        let value = days.iter().filter_map(|day| spend.days.get(day)).sum::<f64>() + 0.0;
        Mark {
            value,
            tip: format!("{}\n{}", Unit::Usd.format(value), days[0].strftime("%b %-d, %Y")),
            tone: Tone::Quiet,
            href: None,
        }
    };
    html! {
        section {
            h2 { "Spend" }
            figure.card.chart {
                figcaption {
                    h3 { @if stride == 1 { "By day" } @else { "In steps of " (stride) " days" } }
                    @if spend.unpriced > 0 { p { (count(spend.unpriced, "session")) " of unknown cost left out" } }
                }
                (small::spend(&dates.chunks(stride).map(bar).collect::<Vec<_>>(), &[first, last].map(|day| day.strftime("%b %-d, %Y").to_string())))
            }
        }
    }
}

fn welcome(site: &Site) -> Markup {
    let endpoint = format!("{}://{}", if site.is_secure { "https" } else { "http" }, site.host);
    let option = if site.host.ends_with(":4318") && !site.is_secure && !site.needs_token {
        String::new()
    } else {
        format!(" --endpoint {endpoint}")
    };
    html! {
        header.head { div { h1 { "Connect an agent" } p { "No session has arrived yet. This page changes when one does." } } }
        div.grid {
            @for agent in Agent::ALL {
                section.card.pad {
                    h2 { (agent.title()) }
                    p { "The daemon reads its sessions as they are written. To halt bad runs too:" }
                    pre { code { "driftgate setup " (agent.name()) " --write" (option) } }
                }
            }
            section.card.pad {
                h2 { "Anything with OpenTelemetry" }
                p { "LangChain, CrewAI, Pydantic AI, OpenAI Agents, the Vercel AI SDK and others:" }
                pre { code { "export OTEL_EXPORTER_OTLP_ENDPOINT=" (endpoint) @if site.needs_token { "\nexport OTEL_EXPORTER_OTLP_HEADERS='Authorization=Bearer%20TOKEN'" } } }
            }
        }
        p.aside { @if site.needs_token { "Agents' telemetry needs the daemon's token too. " } "To look around first, run " code { "driftgate demo --serve" } ". If sessions do not arrive, " code { "driftgate doctor" } " says why." }
    }
}
