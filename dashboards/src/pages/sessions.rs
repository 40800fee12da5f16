//! Lists of sessions.

use driftgate_api::pages::{ListRequest, Listing};
use driftgate_api::{Api, Result};
use driftgate_model::finding::Cohort;
use driftgate_model::text::{clean, cut, or_unknown};
use maud::{Markup, html};

use crate::parts::{self, value};
use crate::{Site, layout};

const SESSIONS: usize = 50;

pub(crate) fn page(api: &mut dyn Api, site: &Site) -> Result<String> {
    let listing = load(api, site, None, SESSIONS)?;
    let content = html! {
        header.head {
            div { h1 { "Sessions" } (total(site, &listing)?) }
            (parts::session_filters(site, &api.choices()?, &[], html! {}))
        }
        section #list { (table(site, &listing, SESSIONS, true)) }
    };
    Ok(layout::page(site, "Sessions", None, content))
}

/// Loads the page of sessions that the URL asks for, or the last page if there are fewer pages.
pub(crate) fn load(
    api: &mut dyn Api,
    site: &Site,
    cohort: Option<Cohort>,
    size: usize,
) -> Result<Listing> {
    let mut request = ListRequest { filter: site.filter()?, cohort, slice: site.slice(size) };
    let listing = api.listing(request.clone())?;
    let skip = size * site.page_within("page", size, listing.total);
    if skip == request.slice.skip {
        return Ok(listing);
    }
    request.slice.skip = skip;
    api.listing(request)
}

/// How many sessions the list has on all of its pages, and what they cost.
pub(crate) fn total(site: &Site, Listing { cost, .. }: &Listing) -> Result<Markup> {
    Ok(html! {
        small #total {
            @if cost.sessions > 0 && cost.known().is_some() { b { (parts::cost(cost)) } " in " }
            (parts::sessions_in(cost)) ", " (site.range(&site.filter()?))
        }
    })
}

pub(crate) fn table(site: &Site, listing: &Listing, size: usize, is_mixed: bool) -> Markup {
    let column = |key, name, class| parts::sortable(site, "-started", key, name, class);
    let head = html! {
        th { "Session" }
        (column("-started", "Started", ""))
        @if is_mixed { th.wide { "Agent" } (column("project", "Project", "wide")) }
        (column("model", "Main model", "wide"))
        (column("-duration", "Time", "number wide"))
        (column("-calls", "Calls", "number"))
        th.number.wide { "Read first" }
        (column("-errors", "Errors", "number wide"))
        (column("-cost", "Cost", "number"))
    };
    let rows = html! {
        @for session in &listing.sessions {
            tr {
                td.tight {
                    (parts::session_link(site, &session.key))
                    small.work title=(clean(&session.work.caption())) { (cut(&clean(&session.work.caption()), 36)) }
                    @if is_mixed { small.narrow { (cut(&or_unknown(session.project.as_deref()), 18)) } }
                }
                td.tight { (site.start(session)) }
                @if is_mixed { td.wide { (or_unknown(Some(&session.key.agent))) } td.wide { (or_unknown(session.project.as_deref())) } }
                td.wide { (or_unknown(session.model.as_deref())) }
                @for (name, is_wide) in [("duration_s", true), ("tool_calls", false), ("read_before_edit", true), ("error_rate", true), ("cost_usd", false)] {
                    td.number.wide[is_wide] { (value(session, name)) }
                }
            }
        }
    };
    html! {
        @if listing.sessions.is_empty() { p.card.empty { "No session fits these filters." } } @else { (parts::table("Sessions", head, rows)) }
        (parts::pager(site, ("page", "list"), site.page_within("page", size, listing.total), size, listing.total, ["Previous", "Next"]))
        @if listing.sessions.iter().any(|session| session.is_dated_by_file()) { p.aside { "~ marks a log with no times, which is dated by its file's last change." } }
    }
}
