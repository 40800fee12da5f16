//! One finding: its evidence and history, and the forms to rule on it or accept its level.

use driftgate_analysis::metrics::{TOOL_USE, format_judged};
use driftgate_api::gate::RunName;
use driftgate_api::ledger::Item;
use driftgate_api::pages::CohortPage;
use driftgate_api::{Api, Filter, Result};
use driftgate_model::finding::{Contributor, Finding, State};
use driftgate_model::ledger::{Account, Remark, Ruling, Says, Source};
use driftgate_model::text::{clean, count, or_unknown};
use driftgate_model::{SessionKey, Time};
use maud::{Markup, html};

use super::{findings, halting, rules};
use crate::charts::control;
use crate::charts::setup::Setup;
use crate::charts::window::Charts;
use crate::parts::{self, Tone, badge, link};
use crate::{Site, layout};

/// How many sessions a finding's charts show, ending with the finding's last session.
const SHOWN: usize = 60;
/// How many of the cohort's other findings are named.
const MAX_OTHERS: usize = 3;

pub(crate) fn page(api: &mut dyn Api, site: &Site) -> Result<String> {
    let item = api.finding(site.require("id")?.to_owned())?;
    let Item { entry, drift, history } = &item;
    let (title, key) =
        (clean(&format!("{} finding", parts::capital(&entry.rule))), [("id", item.id())]);
    let about = entry.cohort.as_ref().and_then(|cohort| match drift {
        None if entry.sessions.contains(&entry.subject) => {
            site.session_link(&SessionKey::new(&cohort.agent, &entry.subject))
        }
        _ => site.cohort_link(cohort),
    });
    let board = entry.cohort.clone().map(|it| api.cohort_page(it, None)).transpose()?.flatten();
    let (summary, method) = rules::of_entry(entry);
    let ruling = html! {
        label { span { "Your name" } input name="by" required autocomplete="name"; }
        label { span { "Your reason" } textarea name="because" required rows="3" placeholder="Cite a file and line, a call, a session, or `code`" {} }
        label { span { "Ruling" } select name="ruling" required {
            @for (value, words) in [("", "Choose one"), ("confirmed", "Confirmed"), ("confirmed-fixed", "Confirmed, and now fixed"), ("wrong", "Wrong")] { option value=(value) { (words) } }
        } }
        div.buttons { button.primary { "Record the ruling" } }
    };
    let acceptance = html! { label { span { "Reason" } input name="reason" required; } div.buttons { button { "Accept the new level" } } };
    let content = html! {
        header.head { div {
            h1 { (title) (findings::state(item.state(), findings::is_grave(&item), item.ruling())) }
            p { (link(about, findings::subject(site, &item))) " · from " (site.minute(entry.raised_at)) }
            small {
                (item.id()) " · rubric " (clean(&entry.rubric)) " · author " (clean(&entry.authors.join(", ")))
                @if let Some(judge) = &entry.judge { " · judge " (clean(judge)) }
                @if let Some(probability) = entry.probability { " · probability " (probability) }
            }
        } }
        (still_halted(api, site, &item)?)
        @if let Some(board) = &board { (still_blocking(site, &item, board)) }
        section {
            h2 { "Evidence" }
            @if let Some(drift) = drift { (evidence(api, site, drift, board.as_ref())?) }
            @else if entry.message.is_empty() { p.card.empty { "Its reviewer gave no message." } }
            @else { p.card.pad { (parts::prose(&entry.message)) } }
        }
        div.columns {
            section {
                h2 { "Rule on it" }
                div.card.pad { p {
                    "A ruling must come from someone other than the author. A finding that is ruled wrong no longer fails " code { "check" } "."
                    @if matches!(entry.source, Source::Gate | Source::Assertion) { " No ruling resumes a halted run." }
                } (parts::action(site, "rule", &key, ruling)) }
            }
            div {
                section #history {
                    h2 { "History" }
                    ul.card.feed { @for remark in history.iter().rev() { (told(site, remark)) } @if history.is_empty() { li.empty { "Nobody has ruled on it." } } }
                }
                @if drift.as_ref().is_some_and(|drift| drift.state == State::Active) {
                    section {
                        h2 { "If this is intended" }
                        div.card.pad { p { "This closes all of the cohort's active findings, and moves its baseline to the new level." } (parts::action(site, "accept", &key, acceptance)) }
                    }
                }
            }
        }
        section #rule {
            h2 { "About this rule" }
            div.card.pad {
                p { b { (clean(&entry.rule)) } ": " (parts::prose(summary)) ". " (parts::prose(method)) }
                @for other in drift.iter().flat_map(|it| &it.detectors).filter(|it| **it != entry.rule) {
                    p { b { (other) } " saw the same incident, and one ruling covers it: " (rules::of_detector(other).unwrap_or_default()) "." }
                }
                p.aside { @if drift.is_some() { (rules::SIGMA) " " } (rules::RUBRIC) }
            }
        }
    };
    Ok(layout::page(site, &title, None, content))
}

/// Offers to resume the run that the finding is about, if that run is still halted.
fn still_halted(api: &mut dyn Api, site: &Site, item: &Item) -> Result<Markup> {
    let entry = &item.entry;
    let is_of_a_run = matches!(entry.source, Source::Gate | Source::Assertion);
    let Some(cohort) = entry.cohort.as_ref().filter(|_| is_of_a_run) else { return Ok(html! {}) };
    let key = SessionKey::new(&cohort.agent, &entry.subject);
    let run = RunName { id: key.id.clone(), agent: Some(key.agent.clone()), project: None };
    Ok(html! {
        @if api.stored_halt(run)?.is_some() {
            div.notice.bad #halt {
                p { @if item.ruling() == Some(Ruling::Wrong) { "The finding is ruled wrong, but session " } @else { "Session " } (parts::session_link(site, &key)) " is still halted." }
                (halting::resume(site, &key))
            }
        }
    })
}

/// Names the other findings that keep the cohort degraded, whatever becomes of this one.
fn still_blocking(site: &Site, item: &Item, board: &CohortPage) -> Markup {
    let others: Vec<&Finding> =
        board.active.iter().filter(|it| it.blocks() && it.id != item.id()).collect();
    html! {
        @if !others.is_empty() {
            p.notice #others {
                "Whatever the ruling on this finding, the cohort stays degraded by "
                @for (at, other) in others.iter().take(MAX_OTHERS).enumerate() {
                    @if at > 0 { ", " }
                    (link(site.link("/finding", &[("id", &other.id)]), format!("the {} finding of {}", other.detector, site.day(other.started_at))))
                }
                @if others.len() > MAX_OTHERS { " and " (others.len() - MAX_OTHERS) " more" }
                "."
            }
        }
    }
}

fn evidence(
    api: &mut dyn Api,
    site: &Site,
    finding: &Finding,
    board: Option<&CohortPage>,
) -> Result<Markup> {
    let session = |id: &str| parts::session_link(site, &SessionKey::new(&finding.cohort.agent, id));
    let rows = html! {
        @for it in &finding.evidence {
            @let write = |value| format_judged(&it.metric, value);
            tr {
                th scope="row" { (parts::metric_title(&it.metric)) @if let Some(factor) = it.explained_by { br; small { "A warning only, as " (factor) } } }
                td.number { (write(it.baseline)) }
                td.number.wide { (or_unknown(it.limit.map(write).as_deref())) }
                td.number { b { (write(it.observed)) } }
                td.wide { @for seen in it.breaches.iter().take(4) { span.seen { (session(&seen.session)) @if seen.sigmas.is_finite() && !it.metric.starts_with(TOOL_USE) { (format!(" {:.1}σ", seen.sigmas)) } } " " } }
            }
        }
    };
    let accepted = board
        .filter(|_| finding.state == State::Accepted)
        .map(|board| super::cohort::acceptance(site, board));
    let until = Filter { until: Some(Time(finding.last_seen_at.0 + 1)), ..Filter::default() };
    let charts = Charts::load(api, &finding.cohort, &until, 0, SHOWN)?;
    let setup = Setup::of(&charts, std::slice::from_ref(finding));
    let drawn = (0..charts.watches.len())
        .filter(|at| finding.metrics.iter().any(|name| name == charts.watches[*at].metric.name));
    Ok(html! {
        (accepted.unwrap_or_default())
        p.lead { "It spans " (count(finding.sessions.len(), "session")) ", and most likely began with " (session(&finding.onset_session)) ". " (site.causes(&finding.causes)) }
        (parts::table("Evidence", html! { th { "Metric" } th.number { "Usual" } th.number.wide { "Limit" } th.number { "Observed" } th.wide { "Sessions that made it fire" } }, rows))
        h2 { "What accounts for it" }
        @match &finding.explanation {
            Some(contributors) => (explanation(site, contributors, Some(&finding.cohort.agent))),
            None => p.card.empty { "Too few of its sessions, or of those before it, still have their events." },
        }
        @if !charts.sessions.is_empty() {
            (control::legend(site, &charts, &setup))
            div.grid.few { @for at in drawn { (control::chart(site, &charts, at, std::slice::from_ref(finding), &setup)) } }
        }
    })
}

/// Draws the behaviours that account for a metric's change. `agent`, if known, goes in the links to their examples.
pub(crate) fn explanation(
    site: &Site,
    contributors: &[Contributor],
    agent: Option<&str>,
) -> Markup {
    let session = |id: &String| match agent {
        Some(agent) => parts::session_link(site, &SessionKey::new(agent, id)),
        None => {
            link(site.link("/session", &[("id", id)]), html! { code { (site.session_name(id)) } })
        }
    };
    let head = html! { th { "Per 100 calls" } th.number { "Before" } th.number { "After" } th.wide { "Seen most in" } };
    let rows = html! {
        @for it in contributors {
            tr {
                th scope="row" { (parts::prose(&parts::capital(&it.description))) }
                td.number { (format!("{:.1}", it.before)) }
                td.number { b { (format!("{:.1}", it.after)) } }
                td.wide { @for id in &it.examples { span.seen { (session(id)) } " " } }
            }
        }
    };
    html! {
        @if contributors.is_empty() { p.card.empty { "No tool, program, failure, file or sequence differs by more than chance." } }
        @else { (parts::table("What accounts for it", head, rows)) }
    }
}

fn told(site: &Site, Remark { says, by, because, time, fixed }: &Remark) -> Markup {
    let (tone, word) = match says {
        Says::Ruling(_) if *fixed => (Tone::Good, "Confirmed, and now fixed"),
        Says::Ruling(Ruling::Confirmed) => (Tone::Bad, "Confirmed"),
        Says::Ruling(Ruling::Wrong) => (Tone::Quiet, "Ruled wrong"),
        Says::Account(Account::Fixed) => (Tone::Quiet, "Author: fixed"),
        Says::Account(Account::NotReal) => (Tone::Quiet, "Author: not real"),
    };
    html! { li { p { b { (clean(by)) } span { (site.minute(*time)) } (badge(tone, word)) } div { (parts::prose(because)) } } }
}
