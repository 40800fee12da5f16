//! Signing in, changing the token and signing out.

use driftgate_api::{Api, Result};
use driftgate_model::text::clean;
use maud::{Markup, html};

use crate::{Site, layout, parts};

/// The page that stands in for any other until the reader has signed in.
pub fn login_page(site: &Site) -> String {
    let content = html! {
        div.card.pad.alone {
            h1 { "Sign in" }
            p { "This daemon needs a token with the scope " code { "read" } " or " code { "admin" } "." }
            (sign_in(site, "Sign in"))
        }
    };
    layout::page(site, "Sign in", None, content)
}

pub(crate) fn page(_: &mut dyn Api, site: &Site) -> Result<String> {
    let content = html! {
        div.card.pad.alone {
            h1 { "Account" }
            @if let Some(viewer) = &site.viewer {
                p { "You are signed in as " b { (clean(&viewer.name)) } ", with the scope " b { (viewer.scope_names()) } "." }
                p {
                    @if viewer.is_admin() { "You can see every page, halt and resume runs, and rule on findings." }
                    @else { "You can see every page. To halt, resume or rule takes a token with the scope " code { "admin" } "." }
                }
                (sign_in(site, "Change token"))
                (parts::form(site, "logout", &[], html! { div.buttons { button { "Sign out" } } }))
            } @else {
                p { "This daemon has no tokens, so there is nothing to sign in to. Only the user who started it can see these pages." }
            }
        }
    };
    Ok(layout::page(site, "Account", None, content))
}

fn sign_in(site: &Site, words: &str) -> Markup {
    let fields = html! {
        label { span { "Token" } input type="password" name="token" required autocomplete="current-password"; }
        div.buttons { button.primary { (words) } }
    };
    parts::form(site, "login", &[], fields)
}
