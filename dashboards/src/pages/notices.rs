//! The pages that stand in for another: an error, and the request for the token.

use maud::html;

use crate::{Site, layout, parts};

pub fn error_page(site: &Site, message: &str) -> String {
    let content = html! {
        div.card.pad.alone { h1 { "That did not work" } p #problem { (parts::prose(&parts::capital(message))) "." } p { a href="/" { "Back to the overview" } } }
    };
    layout::page(site, "Error", None, content)
}

pub fn login_page(site: &Site) -> String {
    let content = html! {
        div.card.pad.alone {
            h1 { "Sign in" }
            p { "This daemon was started with a token." }
            (parts::action(site, "login", &[], html! { div.buttons { button.primary { "Sign in" } } }))
        }
    };
    layout::page(site, "Sign in", None, content)
}
