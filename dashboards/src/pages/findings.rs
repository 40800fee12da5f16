//! The ledger, and how often each rule has been right.

use std::collections::{BTreeMap, HashSet};

use driftgate_api::calibration::{self, Calibration, FEWEST_RULINGS};
use driftgate_api::ledger::Item;
use driftgate_api::paging::SessionPages;
use driftgate_api::{Api, Filter, Result};
use driftgate_model::finding::{Severity, State};
use driftgate_model::ledger::{Ruling, Source};
use driftgate_model::outcome::TASK_LABEL;
use driftgate_model::text::{self, clean, count};
use maud::{Markup, html};

use super::{rules, standing};
use crate::parts::{self, Tone, badge, link};
use crate::{Site, layout};

const FINDINGS: usize = 25;
const RULES: usize = 25;

pub(crate) fn page(api: &mut dyn Api, site: &Site) -> Result<String> {
    let mut items = load(api, site.filter()?)?;
    let calibration = calibration::calibrate(&items);
    items.retain(|item| {
        item.fits(site.get("show") == Some("active"), site.get("show") == Some("open"))
    });
    let (column, is_ascending) = site.sort("-raised");
    let page = site.page_within("page", FINDINGS, items.len());
    match column {
        "rule" => items.sort_by(|a, b| a.entry.rule.cmp(&b.entry.rule)),
        "state" => items.sort_by_key(|item| (item.state(), !is_grave(item))),
        "ruling" => items.sort_by_key(|item| item.ruling().map(|ruling| ruling == Ruling::Wrong)),
        _ => {}
    }
    if !is_ascending {
        items.reverse();
    }
    let sortable = |key, name, class| parts::sortable(site, "-raised", key, name, class);
    let head = html! { (sortable("rule", "Rule", "")) th { "What" } (sortable("state", "State", "wide")) (sortable("ruling", "Ruling", "wide")) (sortable("-raised", "From", "wide")) };
    let rows = html! {
        @for item in items.iter().skip(page * FINDINGS).take(FINDINGS) {
            tr {
                @let state = state(item.state(), is_grave(item), item.ruling());
                td.rule { (link(site.link("/finding", &[("id", item.id())]), html! { b title=(rules::of_entry(&item.entry).0) { (text::cut(&clean(&item.entry.rule), 40)) } })) span.narrow { (state) } }
                td.text { (parts::prose(&text::cut(&gist(item), 140))) small { (subject(site, item)) } }
                td.wide { (state) }
                td.wide { (item.ruling().map_or("Open".to_owned(), |ruling| parts::capital(&ruling.to_string()))) }
                td.wide.tight { (site.day(item.entry.raised_at)) }
            }
        }
    };
    let show = parts::select(
        site,
        "show",
        "Show",
        &[("", "All findings"), ("active", "Active"), ("open", "Not ruled on")],
    );
    let content = html! {
        header.head { div { h1 { "Findings" } small { (count(items.len(), "finding")) } } (parts::session_filters(site, &api.choices()?, &["show"], show)) }
        section #list {
            @if items.is_empty() { p.card.empty { @if site.is_filtered() || site.get("show").is_some() { "No finding fits these filters." } @else { "Nothing has been flagged." } } } @else { (parts::table("Findings", head, rows)) }
            (parts::pager(site, ("page", "list"), page, FINDINGS, items.len(), ["Previous", "Next"]))
        }
        @if !calibration.is_empty() { section #calibration { h2 { "Calibration" } (calibrated(site, &calibration)) } }
        (glossary(&items))
    };
    Ok(layout::page(site, "Findings", None, content))
}

/// Loads the findings as they are now, and then filters them by model, labels and `until`. Passing those filters to the
/// API would judge only the matching sessions, which would give findings that the ledger does not have.
fn load(api: &mut dyn Api, filter: Filter) -> Result<Vec<Item>> {
    let whole = Filter { model: None, labels: Default::default(), until: None, ..filter.clone() };
    let mut items = api.ledger(whole)?;
    items.retain(|item| filter.until.is_none_or(|until| item.entry.raised_at < until));
    if filter.model.is_none() && filter.labels.is_empty() {
        return Ok(items);
    }
    let mut ids = HashSet::new();
    let fitting = SessionPages::all(Filter { since: None, until: None, ..filter.clone() });
    fitting.for_each(api, |_, page| {
        ids.extend(page.into_iter().map(|session| session.key.id));
        Ok::<_, driftgate_api::Error>(())
    })?;
    // An imported finding can name a task and no session.
    let task = filter
        .labels
        .get(TASK_LABEL)
        .filter(|_| filter.model.is_none() && filter.labels.len() == 1);
    items.retain(|Item { entry, drift, .. }| {
        let sessions = drift.as_ref().map_or(&entry.sessions, |finding| &finding.sessions);
        sessions.iter().any(|id| ids.contains(id))
            || task.is_some_and(|it| entry.tasks.contains(it))
    });
    Ok(items)
}

/// Says what each of the built-in rules in the list looks for.
fn glossary(items: &[Item]) -> Markup {
    let is_built_in =
        |item: &&Item| matches!(item.entry.source, Source::Drift | Source::Gate | Source::Hygiene);
    let summaries: BTreeMap<&str, &str> = items
        .iter()
        .filter(is_built_in)
        .map(|it| (&*it.entry.rule, rules::of_entry(&it.entry).0))
        .collect();
    html! {
        @if !summaries.is_empty() {
            section #rules {
                h2 { "What the rules look for" }
                ul.card.feed { @for (rule, summary) in summaries { li { b { (clean(rule)) } ": " (parts::prose(summary)) "." } } }
                p.aside { (rules::SIGMA) " A finding's own page says how its rule decides." }
            }
        }
    }
}

pub(crate) fn is_grave(item: &Item) -> bool {
    item.entry.severity == Severity::Block && item.ruling() != Some(Ruling::Wrong)
}

pub(crate) fn state(state: State, is_grave: bool, ruling: Option<Ruling>) -> Markup {
    match (state, ruling) {
        (_, Some(Ruling::Wrong)) => badge(Tone::Quiet, "Ruled wrong"),
        (State::Active, _) if is_grave => badge(Tone::Bad, "Active"),
        (State::Active, _) => badge(Tone::Caution, "Warning"),
        (State::Recovered, _) => badge(Tone::Good, "Recovered"),
        (other, _) => badge(Tone::Quiet, parts::capital(&other.to_string())),
    }
}

fn gist(item: &Item) -> String {
    item.drift
        .as_ref()
        .map_or(item.message().to_owned(), |drift| parts::capital(&standing::movement(drift)) + ".")
}

pub(crate) fn subject(site: &Site, Item { entry, .. }: &Item) -> String {
    match &entry.cohort {
        Some(cohort) if entry.source == Source::Drift => site.cohort_name(cohort),
        Some(cohort) => {
            format!("Session {} of {}", site.session_name(&entry.subject), site.cohort_name(cohort))
        }
        None => text::cut(&clean(&entry.subject), 80),
    }
}

fn calibrated(site: &Site, all: &[Calibration]) -> Markup {
    let counts = |row: &Calibration| [row.fired, row.confirmed, row.wrong, row.open];
    let cost = |cost| parts::dollars(cost, false);
    let noisiest = calibration::noisiest(all);
    let page = site.page_within("rules", RULES, all.len());
    let mut rows: Vec<&Calibration> = all.iter().collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.fired));
    let head = html! { th { "Rule" } th.wide { "Rubric" } @for name in ["Fired", "Confirmed", "Wrong", "Open", "Precision"] { th.number { (name) } } th.number.wide { "Cost" } };
    let rows = html! {
        @for row in rows.iter().skip(page * RULES).take(RULES) {
            tr {
                th scope="row" { (clean(&row.rule)) @if noisiest.is_some_and(|it| std::ptr::eq(it, *row)) { " " (badge(Tone::Caution, "Noisiest")) } }
                td.wide { code { (clean(&row.rubric)) } @if let Some(judge) = &row.judge { " " (clean(judge)) } }
                @for count in counts(row) { td.number { (parts::number(count)) } }
                td.number { (parts::percent(row.precision)) }
                td.number.wide { (cost(row.cost_usd)) }
            }
        }
        tr.total {
            th scope="row" { "Total" } td.wide {}
            @for at in 0..4 { td.number { (parts::number(all.iter().map(|row| counts(row)[at]).sum())) } }
            td {} td.number.wide { (cost(all.iter().filter_map(|row| row.cost_usd).reduce(|a, b| a + b))) }
        }
    };
    html! {
        (parts::table("Calibration", head, rows))
        (parts::pager(site, ("rules", "calibration"), page, RULES, all.len(), ["Previous", "Next"]))
        p.aside { "Precision is the share of rulings that confirm a finding, and takes " (FEWEST_RULINGS) " rulings. An open finding counts as neither right nor wrong. " (rules::RUBRIC) }
    }
}
