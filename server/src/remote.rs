//! The route by which `driftgate --server` uses this daemon's store.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Extension, Request, State};
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::post;
use driftgate_engine::remote::{CONTENT_TYPE, Call, ROUTE, encode};
use driftgate_engine::{Engine, Sender};

use crate::access::Access;
use crate::refusal::{Kind, Refusal};
use crate::{Daemon, body, gate, now};

pub(crate) fn routes() -> Router<Arc<Daemon>> {
    Router::new().route(ROUTE, post(answer))
}

async fn answer(
    State(daemon): State<Arc<Daemon>>,
    Extension(access): Extension<Access>,
    request: Request,
) -> Result<impl IntoResponse, Refusal> {
    if request.headers().get(header::CONTENT_TYPE).is_none_or(|kind| kind != CONTENT_TYPE) {
        body::discard(request.into_body());
        return Err(Kind::Unsupported.because("this route is for `driftgate --server`"));
    }
    let mut claim = daemon.gate_budget.claim();
    let bytes = body::read(request.into_body(), body::MAX_BYTES, &mut claim).await?;
    let size = bytes.len();
    let call = tokio::task::spawn_blocking(move || Call::decode(&bytes)).await;
    let call =
        call.map_err(|_| Kind::Malformed.because("decoding failed; the daemon's log says why"))??;
    access.require(call.scopes())?;
    let reply = match call {
        Call::Write(batches) => {
            // It waits among the other batches, and must not keep an agent from its answer meanwhile.
            claim = daemon.budget.claim();
            claim.grow(size)?;
            encode(&daemon.writer.store(batches, access.sender(), claim).await?)
        }
        Call::Ask(mut asking) => {
            // A collector is gone by the time that anyone resumes its run.
            asking.server.take_if(|_| daemon.run_tags.is_some());
            let sender = access.sender_if(asking.has_prompt());
            let answer = move |engine: &mut Engine| Ok(engine.answer(asking, sender, now())?);
            let reply = gate::decide(&daemon, answer).await;
            daemon.analyst.data_changed();
            encode(&reply?)
        }
        // A hook waits for these too.
        Call::Bookmarks(ref paths) if paths.len() <= 1000 => {
            daemon.gatekeeper.ask(perform(call, Sender::Agent)).await?
        }
        Call::StoredHalt(_) => daemon.halts.ask(perform(call, Sender::Agent)).await?,
        Call::Review(..) => daemon.gatekeeper.ask(perform(call, access.sender())).await?,
        call => daemon.analyst.ask(perform(call, access.sender())).await?,
    };
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], reply))
}

fn perform(call: Call, sender: Sender) -> impl FnOnce(&mut Engine) -> Result<Vec<u8>, Refusal> {
    move |engine| Ok(engine.perform(call, sender, now())?)
}
