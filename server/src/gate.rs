//! The gate API, and the threads that answer it. They have connections of their own, so that no query holds them up.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Extension, Path, Query, Request, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use driftgate_engine::config::Config;
use driftgate_engine::gate::{Message, RunName, Settings};
use driftgate_engine::{Engine, Location};
use driftgate_model::gate::Reply;
use jiff::Timestamp;
use serde::Deserialize;
use tokio::sync::oneshot;

use crate::access::Access;
use crate::refusal::{Kind, Protocol, Refusal};
use crate::{Daemon, Error, body, now};

const MAX_WAITING: usize = 256;
/// One for each request that the open connections can hold.
const MAX_WAITING_FOR_HALTS: usize = 16_384;
const HALT_TIMEOUT: Duration = Duration::from_secs(5);
/// With ClickHouse a thread mostly waits. A file takes one writer at a time, so it gets one.
const CLICKHOUSE_THREADS: usize = 16;

type Job = Box<dyn FnOnce(&mut Engine) + Send>;

pub(crate) struct Gatekeeper {
    jobs: SyncSender<Job>,
    settings: Settings,
    timeout: Duration,
}

impl Gatekeeper {
    pub fn for_decisions(store: &Location, config: &Config) -> Result<Self, Error> {
        Self::start(store, config, MAX_WAITING, config.gate.timeout())
    }

    pub fn for_halts(store: &Location, config: &Config) -> Result<Self, Error> {
        Self::start(store, config, MAX_WAITING_FOR_HALTS, HALT_TIMEOUT)
    }

    fn start(
        store: &Location,
        config: &Config,
        queue: usize,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let (sender, jobs) = mpsc::sync_channel::<Job>(queue);
        let jobs = Arc::new(Mutex::new(jobs));
        for _ in 0..if matches!(store, Location::ClickHouse(_)) { CLICKHOUSE_THREADS } else { 1 } {
            let (mut engine, jobs) = (Engine::open_for_gate(store, config.clone())?, jobs.clone());
            crate::spawn("gate", move || {
                let next = || jobs.lock().ok()?.recv().ok();
                std::iter::from_fn(next)
                    .for_each(|job| drop(catch_unwind(AssertUnwindSafe(|| job(&mut engine)))));
            })?;
        }
        Ok(Self { jobs: sender, settings: config.gate, timeout })
    }

    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Engine) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (reply, answer) = oneshot::channel();
        let job = move |engine: &mut Engine| {
            if !reply.is_closed() {
                let _ = reply.send(question(engine));
            }
        };
        let failed = |cause: &str| Kind::Unavailable.because(cause);
        self.jobs.try_send(Box::new(job)).map_err(|_| failed("too many calls are waiting"))?;
        let answer = tokio::time::timeout(self.timeout, answer).await;
        answer
            .map_err(|_| failed("it took longer than gate.timeout_ms"))?
            .map_err(|_| failed("the daemon's log says why"))?
    }
}

/// Counts the decision, or the failure to make one.
pub(crate) async fn decide(
    daemon: &Daemon,
    question: impl FnOnce(&mut Engine) -> Result<Reply, Refusal> + Send + 'static,
) -> Result<Reply, Refusal> {
    let health = daemon.health.clone();
    // A call that only waited too long is no fault, or load would take every daemon out of service.
    let watched = move |engine: &mut Engine| {
        let answer = question(engine);
        let has_failed = answer.as_ref().is_err_and(|it| it.kind == Kind::Unavailable);
        health.counters().gate_fault = has_failed.then(Instant::now);
        answer
    };
    let decided = daemon.gatekeeper.ask(watched).await;
    let mut counters = daemon.health.counters();
    match &decided {
        Ok(reply) => *counters.decisions.entry(reply.decision).or_default() += 1,
        Err(refusal) if refusal.kind == Kind::Malformed => {}
        Err(refusal) => {
            counters.gate_failures += 1;
            counters.warn_sparingly(|| {
                daemon.gatekeeper.settings.undecided(&refusal.message).message()
            });
        }
    }
    decided
}

/// Anything but a bad request is answered with a decision. If the gate can make none, that is the halt
/// that is stored for the run, or else what `gate.fail` says.
async fn ask(
    daemon: &Daemon,
    question: impl FnOnce(&mut Engine) -> Result<Reply, Refusal> + Send + 'static,
    name_run: impl FnOnce(&mut Engine) -> Result<RunName, Refusal> + Send + 'static,
) -> Result<Json<Reply>, Refusal> {
    let refusal = match decide(daemon, question).await {
        Err(refusal) if refusal.kind != Kind::Malformed => refusal,
        decided => return decided.map(Json),
    };
    let look_up = move |engine: &mut Engine| {
        let run = name_run(engine)?;
        Ok(engine.stored_halt(&run)?)
    };
    let halt = daemon.halts.ask(look_up).await.ok().flatten();
    Ok(Json(halt.unwrap_or_else(|| daemon.gatekeeper.settings.undecided(&refusal.message))))
}

pub(crate) fn routes() -> Router<Arc<Daemon>> {
    Router::new()
        .route("/api/v1/gate", post(tell))
        .route("/api/v1/gate/{session_id}", get(standing))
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
    // A backlog of OTLP must not keep an agent from its answer, so these bodies have a budget of their own.
    let mut claim = daemon.gate_budget.claim();
    let body = body::read(request.into_body(), body::MAX_BYTES, &mut claim).await?;
    let tags = daemon.run_tags.clone().unwrap_or_default();
    let read = move |engine: &mut Engine| {
        let message = engine
            .read_gate_request(&body, Timestamp::now())
            .map_err(|cause| Kind::Malformed.because(format!("bad gate request: {cause}")))?;
        Ok::<_, Refusal>(Message { tags, ..message })
    };
    let read_again = read.clone();
    let question = move |engine: &mut Engine| {
        let message = read(engine)?;
        Ok(engine.ask_gate(&message, access.sender_if(message.has_prompt()), now())?)
    };
    let reply = ask(&daemon, question, move |engine| Ok(read_again(engine)?.run_name())).await;
    daemon.analyst.data_changed();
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
    let question =
        move |engine: &mut Engine| Ok(engine.gate_standing(&run, access.sender(), now())?);
    ask(&daemon, question, move |_| Ok(name)).await
}
