//! The ledger, and how often each rule has been right.

use driftgate_analysis::metrics::Unit;
use driftgate_api::calibration::{self, Calibration, FEWEST_RULINGS};
use driftgate_api::ledger::Item;
use driftgate_api::{Api, Result};
use driftgate_model::finding::{Severity, State};
use driftgate_model::ledger::{Ruling, Source};
use driftgate_model::text::{self, clean, count};
use maud::{Markup, html};

use super::standing;
use crate::parts::{self, Tone, badge, link};
use crate::{Site, layout};

const FINDINGS: usize = 25;
const RULES: usize = 25;

pub(crate) fn page(api: &mut dyn Api, site: &Site) -> Result<String> {
    let mut items = api.ledger(site.filter()?)?;
    let calibration = calibration::calibrate(&items);
    items.retain(|item| {
        item.fits(site.get("show") == Some("active"), site.get("show") == Some("open"))
    });
    let ((column, is_ascending), page) = (site.sort("-raised"), site.page("page"));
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
                td.rule { (link(site.link("/finding", &[("id", item.id())]), html! { b { (text::cut(&clean(&item.entry.rule), 40)) } })) span.narrow { (state) } }
                td.text { (parts::prose(&text::cut(&gist(item), 140))) small { (subject(site, item)) } }
                td.wide { (state) }
                td.wide { (item.ruling().map_or("Open".to_owned(), |ruling| parts::capital(&ruling.to_string()))) }
                td.wide.tight { (site.day(item.entry.raised_at)) }
            }
        }
    };
    let fields = html! {
        (parts::select(site, "show", "Show", &[("", "All findings"), ("active", "Active"), ("open", "Not ruled on")]))
        (parts::agent_and_project(site, &api.choices()?)) (parts::since(site, None))
    };
    let content = html! {
        header.head { div { h1 { "Findings" } small { (count(items.len(), "finding")) } } (parts::filters(site, &["show", "agent", "project", "since"], fields)) }
        section #list {
            @if items.is_empty() { p.card.empty { "Nothing has been flagged here." } } @else { (parts::table("Findings", head, rows)) }
            (parts::pager(site, ("page", "list"), page, FINDINGS, items.len(), ["Previous", "Next"]))
        }
        @if !calibration.is_empty() { section #calibration { h2 { "Calibration" } (calibrated(site, &calibration)) } }
    };
    Ok(layout::page(site, "Findings", None, content))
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
    let cost =
        |cost: Option<f64>| text::or_unknown(cost.map(|cost| Unit::Usd.format(cost)).as_deref());
    let (noisiest, page) = (calibration::noisiest(all), site.page("rules"));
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
        p.aside { "A precision takes " (FEWEST_RULINGS) " rulings. An open finding counts as neither right nor wrong, and rubrics are never averaged." }
    }
}
