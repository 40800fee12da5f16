//! The JSON API: the routes for programs, the operations for driftgate's own commands, and their OpenAPI document.

mod lists;
mod openapi;
mod operations;
mod parameters;
mod routes;

use std::sync::Arc;

use axum::extract::{Query, RawPathParams, Request, State};
use axum::http::{Method, header};
use axum::response::Response;
use axum::routing::{MethodFilter, get, on, post};
use axum::{Json, RequestExt, Router};
use driftgate_api::{Api, Caller};

use self::routes::{Answer, Route};
use crate::daemon::Daemon;
use crate::refusal::{Kind, Protocol, Refusal};
use crate::{body, pages};

pub(crate) fn routes() -> Router<Arc<Daemon>> {
    let mut router = Router::new()
        .route("/api/v1/call/{name}", post(operations::serve))
        .route("/api/v1/openapi.json", get(async || Json(openapi::document())));
    for route in routes::all().into_iter().map(Arc::new) {
        let method =
            if route.method == Method::GET { MethodFilter::GET } else { MethodFilter::POST };
        let path = format!("/api/v1{}", route.path);
        let handler = move |State(daemon), request| serve(route, daemon, request);
        router = router.route(&path, on(method, handler));
    }
    router
}

async fn serve(route: Arc<Route>, daemon: Arc<Daemon>, mut request: Request) -> Answer {
    let path = request.extract_parts::<RawPathParams>().await;
    let pairs = Query::try_from_uri(request.uri());
    let body = if route.body.is_some() { text(&daemon, request).await? } else { String::new() };
    let path = path.map_err(|rejection| Kind::Malformed.because(rejection.body_text()))?;
    let Query(pairs) = pairs.map_err(|rejection| Kind::Malformed.because(rejection.body_text()))?;
    let mut arguments = parameters::read(pairs, &route.parameters)?;
    arguments.id = path.iter().map(|(_, value)| value).collect();
    arguments.body = body;
    let answer = move |api: &mut dyn Api| (route.handler)(api, arguments);
    let response = daemon.queries.run(Caller::default(), answer).await?;
    Ok(lists::with_rest(response, daemon.queries.clone()))
}

/// Reads a body of JSON, JSON lines or CSV. A browser sends none of these types to another site without a
/// CORS preflight, which protects against forged requests.
async fn text(daemon: &Daemon, request: Request) -> Result<String, Refusal> {
    let kind = request.headers().get(header::CONTENT_TYPE);
    let is_lines = kind.is_some_and(|kind| kind == "application/x-ndjson" || kind == "text/csv");
    if !is_lines && Protocol::of(request.headers()) != Some(Protocol::Json) {
        body::discard(request.into_body());
        return Err(Kind::Unsupported.because("send it as application/json"));
    }
    let body =
        body::read(request.into_body(), body::MAX_BYTES, &mut daemon.gate_budget.claim()).await?;
    let text =
        std::str::from_utf8(&body).map_err(|_| Kind::Malformed.because("the body is not UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub(crate) async fn no_route(request: Request) -> Response {
    if let Some(page) = pages::not_found(&request) {
        return page;
    }
    let protocol = Protocol::of(request.headers()).unwrap_or(Protocol::Json);
    body::discard(request.into_body());
    let message = match protocol {
        Protocol::Grpc => {
            "this port takes OTLP over HTTP; gRPC goes to the other one, 4317 by default"
        }
        _ => {
            "no such route; OTLP goes to /v1/traces, /v1/logs and /v1/metrics, and /api/v1/openapi.json lists the API"
        }
    };
    Kind::NotFound.because(message).reply(protocol)
}

pub(crate) async fn wrong_method() -> Refusal {
    Kind::WrongMethod
        .because("OTLP takes POST, and /api/v1/openapi.json gives the methods of the other routes")
}
