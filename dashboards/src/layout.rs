//! Draws the HTML frame that all pages share.

use driftgate_model::text::{clean, cut};
use maud::{DOCTYPE, Markup, html};

use crate::Site;

const SECTIONS: [(&str, &str, &str); 6] = [
    ("/", "Overview", "/cohort"),
    ("/sessions", "Sessions", "/session"),
    ("/spend", "Spend", ""),
    ("/diagnosis", "Diagnosis", ""),
    ("/findings", "Findings", "/finding"),
    ("/evaluations", "Evaluations", ""),
];

pub(crate) fn document(title: &str, head: Markup, body: Markup) -> String {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · driftgate" }
                (head)
            }
            body { (body) }
        }
    };
    document.into_string()
}

/// Wraps `content` in the shared frame. With `refresh_s`, the browser refetches the `data-live` parts at that interval.
pub(crate) fn page(site: &Site, title: &str, refresh_s: Option<u32>, content: Markup) -> String {
    let head = html! {
        link rel="stylesheet" href="/assets/app.css";
        link rel="icon" href="/assets/icon.svg";
        script src="/assets/app.js" {}
    };
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header.top {
            a.brand href=[site.link("/", &[])] { (brand()) }
            nav aria-label="Sections" {
                @for (path, name, child) in SECTIONS {
                    a href=[site.link(path, &[])] aria-current=[[path, child].contains(&&*site.path).then_some("page")] { (name) }
                }
            }
            @if let Some(viewer) = &site.viewer {
                a #account href="/account" title="Change the token or sign out" data-admin[viewer.is_admin()] { (cut(&clean(&viewer.name), 16)) " · " (viewer.scope_names()) }
            }
            button #theme type="button" aria-label="Switch between light and dark" title="Light or dark" { "◐" }
        }
        main #main data-refresh=[refresh_s] {
            p #offline .notice role="status" hidden {}
            (content)
        }
        footer { "driftgate " (env!("CARGO_PKG_VERSION")) " · times are " (zone(site)) }
    };
    document(title, head, body)
}

pub(crate) fn brand() -> Markup {
    html! {
        svg viewBox="0 0 24 24" width="22" height="22" aria-hidden="true" { path d="M2 9h5l3 3 4-3 3 9h5" {} path.bar d="M2 4h20" {} }
        "driftgate"
    }
}

pub(crate) fn zone(site: &Site) -> &str {
    site.zone.iana_name().unwrap_or("local")
}
