//! Serves the dashboard, and takes its forms.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Extension, Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use driftgate_api::{Api, Caller, Filter};
use driftgate_config::Scope;
use driftgate_dashboards::{ASSETS, PAGES, Page, Site};
use driftgate_model::ledger::{Remark, Says};

use crate::body;
use crate::daemon::Daemon;
use crate::guard::{self, Guard};
use crate::process::now;
use crate::refusal::{Kind, Refusal};

const MAX_FORM_BYTES: usize = 64 << 10;

pub(crate) fn routes() -> Router<Arc<Daemon>> {
    let pages = PAGES.into_iter().fold(Router::new(), |router, (path, page)| {
        router.route(
            path,
            get(move |State(daemon), Extension(guard), parts| show(page, daemon, guard, parts)),
        )
    });
    let with_asset = |router: Router<_>, (path, kind, content)| {
        router.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], content)))
    };
    ASSETS.into_iter().fold(pages, with_asset).route("/actions/{name}", post(act))
}

/// Whether a path is one of the dashboard's, which ask for the token with a page of their own.
pub(crate) fn is_own(path: &str) -> bool {
    PAGES.iter().any(|(own, _)| *own == path)
        || path.starts_with("/assets/")
        || path.starts_with("/actions/")
}

fn site(guard: &Guard, parts: &Parts) -> Site {
    let mut site =
        Site::new(parts.uri.path_and_query().map_or("/", |address| address.as_str()), now());
    (site.host, site.needs_token) =
        (guard::host(&parts.headers, &parts.uri).to_owned(), guard.has_token());
    site.is_secure = guard.is_secure;
    site
}

fn failure(site: &Site, refusal: &Refusal) -> Response {
    (refusal.kind.status(), Html(driftgate_dashboards::error_page(site, &refusal.message)))
        .into_response()
}

/// For a browser that asks for an address which nothing has.
pub(crate) fn not_found(request: &Request) -> Option<Response> {
    let accepted = request.headers().get(header::ACCEPT)?.to_str().ok()?;
    let refusal = Kind::NotFound.because("there is no page at this address");
    accepted.starts_with("text/html").then(|| failure(&Site::new("/", now()), &refusal))
}

async fn show(page: Page, daemon: Arc<Daemon>, guard: Arc<Guard>, parts: Parts) -> Response {
    let site = site(&guard, &parts);
    if !guard.may_look(&parts.headers) {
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
        // The guard has refused any other origin. A browser always names one here.
        if !parts.headers.contains_key(header::ORIGIN) {
            return Err(
                Kind::Forbidden.because("an action must come from the dashboard's own page")
            );
        }
        let form: HashMap<String, String> = form_urlencoded::parse(&form).into_owned().collect();
        let scope = if name == "login" { Scope::Read } else { Scope::Admin };
        let key = guard.require(form.get("token").map_or("", String::as_str), scope)?;
        let is_page = |back: &&String| {
            PAGES.iter().any(|(path, _)| back.split('?').next() == Some(path))
                && HeaderValue::from_str(back).is_ok()
        };
        let back = Redirect::to(form.get("back").filter(is_page).map_or("/", String::as_str));
        if name == "login" {
            let cookie = key.map(|key| [(header::SET_COOKIE, guard::cookie(key, &parts.headers))]);
            return Ok((cookie, back).into_response());
        }
        daemon
            .queries
            .run(Caller::default(), move |api: &mut dyn Api| perform(api, &name, &form))
            .await?;
        Ok(back.into_response())
    };
    let done: Result<Response, Refusal> = done.await;
    done.unwrap_or_else(|refusal| failure(&site(&guard, &parts), &refusal))
}

fn perform(api: &mut dyn Api, name: &str, form: &HashMap<String, String>) -> Result<(), Refusal> {
    let field = |name: &str| {
        form.get(name)
            .filter(|value| !value.trim().is_empty())
            .cloned()
            .ok_or_else(|| Kind::Malformed.because(format!("the form has no `{name}`")))
    };
    let (id, agent) = (field("id")?, form.get("agent").cloned());
    match name {
        "halt" => drop(api.halt(id, agent, None)?),
        "resume" => drop(api.resume(id, agent)?),
        "accept" => {
            drop(api.accept(Some(id), Filter::default(), Some(field("reason")?), Vec::new())?)
        }
        "rule" => {
            let (ruling, fixed) =
                field("ruling").map(|it| (it.replace("-fixed", ""), it.ends_with("-fixed")))?;
            let ruling = ruling.parse().map_err(|cause| Kind::Malformed.because(cause))?;
            api.remark(
                id,
                Remark {
                    says: Says::Ruling(ruling),
                    by: field("by")?,
                    because: field("because")?,
                    time: now(),
                    fixed,
                },
                Vec::new(),
            )?;
        }
        _ => return Err(Kind::NotFound.because("there is no such action")),
    }
    Ok(())
}
