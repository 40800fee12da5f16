//! Draws the dashboard's pages and the HTML report on the server.
//!
//! Maud escapes every value, in SVG too. Only our own style sheet is ever written unescaped.

mod anonymous;
mod charts;
mod layout;
mod pages;
mod parts;
mod report;
mod site;

use driftgate_api::{Api, Result};

pub use self::report::report;
pub use self::site::{Site, Viewer};

const STYLE: &str = include_str!("../assets/app.css");

/// The static files, each with its path, content type and content.
pub const ASSETS: [(&str, &str, &str); 3] = [
    ("/assets/app.css", "text/css; charset=utf-8", STYLE),
    ("/assets/app.js", "text/javascript; charset=utf-8", include_str!("../assets/app.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// A function that draws one page, with data from the API.
pub type Page = fn(&mut dyn Api, &Site) -> Result<String>;

/// Every page, with its path.
pub const PAGES: [(&str, Page); 10] = [
    ("/", pages::overview::page),
    ("/cohort", pages::cohort::page),
    ("/sessions", pages::sessions::page),
    ("/session", pages::session::page),
    ("/spend", pages::spend::page),
    ("/diagnosis", pages::diagnosis::page),
    ("/findings", pages::findings::page),
    ("/finding", pages::finding::page),
    ("/evaluations", pages::evaluations::page),
    ("/account", pages::account::page),
];

pub use self::pages::account::login_page;
pub use self::pages::error::error_page;
