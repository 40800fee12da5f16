//! Serves the API's operations, which `driftgate --server` and the hooks call.

use std::sync::Arc;

use axum::extract::{Extension, Path, Request, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use driftgate_api::operations::{self, AskGate, Write};
use driftgate_api::{Api, Caller, Client, Sender};
use driftgate_config::Scope;

use crate::access::Access;
use crate::daemon::Daemon;
use crate::refusal::{Kind, Protocol, Refusal};
use crate::{body, gate};

/// A `file_offsets` request up to this size goes to the gate's pool. A hook asks for the offsets of a few files, and an
/// ingest for thousands.
const MAX_HOOK_BYTES: usize = 64 << 10;
/// The largest write from a hook that goes to the gate's pool. A hook with more to send is catching up, and waits for
/// the store's writer.
const MAX_TRANSCRIPT_BYTES: usize = 1 << 20;

pub(super) async fn serve(
    State(daemon): State<Arc<Daemon>>,
    Extension(access): Extension<Access>,
    Path(name): Path<String>,
    request: Request,
) -> Response {
    let Some(operation) = operations::all().find(|operation| operation.name == name) else {
        body::discard(request.into_body());
        return Kind::NotFound.because("there is no such operation").into_response();
    };
    let reply = answer(&daemon, access, operation, request).await;
    let reply = reply.map(|json| ([(header::CONTENT_TYPE, "application/json")], json));
    ([(Client::VERSION_HEADER, env!("CARGO_PKG_VERSION"))], reply).into_response()
}

async fn answer(
    daemon: &Daemon,
    access: Access,
    operation: &'static operations::Operation,
    request: Request,
) -> Result<Vec<u8>, Refusal> {
    if Protocol::of(request.headers()) != Some(Protocol::Json) {
        body::discard(request.into_body());
        return Err(Kind::Unsupported.because("send it as application/json"));
    }
    let run = request.headers().get(Client::SESSION_HEADER).and_then(|it| it.to_str().ok());
    let run = run.map(str::to_owned);
    let mut claim = daemon.gate_budget.claim();
    let body = body::read(request.into_body(), body::MAX_BYTES, &mut claim).await?;
    let size = body.len();
    let (pool, sender) = match operation.name {
        // A hook sends what is new in its transcript before it asks the gate.
        "write" if run.is_some() && daemon.is_gate_buffered && size <= MAX_TRANSCRIPT_BYTES => {
            (&daemon.gate, access.sender())
        }
        "write" => {
            // A write waits among OTLP's batches, so it uses their memory budget and leaves the gate's free.
            claim = daemon.budget.claim();
            claim.grow(size)?;
            let decode = move || operations::decode::<Write>(access.sender().into(), &body);
            let decoded = tokio::task::spawn_blocking(decode).await;
            let (write, caller) = decoded.map_err(|_| {
                Kind::Malformed.because("decoding failed; the daemon's log says why")
            })??;
            daemon.writer.store(write.batches.0, caller.sender, claim).await?;
            return Ok(b"null".to_vec());
        }
        "ask_gate" => return ask_gate(daemon, access, run, body).await,
        "stored_halt" => (&daemon.halts, Sender::Agent),
        "review_run" | "ask_to_stop" | "gate_standing" => (&daemon.gate, access.sender()),
        "file_offsets" if size <= MAX_HOOK_BYTES => (&daemon.gate, Sender::Agent),
        _ => (&daemon.queries, access.sender()),
    };
    let is_read_only = access.require(&[Scope::Ingest]).is_err();
    let caller = Caller { sender, is_read_only, run, settings: None };
    pool.run(caller.clone(), move |api: &mut dyn Api| Ok((operation.perform)(api, caller, &body)?))
        .await
}

async fn ask_gate(
    daemon: &Daemon,
    access: Access,
    run: Option<String>,
    body: Vec<u8>,
) -> Result<Vec<u8>, Refusal> {
    // A run's private daemon has exited by the time anyone resumes the run, so the resume command names the store or
    // daemon behind it.
    let own_server = daemon.run_tags.as_ref().map(|_| daemon.reader.server_url());
    let question = move |api: &mut dyn Api| {
        let (AskGate { mut request }, caller) = operations::decode(Caller::default(), &body)?;
        request.server = own_server.unwrap_or(request.server);
        let sender = match caller.sender {
            Sender::Owner => access.sender_if(request.has_prompt()),
            Sender::Agent => Sender::Agent,
        };
        api.act_for(Caller { sender, run, ..Caller::default() });
        Ok(api.ask_gate(request)?)
    };
    let reply = gate::decide(daemon, question).await;
    daemon.summarizer.data_changed();
    serde_json::to_vec(&reply?).map_err(|error| Kind::Unavailable.because(error))
}
