//! Serves the gate's HTTP API, which tells a running agent whether it may go on.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Extension, Path, Query, Request, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use driftgate_api::gate::RunName;
use driftgate_api::{Api, Caller};
use driftgate_engine::hooks::Message;
use driftgate_model::gate::Reply;
use jiff::Timestamp;
use serde::Deserialize;

use crate::access::Access;
use crate::body;
use crate::daemon::Daemon;
use crate::pool::Work;
use crate::refusal::{Kind, Protocol, Refusal};

pub(crate) fn routes() -> Router<Arc<Daemon>> {
    Router::new()
        .route("/api/v1/gate", post(tell))
        .route("/api/v1/gate/{session_id}", get(standing))
}

/// Asks the gate's workers, and counts the decision or the failure to make one.
pub(crate) async fn decide(daemon: &Daemon, question: impl Work<Reply>) -> Result<Reply, Refusal> {
    let health = daemon.health.clone();
    // Only a failure inside the worker marks the daemon unhealthy. If a timeout did too, heavy load would take every
    // daemon out of service.
    let watched = move |api: &mut dyn Api| {
        let answer = question(api);
        let has_failed = answer.as_ref().is_err_and(|it| it.kind == Kind::Unavailable);
        health.counters().gate_fault = has_failed.then(Instant::now);
        answer
    };
    let decided = daemon.gate.run(Caller::default(), watched).await;
    let mut counters = daemon.health.counters();
    match &decided {
        Ok(reply) => *counters.decisions.entry(reply.decision).or_default() += 1,
        Err(refusal) if refusal.kind == Kind::Malformed => {}
        Err(refusal) => {
            counters.gate_failures += 1;
            counters.warn_sparingly(|| daemon.gate_settings.undecided(&refusal.message).message());
        }
    }
    decided
}

/// Answers anything but a malformed request with a decision. If the gate cannot decide, the answer is the run's stored
/// halt, or else follows `gate.fail`.
async fn ask(
    daemon: &Daemon,
    question: impl Work<Reply>,
    name_run: impl Work<RunName>,
) -> Result<Json<Reply>, Refusal> {
    let refusal = match decide(daemon, question).await {
        Err(refusal) if refusal.kind != Kind::Malformed => refusal,
        decided => return decided.map(Json),
    };
    let look_up = move |api: &mut dyn Api| {
        let run = name_run(api)?;
        Ok(api.stored_halt(run)?)
    };
    let halt = daemon.halts.run(Caller::default(), look_up).await.ok().flatten();
    Ok(Json(halt.unwrap_or_else(|| daemon.gate_settings.undecided(&refusal.message))))
}

async fn tell(
    State(daemon): State<Arc<Daemon>>,
    Extension(access): Extension<Access>,
    request: Request,
) -> Result<Json<Reply>, Refusal> {
    if Protocol::of(request.headers()) != Some(Protocol::Json) {
        body::discard(request.into_body());
        return Err(Kind::Unsupported.because("send it as application/json"));
    }
    let mut claim = daemon.gate_budget.claim();
    let body = body::read(request.into_body(), body::MAX_BYTES, &mut claim).await?;
    let tags = daemon.run_tags.clone().unwrap_or_default();
    let reader = daemon.reader.clone();
    let read = move || {
        let mut message = Message::of_request(&reader, &body, Timestamp::now())
            .map_err(|cause| Kind::Malformed.because(format!("bad gate request: {cause}")))?;
        message.tags = tags;
        Ok::<_, Refusal>(message)
    };
    let read_again = read.clone();
    let reader = daemon.reader.clone();
    let question = move |api: &mut dyn Api| {
        let message = read()?;
        let sender = access.sender_if(message.has_prompt());
        api.act_for(Caller { sender, run: Some(message.run_name().id), ..Caller::default() });
        Ok(message.ask_gate(&reader, api)?)
    };
    let reply = ask(&daemon, question, move |_: &mut dyn Api| Ok(read_again()?.run_name())).await;
    daemon.summarizer.data_changed();
    reply
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Whose {
    agent: Option<String>,
    project: Option<String>,
}

async fn standing(
    State(daemon): State<Arc<Daemon>>,
    Extension(access): Extension<Access>,
    id: Result<Path<String>, PathRejection>,
    whose: Result<Query<Whose>, QueryRejection>,
) -> Result<Json<Reply>, Refusal> {
    let Path(id) = id?;
    let Query(Whose { agent, project }) = whose
        .map_err(|_| Kind::Malformed.because("this route takes only `agent` and `project`"))?;
    let run = RunName { id, agent, project };
    let name = run.clone();
    let question = move |api: &mut dyn Api| {
        api.act_for(Caller { run: Some(run.id.clone()), ..access.sender().into() });
        Ok(api.gate_standing(run)?)
    };
    ask(&daemon, question, move |_: &mut dyn Api| Ok(name)).await
}
