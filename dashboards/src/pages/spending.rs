//! Where one session's money went: by model, subagent, kind of token and step.

use driftgate_analysis::spending::Part;
use driftgate_api::pages::SessionPage;
use driftgate_model::text::{clean, count, cut, list};
use maud::{Markup, html};

use super::timeline::Timeline;
use crate::{Site, parts};

/// How many rows a table has before the rest are added up.
const MAX_ROWS: usize = 6;

/// The session's models for its heading, each with its share of the known cost if there are several.
pub(crate) fn models(SessionPage { session, spending, .. }: &SessionPage) -> Option<String> {
    let all = spending.known_usd();
    let with_share = |part: &Part| {
        let name = part.name.as_ref()?;
        Some(match part.cost_usd.filter(|_| all > 0.0) {
            Some(cost) => format!("{name} ({} of the cost)", parts::share(Some(cost / all))),
            None => name.clone(),
        })
    };
    let models: Vec<String> = spending.by_model.iter().filter_map(with_share).collect();
    if models.len() < 2 {
        return session.model.clone();
    }
    Some(list(models.iter().map(String::as_str), 2))
}

pub(crate) fn tables(site: &Site, page: &SessionPage, timeline: &Timeline) -> Markup {
    let SessionPage { session, spending, .. } = page;
    let all = spending.known_usd();
    if all <= 0.0 {
        return html! {};
    }
    let named = |parts: &[Part], name: &dyn Fn(&str) -> String, nameless: &str| -> Vec<Line> {
        let line = |part: &Part| Line {
            name: html! { (part.name.as_deref().map_or(nameless.to_owned(), name)) },
            cost: part.cost_usd,
            is_short: part.is_lower_bound,
        };
        parts.iter().map(line).collect()
    };
    let subagent = |id: &str| match timeline.number_of_subagent(id) {
        Some(number) => format!("Subagent {number}"),
        None => format!("Subagent {}", cut(&clean(id), 12)),
    };
    let step = |(name, cost)| Line { name, cost: Some(cost), is_short: false };
    let steps: Vec<Line> = timeline.dearest(site, MAX_ROWS).into_iter().map(step).collect();
    let own_figure =
        session.readings.value("cost_usd").filter(|own| (own - all).abs() > 0.005 + 0.01 * all);
    html! {
        section {
            h2 { "Where the money went" }
            div.grid.tables {
                (table("Model", &named(&spending.by_model, &clean, "Unknown model"), all))
                (table("Kind of token", &named(&spending.by_token, &parts::capital, "Not split"), all))
                @if spending.by_subagent.iter().any(|part| part.name.is_some()) { (table("Subagent", &named(&spending.by_subagent, &subagent, "Main agent"), all)) }
                @if !steps.is_empty() { (table("Dearest steps", &steps, all)) }
            }
            p.aside {
                @if let Some(own) = own_figure { "These add up to " (parts::dollars(Some(all), false)) ". The agent's own total is " (parts::dollars(Some(own), false)) ", and its log does not break that down. " }
                @if spending.by_token.iter().any(|part| part.name.is_none()) { "A cost is split by kind of token only where the model has a list price and the log has counts. " }
                @if !steps.is_empty() { "A step's cost is that of the response which asked for it." }
            }
        }
    }
}

struct Line {
    name: Markup,
    cost: Option<f64>,
    is_short: bool,
}

fn table(heading: &str, lines: &[Line], all: f64) -> Markup {
    let (shown, rest) = lines.split_at(lines.len().min(MAX_ROWS));
    let rest = (!rest.is_empty()).then(|| Line {
        name: html! { (count(rest.len(), "other")) },
        cost: rest.iter().filter_map(|line| line.cost).reduce(|sum, cost| sum + cost),
        is_short: rest.iter().any(|line| line.is_short),
    });
    let rows = html! {
        @for line in shown.iter().chain(&rest) {
            tr {
                th.name scope="row" { (line.name) }
                td.number { (parts::dollars(line.cost, line.is_short)) }
                td.number { (parts::share(line.cost.map(|cost| cost / all))) }
            }
        }
    };
    parts::table(
        heading,
        html! { th { (heading) } th.number { "Cost" } th.number { "Share" } },
        rows,
    )
}
