//! The gate API, and the thread that answers it. It has a connection of its own, so that no query holds it up.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, Request, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use driftgate_engine::Engine;
use driftgate_engine::gate::Settings;
use driftgate_model::gate::Reply;
use jiff::Timestamp;
use serde::Deserialize;
use tokio::sync::oneshot;

use crate::refusal::{Kind, Protocol, Refusal};
use crate::{Daemon, body, now};

const MOST_WAITING: usize = 256;

type Job = Box<dyn FnOnce(&mut Engine) + Send>;

pub(crate) struct Gatekeeper {
    jobs: SyncSender<Job>,
    settings: Settings,
}

impl Gatekeeper {
    pub fn start(mut engine: Engine) -> io::Result<Self> {
        let (sender, jobs) = mpsc::sync_channel::<Job>(MOST_WAITING);
        let settings = engine.config().gate;
        crate::spawn("gate", move || {
            jobs.iter().for_each(|job| drop(catch_unwind(AssertUnwindSafe(|| job(&mut engine)))));
        })?;
        Ok(Self { jobs: sender, settings })
    }
}

/// Anything but a bad request is answered with a decision, which `gate.fail` gives if nothing else can.
async fn ask(
    daemon: &Daemon,
    question: impl FnOnce(&mut Engine) -> Result<Reply, Refusal> + Send + 'static,
) -> Result<Json<Reply>, Refusal> {
    let Gatekeeper { jobs, settings } = &daemon.gatekeeper;
    let (reply, answer) = oneshot::channel();
    let job = move |engine: &mut Engine| {
        if !reply.is_closed() {
            let _ = reply.send(question(engine));
        }
    };
    let cause = match jobs.try_send(Box::new(job)) {
        Err(_) => "too many calls are waiting".to_owned(),
        Ok(()) => match tokio::time::timeout(settings.timeout(), answer).await {
            Ok(Ok(Ok(reply))) => {
                *daemon.health.counters().decisions.entry(reply.decision).or_default() += 1;
                return Ok(Json(reply));
            }
            Ok(Ok(Err(refusal))) if refusal.kind == Kind::Malformed => return Err(refusal),
            Ok(Ok(Err(refusal))) => refusal.message,
            Ok(Err(_)) => "the daemon's log says why".to_owned(),
            Err(_) => "it took longer than gate.timeout_ms".to_owned(),
        },
    };
    let reply = settings.undecided(&cause);
    let mut counters = daemon.health.counters();
    counters.gate_failures += 1;
    counters.warn_sparingly(|| reply.message());
    Ok(Json(reply))
}

pub(crate) fn routes() -> Router<Arc<Daemon>> {
    Router::new()
        .route("/api/v1/gate", post(tell))
        .route("/api/v1/gate/{session_id}", get(standing))
}

async fn tell(State(daemon): State<Arc<Daemon>>, request: Request) -> Result<Json<Reply>, Refusal> {
    if Protocol::of(request.headers()) != Some(Protocol::Json) {
        body::discard(request.into_body());
        return Err(Kind::Unsupported.because("send it as application/json"));
    }
    // A backlog of OTLP must not keep an agent from its answer, so these bodies have a budget of their own.
    let mut claim = daemon.gate_budget.claim();
    let body = body::read(request.into_body(), body::MAX_BYTES, &mut claim).await?;
    let tags = daemon.tags.clone();
    let reply = ask(&daemon, move |engine| {
        let mut message = engine
            .read_gate_request(&body, Timestamp::now())
            .map_err(|cause| Kind::Malformed.because(format!("bad gate request: {cause}")))?;
        drop((body, claim));
        message.tags = tags;
        Ok(engine.ask_gate(&message, now())?)
    })
    .await;
    daemon.analyst.data_changed();
    reply
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Whose {
    agent: Option<String>,
}

async fn standing(
    State(daemon): State<Arc<Daemon>>,
    id: Result<Path<String>, PathRejection>,
    whose: Result<Query<Whose>, QueryRejection>,
) -> Result<Json<Reply>, Refusal> {
    let (Path(id), Query(Whose { agent })) =
        (id?, whose.map_err(|_| Kind::Malformed.because("this route takes only `agent`"))?);
    ask(&daemon, move |engine| Ok(engine.gate_standing(&id, agent.as_deref(), now())?)).await
}
