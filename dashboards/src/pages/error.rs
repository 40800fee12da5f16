//! The page that stands in for one which could not be drawn, or for an action that failed.

use maud::html;

use crate::{Site, layout, parts};

/// The page for an error. `message` is a sentence without its full stop.
pub fn error_page(site: &Site, message: &str) -> String {
    let content = html! {
        div.card.pad.alone { h1 { "That did not work" } p #problem { (parts::prose(&parts::capital(message))) "." } p { a href="/" { "Back to the overview" } } }
    };
    layout::page(site, "Error", None, content)
}
