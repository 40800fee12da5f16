//! Serves the dashboard, and takes its forms.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Extension, Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, header};
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use driftgate_api::{Api, Caller, Error, Filter};
use driftgate_config::Scope;
use driftgate_dashboards::{ASSETS, PAGES, Page, Site};
use driftgate_model::ledger::{Remark, Says};

use crate::access::Key;
use crate::body;
use crate::daemon::Daemon;
use crate::guard::{self, Guard};
use crate::process::now;
use crate::refusal::{Kind, Refusal};

const MAX_FORM_BYTES: usize = 64 << 10;

/// `is_watching` says whether the daemon follows the agents' session folders.
pub(crate) fn routes(is_watching: bool) -> Router<Arc<Daemon>> {
    let pages = PAGES.into_iter().fold(Router::new(), |router, (path, page)| {
        router.route(
            path,
            get(move |State(daemon), Extension(guard): Extension<Arc<Guard>>, parts: Parts| {
                let mut site = site(&guard, &parts);
                site.is_watching = is_watching;
                show(page, daemon, site)
            }),
        )
    });
    let with_asset = |router: Router<_>, (path, kind, content)| {
        router.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], content)))
    };
    ASSETS.into_iter().fold(pages, with_asset).route("/actions/{name}", post(act))
}

fn site(guard: &Guard, parts: &Parts) -> Site {
    let mut site =
        Site::new(parts.uri.path_and_query().map_or("/", |address| address.as_str()), now());
    (site.host, site.needs_token) =
        (guard::host(&parts.headers, &parts.uri).to_owned(), guard.has_token());
    site.is_secure = guard.is_secure;
    site.viewer = guard.viewer(&parts.headers).map(Key::viewer);
    site
}

fn failure(site: &Site, refusal: &Refusal) -> Response {
    (refusal.kind.status(), Html(driftgate_dashboards::error_page(site, &refusal.message)))
        .into_response()
}

/// The HTML 404 page, if the request is a browser's.
pub(crate) fn not_found(request: &Request) -> Option<Response> {
    let accepted = request.headers().get(header::ACCEPT)?.to_str().ok()?;
    let refusal = Kind::NotFound.because("there is no page at this address");
    accepted.starts_with("text/html").then(|| failure(&Site::new("/", now()), &refusal))
}

async fn show(page: Page, daemon: Arc<Daemon>, site: Site) -> Response {
    if site.needs_token && site.viewer.is_none() {
        return (Kind::Unauthenticated.status(), Html(driftgate_dashboards::login_page(&site)))
            .into_response();
    }
    let own = site.clone();
    let drawn =
        daemon.queries.run(Caller::default(), move |api: &mut dyn Api| Ok(page(api, &own)?)).await;
    drawn.map_or_else(|refusal| failure(&site, &refusal), |page| Html(page).into_response())
}

async fn act(
    State(daemon): State<Arc<Daemon>>,
    Extension(guard): Extension<Arc<Guard>>,
    Path(name): Path<String>,
    request: Request,
) -> Response {
    let (parts, body) = request.into_parts();
    let done = async {
        let form = body::read(body, MAX_FORM_BYTES, &mut daemon.gate_budget.claim()).await?;
        // The guard has already refused foreign origins. A browser always sends `Origin` with a form, so it is
        // required.
        if !parts.headers.contains_key(header::ORIGIN) {
            return Err(
                Kind::Forbidden.because("an action must come from the dashboard's own page")
            );
        }
        let form: HashMap<String, String> = form_urlencoded::parse(&form).into_owned().collect();
        let token = form.get("token").map_or("", String::as_str);
        let key = match name.as_str() {
            "logout" => None,
            "login" => guard.require(token, Scope::Read)?,
            _ => guard.require(token, Scope::Admin)?,
        };
        let is_page = |back: &&String| {
            PAGES.iter().any(|(path, _)| back.split('?').next() == Some(path))
                && HeaderValue::from_str(back).is_ok()
        };
        let back = Redirect::to(form.get("back").filter(is_page).map_or("/", String::as_str));
        if !["login", "logout"].contains(&name.as_str()) {
            let work = move |api: &mut dyn Api| perform(api, &name, &form);
            daemon.queries.run(Caller::default(), work).await?;
        }
        // Submitting a form with a token also signs the browser in with it, so that pages show the scope in use.
        Ok((AppendHeaders(guard.cookies(key, &parts.headers)), back).into_response())
    };
    let done: Result<Response, Refusal> = done.await;
    done.unwrap_or_else(|refusal| failure(&site(&guard, &parts), &refusal))
}

fn perform(api: &mut dyn Api, name: &str, form: &HashMap<String, String>) -> Result<(), Refusal> {
    let field = |name: &str, request: &str| {
        let value = form.get(name).filter(|value| !value.trim().is_empty());
        value.cloned().ok_or_else(|| Kind::Malformed.because(request))
    };
    let id = field("id", "the form does not say what it is about; load the page again")?;
    let agent = form.get("agent").cloned();
    match name {
        "halt" => drop(api.halt(id, agent, None)?),
        "resume" => drop(api.resume(id, agent)?),
        "accept" => {
            let reason = field("reason", "give the reason for accepting the new level")?;
            api.accept(Some(id), Filter::default(), Some(reason), Vec::new())?;
        }
        "rule" => {
            let by = field("by", "enter your name")?;
            let because = field("because", "give the reason for your ruling")?;
            let ruling = field("ruling", "choose a ruling")?;
            let fixed = ruling.ends_with("-fixed");
            let ruling = ruling.trim_end_matches("-fixed").parse();
            let says =
                Says::Ruling(ruling.map_err(|_| Kind::Malformed.because("choose a ruling"))?);
            api.remark(id, Remark { says, by, because, time: now(), fixed }, Vec::new())
                .map_err(in_the_forms_words)?;
        }
        _ => return Err(Kind::NotFound.because("there is no such action")),
    }
    Ok(())
}

/// Rewords an API error for the form, replacing the JSON field names `because` and `by` with plain words.
fn in_the_forms_words(error: Error) -> Refusal {
    let Refusal { kind, message } = error.into();
    kind.because(message.replace("`because`", "your reason").replace("`by`", "your name"))
}
