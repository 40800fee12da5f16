//! Lists of sessions.

use driftgate_api::pages::{ListRequest, Listing};
use driftgate_api::{Api, Result};
use driftgate_model::text::{clean, count, cut, or_unknown};
use maud::{Markup, html};

use crate::parts::{self, value};
use crate::{Site, layout};

const SESSIONS: usize = 50;

pub(crate) fn page(api: &mut dyn Api, site: &Site) -> Result<String> {
    let listing = api.listing(ListRequest {
        filter: site.filter()?,
        cohort: None,
        slice: site.slice(SESSIONS),
    })?;
    let fields = html! { (parts::agent_and_project(site, &api.choices()?)) (parts::since(site, None)) (parts::until(site)) };
    let content = html! {
        header.head { div { h1 { "Sessions" } small { (count(listing.total, "session")) } } (parts::filters(site, &["agent", "project", "since", "until"], fields)) }
        section #list { (table(site, &listing, SESSIONS, true)) }
    };
    Ok(layout::page(site, "Sessions", None, content))
}

pub(crate) fn table(site: &Site, listing: &Listing, size: usize, is_mixed: bool) -> Markup {
    let column = |key, name, class| parts::sortable(site, "-started", key, name, class);
    let head = html! {
        th { "Session" }
        (column("-started", "Started", ""))
        @if is_mixed { th.wide { "Agent" } (column("project", "Project", "wide")) }
        (column("model", "Model", "wide"))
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
                td.tight { (site.minute(session.started_at)) }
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
        (parts::pager(site, ("page", "list"), site.page("page"), size, listing.total, ["Previous", "Next"]))
    }
}
