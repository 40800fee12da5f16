//! The pieces that pages are made of. A state is always shown by a word and a symbol, and never by colour alone.

mod forms;

use driftgate_analysis::metrics::{self, Metric, Unit};
use driftgate_api::pages::Cost;
use driftgate_model::text::{self, clean};
use driftgate_model::{Basis, Session, SessionKey};
use maud::{Markup, Render, html};

pub(crate) use self::forms::{action, filters, form, select, session_filters, since, until};
use crate::Site;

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

/// The prefix for a metric's value in a session: `~` for an estimate, `≥` for a lower bound, or nothing.
pub(crate) fn sign(session: &Session, name: &str) -> &'static str {
    sign_of(session.readings.measure(name).and_then(|measure| measure.basis.as_ref()))
}

pub(crate) fn sign_of(basis: Option<&Basis>) -> &'static str {
    match basis {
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

/// Formats an amount of dollars, with `≥` if `is_short` says that it is a lower bound.
pub(crate) fn dollars(usd: Option<f64>, is_short: bool) -> String {
    let sign = if is_short { "≥" } else { "" };
    let written = |usd: f64| match (usd * 100.0).round() as usize {
        cents @ 100_000.. => format!("{sign}${}.{:02}", number(cents / 100), cents % 100),
        _ => format!("{sign}{}", Unit::Usd.format(usd)),
    };
    text::or_unknown(usd.map(written).as_deref())
}

pub(crate) fn cost(cost: &Cost) -> String {
    dollars(cost.known(), cost.is_short())
}

/// Says how many sessions a cost covers, and how many of them have an unknown cost.
pub(crate) fn sessions_in(cost: &Cost) -> String {
    let sessions = text::count(cost.sessions, "session");
    match cost.unpriced {
        0 => sessions,
        all if all == cost.sessions => format!("{sessions} of unknown cost"),
        some => format!("{sessions}, {} of unknown cost", number(some)),
    }
}

/// Formats a share as a percentage. A tiny share is `<1%`, and never `0%`.
pub(crate) fn share(share: Option<f64>) -> String {
    match share {
        Some(share) if share > 0.0 && share <= 0.005 => "<1%".to_owned(),
        _ => percent(share),
    }
}

/// A metric's title, or its name if it has none.
pub(crate) fn metric_title(name: &str) -> String {
    match name.strip_prefix(metrics::TOOL_USE) {
        Some(tool) => format!("Use of {}", clean(tool)),
        None => metrics::named(name).map_or_else(|_| clean(name), title),
    }
}

pub(crate) fn percent(rate: Option<f64>) -> String {
    text::or_unknown(rate.map(|rate| format!("{:.0}%", 100.0 * rate)).as_deref())
}

/// A metric's title for display: `read_before_edit` becomes "Read before edit".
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

/// Puts the first letter in lower case, for use inside a sentence.
pub(crate) fn small(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect()
}

pub(crate) fn number(count: usize) -> String {
    text::count(count, "").trim_end_matches([' ', 's']).to_owned()
}

pub(crate) fn stat(label: &str, value: impl Render, note: impl Render) -> Markup {
    html! { div.stat { dt { (label) } dd { strong { (value) } small { (note) } } } }
}

/// Draws a table, which scrolls sideways by itself on a narrow screen.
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

/// Renders text, with whatever stands between backticks as code.
pub(crate) fn prose(text: &str) -> Markup {
    let text = clean(text);
    let is_balanced = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_balanced { @for (at, piece) in text.split('`').enumerate() { @if at % 2 == 1 { code { (piece) } } @else { (piece) } } } @else { (text) }
    }
}
