//! The pieces that pages are made of. A state always has a word and a sign, and not only a colour.

use driftgate_analysis::metrics::{self, Metric};
use driftgate_api::pages::Choices;
use driftgate_model::text::{self, clean};
use driftgate_model::{Basis, Session, SessionKey};
use maud::{Markup, Render, html};

use crate::Site;

const RANGES: [(&str, &str); 5] = [
    ("24h", "Last 24 hours"),
    ("7d", "Last 7 days"),
    ("30d", "Last 30 days"),
    ("90d", "Last 90 days"),
    ("all", "All time"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tone {
    Bad,
    Caution,
    Good,
    Live,
    Quiet,
}

impl Tone {
    pub fn class(self) -> &'static str {
        ["bad", "caution", "good", "live", "quiet"][self as usize]
    }
}

pub(crate) fn badge(tone: Tone, word: impl Render) -> Markup {
    html! { span.badge.(tone.class()) { span aria-hidden="true" { (["✕", "!", "✓", "●", "○"][tone as usize]) } (word) } }
}

/// A link, or plain text if `href` is `None`.
pub(crate) fn link(href: Option<String>, content: impl Render) -> Markup {
    html! { @if let Some(href) = href { a href=(href) { (content) } } @else { (content) } }
}

pub(crate) fn session_link(site: &Site, key: &SessionKey) -> Markup {
    link(site.session_link(key), html! { code { (site.session_name(&key.id)) } })
}

/// `~` marks an estimate, and `≥` a lower bound.
pub(crate) fn sign(session: &Session, name: &str) -> &'static str {
    match session.readings.measure(name).and_then(|measure| measure.basis.as_ref()) {
        Some(Basis::LowerBound) => "≥",
        Some(Basis::Text | Basis::Signature(_)) => "~",
        Some(Basis::Reported | Basis::Partial) | None => "",
    }
}

pub(crate) fn value(session: &Session, name: &str) -> String {
    let known = metrics::named(name).ok().zip(session.readings.value(name));
    text::or_unknown(
        known
            .map(|(metric, value)| format!("{}{}", sign(session, name), metric.unit.format(value)))
            .as_deref(),
    )
}

pub(crate) fn percent(rate: Option<f64>) -> String {
    text::or_unknown(rate.map(|rate| format!("{:.0}%", 100.0 * rate)).as_deref())
}

/// `read_before_edit` is "Read before edit".
pub(crate) fn title(metric: &Metric) -> String {
    let words = match metric.name {
        "read_edit_ratio" => "Reads per edit".to_owned(),
        "cost_usd" => "Cost".to_owned(),
        "duration_s" => "Duration".to_owned(),
        name => name.replace('_', " "),
    };
    capital(&clean(&words))
}

pub(crate) fn capital(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

pub(crate) fn number(count: usize) -> String {
    text::count(count, "").trim_end_matches([' ', 's']).to_owned()
}

pub(crate) fn stat(label: &str, value: impl Render, note: impl Render) -> Markup {
    html! { div.stat { dt { (label) } dd { strong { (value) } small { (note) } } } }
}

/// It scrolls sideways by itself where the screen is narrow.
pub(crate) fn table(label: &str, head: Markup, rows: Markup) -> Markup {
    html! { div.scroll role="region" aria-label=(label) tabindex="0" { table { thead { tr { (head) } } tbody { (rows) } } } }
}

/// A column heading that sorts the table. `key` starts with `-` if the first click sorts downwards, and
/// `usual` is the list's default order.
pub(crate) fn sortable(site: &Site, usual: &str, key: &str, name: &str, class: &str) -> Markup {
    let ((column, is_ascending), own) = (site.sort(usual), key.trim_start_matches('-'));
    let way = (column == own).then_some(is_ascending);
    let next = way.map_or(key.to_owned(), |is_ascending| {
        format!("{}{own}", if is_ascending { "-" } else { "" })
    });
    html! {
        th class=(class) aria-sort=[way.map(|up| if up { "ascending" } else { "descending" })] {
            (link((!site.is_report).then(|| site.with(&[("sort", &next), ("page", "")]) + "#list"), name))
        }
    }
}

/// Links to the previous and next page, labelled with `words`. It is empty if there is only one page.
pub(crate) fn pager(
    site: &Site,
    (name, anchor): (&str, &str),
    page: usize,
    size: usize,
    total: usize,
    words: [&str; 2],
) -> Markup {
    let to = |page: usize| format!("{}#{anchor}", site.with(&[(name, &(page + 1).to_string())]));
    let last = total.saturating_sub(1) / size;
    html! {
        @if (last > 0 || page > 0) && !site.is_report {
            nav.pager aria-label=(format!("Pages of the {anchor}")) {
                span { @if page > last { "Past the end" } @else { (number(page * size + 1)) "–" (number(total.min((page + 1) * size))) } " of " (number(total)) }
                a.button href=[(page > 0).then(|| to((page - 1).min(last)))] { (words[0]) }
                a.button href=[(page < last).then(|| to(page + 1))] { (words[1]) }
            }
        }
    }
}

/// A drop-down for a query parameter. The parameter's current value is added if `choices` lacks it.
pub(crate) fn select(site: &Site, name: &str, label: &str, choices: &[(&str, &str)]) -> Markup {
    let chosen = site.get(name).unwrap_or_default();
    let own = choices
        .iter()
        .all(|(value, _)| *value != chosen)
        .then_some((chosen, chosen))
        .filter(|_| !chosen.is_empty());
    html! {
        label { span { (label) } select name=(name) {
            @for (value, words) in choices.iter().copied().chain(own) { option value=(value) selected[value == chosen] { (clean(words)) } }
        } }
    }
}

pub(crate) fn named<'a>(any: &'a str, names: &'a [String]) -> Vec<(&'a str, &'a str)> {
    [("", any)].into_iter().chain(names.iter().map(|name| (name.as_str(), name.as_str()))).collect()
}

/// The drop-down for the time range. `usual` labels the default range, if that is not all time.
pub(crate) fn since(site: &Site, usual: Option<&str>) -> Markup {
    let ranges = RANGES.into_iter().filter(|(value, _)| {
        usual.is_some() || *value != "all" || site.get("since") == Some("all")
    });
    let first = Some(("", usual.unwrap_or("All time")))
        .filter(|_| usual.is_some() || site.get("since") != Some("all"));
    select(site, "since", "Since", &first.into_iter().chain(ranges).collect::<Vec<_>>())
}

pub(crate) fn until(site: &Site) -> Markup {
    let is_date = site.get("until").is_none_or(|until| until.len() == 10 && until.contains('-'));
    html! { label { span { "Until" } input name="until" type=(if is_date { "date" } else { "text" }) value=[site.get("until")]; } }
}

pub(crate) fn agent_and_project(site: &Site, Choices { agents, projects }: &Choices) -> Markup {
    html! { (select(site, "agent", "Agent", &named("All agents", agents))) (select(site, "project", "Project", &named("All projects", projects))) }
}

/// A form that changes the parameters `own`, keeps the others, and goes back to the first page.
pub(crate) fn filters(site: &Site, own: &[&str], fields: Markup) -> Markup {
    html! {
        details.folding open {
            summary.button { @if own.contains(&"base") { "Choose" } @else { "Filters" } @if own.iter().any(|name| site.get(name).is_some()) { " (set)" } }
            form.filters method="get" action=(site.path) {
                @for (name, value) in site.others(&[own, &["page", "window"]].concat()) {
                    input type="hidden" name=(name) value=(value);
                }
                @for name in ["model", "until", "label"].into_iter().filter(|name| !own.contains(name) && !own.contains(&"base") && site.path != "/cohort") {
                    @if let Some(value) = site.get(name) { a.button href=(site.with(&[(name, ""), ("page", "")])) title="Remove this filter" { (name) " " (clean(value)) " ✕" } }
                }
                (fields)
                button { "Apply" }
            }
        }
    }
}

/// A form that changes something, and comes back to this page.
pub(crate) fn action(site: &Site, name: &str, hidden: &[(&str, &str)], fields: Markup) -> Markup {
    html! {
        form.action method="post" action={ "/actions/" (name) } {
            input type="hidden" name="back" value=(site.with(&[]));
            @for (name, value) in hidden { input type="hidden" name=(name) value=(value); }
            @if site.needs_token { label.token { span { "Token" } input type="password" name="token" required autocomplete="current-password"; } }
            (fields)
            p.problem role="alert" hidden {}
        }
    }
}

/// Renders text, with whatever stands between backticks as code.
pub(crate) fn prose(text: &str) -> Markup {
    let text = clean(text);
    let is_balanced = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_balanced { @for (at, piece) in text.split('`').enumerate() { @if at % 2 == 1 { code { (piece) } } @else { (piece) } } } @else { (text) }
    }
}
