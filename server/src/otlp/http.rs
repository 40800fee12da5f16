//! OTLP over HTTP, as protobuf or JSON, plain or compressed.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use driftgate_engine::otlp::{Encoding, Receipt};
use driftgate_model::batch::Signal;
use prost::Message;
use serde_json::json;

use super::{Export, Reply};
use crate::body;
use crate::body::Compression;
use crate::daemon::Daemon;
use crate::refusal::{Kind, Protocol, Refusal};

pub(crate) fn routes() -> Router<Arc<Daemon>> {
    Signal::ALL.into_iter().fold(Router::new(), |router, signal| {
        router.route(
            &format!("/v1/{signal}"),
            post(move |State(daemon), request| export(daemon, signal, request)),
        )
    })
}

async fn export(daemon: Arc<Daemon>, signal: Signal, request: Request) -> Response {
    let protocol = Protocol::of(request.headers())
        .filter(|protocol| *protocol == Protocol::Protobuf)
        .unwrap_or(Protocol::Json);
    let outcome = receive(daemon.clone(), signal, request).await;
    super::account(&daemon, signal, outcome.as_ref());
    match (outcome.map(Reply::from), protocol) {
        (Err(refusal), _) => refusal.reply(protocol),
        (Ok(reply), Protocol::Protobuf) => {
            ([(header::CONTENT_TYPE, "application/x-protobuf")], reply.encode_to_vec())
                .into_response()
        }
        (Ok(Reply { partial_success: None }), _) => Json(json!({})).into_response(),
        (Ok(Reply { partial_success: Some(partial) }), _) => {
            let field = match signal {
                Signal::Traces => "rejectedSpans",
                Signal::Logs => "rejectedLogRecords",
                Signal::Metrics => "rejectedDataPoints",
            };
            Json(json!({"partialSuccess": {field: partial.rejected.to_string(), "errorMessage": partial.error_message}})).into_response()
        }
    }
}

async fn receive(
    daemon: Arc<Daemon>,
    signal: Signal,
    request: Request,
) -> Result<Receipt, Refusal> {
    let (head, body) = request.into_parts();
    let (encoding, compression) = match form(&head.headers) {
        Ok(form) => form,
        Err(refusal) => {
            body::discard(body);
            return Err(refusal);
        }
    };
    let mut claim = daemon.budget.claim();
    let body = body::read(body, body::MAX_BYTES, &mut claim).await?.into();
    super::receive(daemon, Export { signal, encoding, compression, body, claim }).await
}

fn form(headers: &HeaderMap) -> Result<(Encoding, Option<Compression>), Refusal> {
    let encoding = match Protocol::of(headers) {
        Some(Protocol::Protobuf) => Encoding::Protobuf,
        Some(Protocol::Json) => Encoding::Json,
        _ => {
            return Err(Kind::Unsupported
                .because("the Content-Type must be application/x-protobuf or application/json"));
        }
    };
    Ok((encoding, Compression::named_by(headers, "Content-Encoding")?))
}
