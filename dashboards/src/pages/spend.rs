//! Spend as figures: by day, week, month, model, project or agent.

use std::collections::BTreeMap;

use driftgate_api::pages::Cost;
use driftgate_api::rollup::{By, Group, Zone};
use driftgate_api::{Api, Error, Result};
use driftgate_model::text::{clean, count};
use jiff::civil::Date;
use maud::{Markup, html};

use crate::charts::small;
use crate::charts::spend::{self, Period};
use crate::parts::{self, link, stat};
use crate::{Site, layout};

const ROWS: usize = 50;
/// Each grouping, with the heading of its column, and its period if it groups by time.
const GROUPINGS: [(By, &str, Option<Period>); 6] = [
    (By::Day, "Day", Some(Period::Day)),
    (By::Week, "Week", Some(Period::Week)),
    (By::Month, "Month", Some(Period::Month)),
    (By::Model, "Model", None),
    (By::Project, "Project", None),
    (By::Agent, "Agent", None),
];

struct Row {
    name: String,
    /// The URL of the list of this row's sessions, if a filter can select them.
    href: Option<String>,
    cost: Cost,
}

pub(crate) fn page(api: &mut dyn Api, site: &Site) -> Result<String> {
    let filter = site.filter()?;
    let wanted = site.get("by").unwrap_or("day");
    let (by, heading, period) =
        GROUPINGS.into_iter().find(|(by, ..)| by.to_string() == wanted).ok_or_else(|| {
            Error::Invalid("spend is shown by day, week, month, model, project or agent".to_owned())
        })?;
    let grain = if period.is_some() { By::Day } else { by.clone() };
    let rollup = api.roll_up(
        filter.clone(),
        grain,
        vec!["cost_usd".to_owned()],
        Zone(site.zone.clone()),
        None,
    )?;

    let mut total = Cost::default();
    let mut days: BTreeMap<Date, Cost> = BTreeMap::new();
    let mut rows = Vec::new();
    for group in &rollup.groups {
        let cost = cost_of(group);
        total += cost;
        match &group.key {
            Some(day) if period.is_some() => days.extend(day.parse().ok().map(|day| (day, cost))),
            Some(name) => {
                let href = site.filtered_link("/sessions", &[(wanted, name), ("sort", "-cost")]);
                rows.push(Row { name: clean(name), href: Some(href), cost });
            }
            None if by == By::Project => {
                rows.push(Row { name: "No project".to_owned(), href: None, cost })
            }
            None => rows.push(Row { name: format!("Unknown {by}"), href: None, cost }),
        }
    }
    match period {
        Some(period) => {
            let spans = period.spans(site, &filter, &days).filter(|span| span.cost.sessions > 0);
            rows.extend(spans.map(|it| Row {
                name: it.name(),
                href: Some(it.link(site)),
                cost: it.cost,
            }));
            rows.reverse();
        }
        None => rows.sort_by(|a, b| b.cost.usd.total_cmp(&a.cost.usd)),
    }

    let content = html! {
        header.head { h1 { "Spend" } (parts::session_filters(site, &api.choices()?, &[], html! {})) }
        dl.stats {
            (stat("Spend", parts::cost(&total), site.range(&filter)))
            (stat("Sessions", parts::number(total.sessions), format!("{} of unknown cost", parts::number(total.unpriced))))
            (stat("A session", mean(&total), format!("the mean of {}", count(total.sessions - total.unpriced, "known cost"))))
        }
        section #list {
            div.bar {
                h2 { "By " (by) }
                nav.tabs aria-label="Group by" {
                    @for (other, name, _) in GROUPINGS {
                        a href=(site.with(&[("by", &other.to_string()), ("page", "")])) aria-current=[(other == by).then_some("true")] { (name) }
                    }
                }
            }
            @if let Some(period) = period { (spend::chart(site, &filter, &days, period)) }
            @if rows.is_empty() { p.card.empty { "No session fits these filters." } } @else { (table(site, heading, &rows, &total)) }
            p.aside {
                @if period.is_some() { "A session's whole cost counts on the day on which it started, or for a log with no times, the day of its file's last change. " }
                @if by == By::Model { "A session's whole cost counts under its main model, with its subagents' and side calls. Its own page splits that up. " }
                "Costs are the agent's own figures, or else tokens at list prices. ≥ marks a lower bound, and – an unknown cost."
            }
        }
    };
    Ok(layout::page(site, "Spend", None, content))
}

/// The cost of a group whose only metric is `cost_usd`.
fn cost_of(Group { sessions, values, .. }: &Group) -> Cost {
    let pooled = values.first();
    Cost {
        usd: pooled.and_then(|it| it.value).unwrap_or(0.0),
        sessions: *sessions,
        unpriced: sessions.saturating_sub(pooled.map_or(0, |it| it.known)),
        is_lower_bound: pooled.is_some_and(|it| it.is_lower_bound),
    }
}

/// The mean of the known costs.
fn mean(cost: &Cost) -> String {
    let known = cost.sessions - cost.unpriced;
    parts::dollars(
        cost.known().filter(|_| known > 0).map(|usd| usd / known as f64),
        cost.is_lower_bound,
    )
}

fn table(site: &Site, heading: &str, rows: &[Row], total: &Cost) -> Markup {
    let page = site.page_within("page", ROWS, rows.len());
    let head = html! {
        th { (heading) } th.number { "Sessions" } th.number.wide { "Of unknown cost" } th.number.wide { "A session" } th.number { "Cost" } th.number { "Share" }
    };
    let cells = |cost: &Cost| {
        let share = cost.known().filter(|_| total.usd > 0.0).map(|usd| usd / total.usd);
        html! {
            td.number { (parts::number(cost.sessions)) }
            td.number.wide { (parts::number(cost.unpriced)) }
            td.number.wide { (mean(cost)) }
            td.number { (parts::cost(cost)) }
            td.number { (parts::share(share)) span.wide { (small::share(share.unwrap_or(0.0))) } }
        }
    };
    let body = html! {
        @for row in rows.iter().skip(page * ROWS).take(ROWS) {
            tr { th.name scope="row" { (link(row.href.clone(), &row.name)) } (cells(&row.cost)) }
        }
        tr.total { th scope="row" { "Total" @if rows.len() > ROWS { " of all pages" } } (cells(total)) }
    };
    html! {
        (parts::table("Spend", head, body))
        (parts::pager(site, ("page", "list"), page, ROWS, rows.len(), ["Previous", "Next"]))
    }
}
