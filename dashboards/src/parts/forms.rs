//! The forms: those that filter a page, and those that change something.

use driftgate_api::pages::Choices;
use driftgate_model::text::clean;
use jiff::civil::Date;
use maud::{Markup, html};

use crate::Site;
use crate::site::FILTERS;

const RANGES: [(&str, &str); 4] = [
    ("24h", "Last 24 hours"),
    ("7d", "Last 7 days"),
    ("30d", "Last 30 days"),
    ("90d", "Last 90 days"),
];

/// A drop-down for a query parameter. The parameter's current value is added if `choices` lacks it.
pub(crate) fn select(site: &Site, name: &str, label: &str, choices: &[(&str, &str)]) -> Markup {
    drop_down(name, label, choices, site.get(name).unwrap_or_default())
}

fn drop_down(name: &str, label: &str, choices: &[(&str, &str)], chosen: &str) -> Markup {
    let is_listed = chosen.is_empty() || choices.iter().any(|(value, _)| *value == chosen);
    let own = (!is_listed).then_some((chosen, chosen));
    html! {
        label { span { (label) } select name=(name) {
            @for (value, words) in choices.iter().copied().chain(own) { option value=(value) selected[value == chosen] { (clean(words)) } }
        } }
    }
}

fn is_date(text: &str) -> bool {
    text.parse::<Date>().is_ok_and(|date| date.to_string() == text)
}

/// The controls for the start of the range: a drop-down, and a date that overrules it. `usual` labels the
/// default range, if that is not all time.
pub(crate) fn since(site: &Site, usual: Option<&str>) -> Markup {
    let since = site.get("since").unwrap_or_default();
    let (chosen, date) = if is_date(since) { ("", Some(since)) } else { (since, None) };
    let has_dates = date.is_some() || site.get("until").is_some();
    let first = if has_dates { "By date" } else { usual.unwrap_or("All time") };
    // "All time" needs a value of its own here, because the empty value already means "By date".
    let all = has_dates.then_some(("all", "All time"));
    let ranges: Vec<_> = [("", first)].into_iter().chain(RANGES).chain(all).collect();
    html! {
        (drop_down("since", "Range", &ranges, chosen))
        label { span { "From" } input name="since" type="date" value=[date]; }
    }
}

/// The control for the end of the range.
pub(crate) fn until(site: &Site) -> Markup {
    let kind = if site.get("until").is_none_or(is_date) { "date" } else { "text" };
    html! { label { span { "Until" } input name="until" type=(kind) value=[site.get("until")]; } }
}

/// The form with a control for each of the [`FILTERS`], and `fields` for the page's `own` parameters.
pub(crate) fn session_filters(
    site: &Site,
    Choices { agents, projects, models }: &Choices,
    own: &[&str],
    fields: Markup,
) -> Markup {
    let among = |name, label, any, names: &[String]| {
        let names = names.iter().map(|name| (name.as_str(), name.as_str()));
        select(site, name, label, &[("", any)].into_iter().chain(names).collect::<Vec<_>>())
    };
    let labels = site.all("label").chain(site.get("label").is_none().then_some(""));
    let fields = html! {
        (among("agent", "Agent", "All agents", agents))
        (among("project", "Project", "All projects", projects))
        (among("model", "Model", "All models", models))
        @for label in labels {
            label { span { "Label" } input name="label" value=(label) placeholder="key=value" pattern="[^=]+=.+" title="KEY=VALUE, such as task=login"; }
        }
        (since(site, None))
        (until(site))
        (fields)
    };
    filters(site, &[&FILTERS, own].concat(), fields)
}

/// A form that changes the parameters `own`, keeps the others, and goes back to the first page.
pub(crate) fn filters(site: &Site, own: &[&str], fields: Markup) -> Markup {
    let is_set = own.iter().any(|name| site.get(name).is_some());
    let dropped = [own, &["page", "window"]].concat();
    html! {
        details.folding.long[own.len() >= FILTERS.len()] open {
            summary.button { @if own.contains(&"base") { "Choose" } @else { "Filters" } @if is_set { " (set)" } }
            form.filters method="get" action=(site.path) {
                @for (name, value) in site.others(&dropped) { input type="hidden" name=(name) value=(value); }
                (fields)
                button { "Apply" }
                @if is_set { a.clear href=(site.with(&dropped.iter().map(|name| (*name, "")).collect::<Vec<_>>())) { "Clear" } }
            }
        }
    }
}

/// A form that changes something, and so needs a token with `admin` where the daemon has tokens.
pub(crate) fn action(site: &Site, name: &str, hidden: &[(&str, &str)], fields: Markup) -> Markup {
    let fields = html! {
        @if site.needs_token { label.token { span { "Admin token" } input type="password" name="token" required autocomplete="current-password"; } }
        (fields)
    };
    form(site, name, hidden, fields)
}

/// A form that is posted to the action `name`, and comes back to this page.
pub(crate) fn form(site: &Site, name: &str, hidden: &[(&str, &str)], fields: Markup) -> Markup {
    html! {
        form.action method="post" action={ "/actions/" (name) } {
            input type="hidden" name="back" value=(site.with(&[]));
            @for (name, value) in hidden { input type="hidden" name=(name) value=(value); }
            (fields)
            p.problem role="alert" hidden {}
        }
    }
}
