//! The JSON API. Each route returns what its command prints with `--format json`.

mod records;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Query, Request, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use driftgate_analysis::metrics::{self, Metric};
use driftgate_engine::check::{self, Scope};
use driftgate_engine::rollup::By;
use driftgate_engine::view::{self, SessionDetail, SessionView};
use driftgate_engine::{Filter, explain, filter};
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::refusal::{Kind, Protocol, Refusal};
use crate::{Daemon, body, now, pages};

const OPENAPI: &str = include_str!("../openapi.json");
const FILTERS: [&str; 6] = ["agent", "project", "model", "label", "since", "until"];

type Answer = Result<Response, Refusal>;
type Segment = Result<Path<String>, PathRejection>;
type Pairs = Query<Vec<(String, String)>>;

pub(crate) fn routes() -> Router<Arc<Daemon>> {
    Router::new()
        .route("/api/v1/sessions", get(sessions))
        .route("/api/v1/sessions/{id}", get(session))
        .route("/api/v1/metrics", get(metrics))
        .route("/api/v1/findings", get(findings).post(records::findings))
        .route("/api/v1/findings/{id}", get(finding))
        .route("/api/v1/findings/{id}/ruling", post(records::ruling))
        .route("/api/v1/findings/{id}/account", post(records::account))
        .route("/api/v1/calibration", get(calibration))
        .route("/api/v1/hygiene", get(hygiene))
        .route("/api/v1/route", get(records::routes).post(records::route))
        .route("/api/v1/changes", get(changes))
        .route("/api/v1/outcomes", get(outcomes).post(records::outcomes))
        .route("/api/v1/decisions", get(decisions))
        .route("/api/v1/check", get(check))
        .route("/api/v1/explain", get(explain_all))
        .route("/api/v1/explain/{name}", get(explain_one))
        .route("/api/v1/doctor", get(doctor))
        .route(
            "/api/v1/openapi.json",
            get(async || ([(header::CONTENT_TYPE, "application/json")], OPENAPI)),
        )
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

impl From<PathRejection> for Refusal {
    fn from(rejection: PathRejection) -> Self {
        Kind::Malformed.because(rejection.body_text())
    }
}

#[derive(Default)]
struct Parameters {
    filter: Filter,
    limit: Option<usize>,
    names: Vec<&'static Metric>,
    by: Option<By>,
    active: bool,
    open: bool,
    task: Option<String>,
    max_age: Option<Duration>,
    given: driftgate_engine::outcomes::Given,
}

impl Parameters {
    /// A parameter that the route does not take is an error, since a misspelt filter would pass for none.
    fn parse(Query(pairs): Pairs, allowed: &[&[&str]]) -> Result<Self, Refusal> {
        let (allowed, mut parameters) = (allowed.concat(), Self::default());
        for (key, value) in pairs {
            let outcome = if allowed.contains(&key.as_str()) {
                parameters.set(&key, value)
            } else {
                Err(match allowed.as_slice() {
                    [] => "this route takes none".to_owned(),
                    _ => format!("this route takes only {}", allowed.join(", ")),
                })
            };
            outcome.map_err(|cause| {
                Kind::Malformed.because(format!("bad parameter `{key}`: {cause}"))
            })?;
        }
        Ok(parameters)
    }

    fn set(&mut self, key: &str, value: String) -> Result<(), String> {
        match key {
            "agent" => self.filter.agent = Some(value),
            "project" => self.filter.project = Some(value),
            "model" => self.filter.model = Some(value),
            "label" => self.filter.labels.extend([filter::label(&value)?]),
            "since" => self.filter.since = Some(filter::since(&value)?),
            "until" => self.filter.until = Some(filter::until(&value)?),
            "limit" => self.limit = Some(value.parse().map_err(|_| "write it as a whole number")?),
            "name" => self.names.push(metrics::named(&value)?),
            "by" => self.by = Some(value.parse()?),
            "active" => self.active = value.parse().map_err(|_| "write it as true or false")?,
            "open" => self.open = value.parse().map_err(|_| "write it as true or false")?,
            "task" => self.task = Some(value),
            "arm" => self.given.arm = Some(value),
            "repeat" => self.given.repeat = Some(value),
            "commit" => self.given.commit = Some(value),
            "replace" => {
                self.given.replaces = value.parse().map_err(|_| "write it as true or false")?
            }
            "max_age" => self.max_age = Some(filter::duration(&value)?),
            _ => return Err("no route takes it".to_owned()),
        }
        Ok(())
    }
}

/// Called on the analyst's thread, where the data that the views borrow lives.
fn json(value: impl Serialize) -> Answer {
    Ok(([(header::CACHE_CONTROL, "no-store")], axum::Json(value)).into_response())
}

async fn sessions(State(daemon): State<Arc<Daemon>>, pairs: Pairs) -> Answer {
    let Parameters { filter, limit, .. } = Parameters::parse(pairs, &[&FILTERS, &["limit"]])?;
    daemon
        .analyst
        .ask(move |engine| {
            json(
                filter::newest(&engine.sessions(&filter)?, limit)
                    .iter()
                    .map(SessionView::from)
                    .collect::<Vec<_>>(),
            )
        })
        .await
}

async fn session(State(daemon): State<Arc<Daemon>>, id: Segment, pairs: Pairs) -> Answer {
    let Path(id) = id?;
    let Parameters { filter, .. } = Parameters::parse(pairs, &[&["agent"]])?;
    daemon
        .analyst
        .ask(move |engine| {
            let (session, trajectory) = engine.session(&id, filter.agent.as_deref())?;
            json(SessionDetail {
                session: (&session).into(),
                timeline: &view::timeline(&trajectory),
                decisions: view::decisions(&engine.decisions_on(&session.key)?),
            })
        })
        .await
}

async fn metrics(State(daemon): State<Arc<Daemon>>, pairs: Pairs) -> Answer {
    let Parameters { filter, limit, names, by, .. } =
        Parameters::parse(pairs, &[&FILTERS, &["limit", "name", "by"]])?;
    daemon
        .analyst
        .ask(move |engine| {
            let (names, groups) =
                engine.roll_up(&filter, &by.unwrap_or(By::Day), names, &TimeZone::system())?;
            json(view::groups(filter::newest(&groups, limit), &names))
        })
        .await
}

async fn findings(State(daemon): State<Arc<Daemon>>, pairs: Pairs) -> Answer {
    let Parameters { filter, active, open, .. } =
        Parameters::parse(pairs, &[&FILTERS, &["active", "open"]])?;
    daemon
        .analyst
        .ask(move |engine| {
            let mut items = engine.ledger(&filter, now())?;
            items.retain(|item| item.fits(active, open));
            json(items)
        })
        .await
}

async fn finding(State(daemon): State<Arc<Daemon>>, id: Segment, pairs: Pairs) -> Answer {
    let (Path(id), _) = (id?, Parameters::parse(pairs, &[])?);
    daemon.analyst.ask(move |engine| json(engine.finding(&id, now())?)).await
}

async fn calibration(State(daemon): State<Arc<Daemon>>, pairs: Pairs) -> Answer {
    let Parameters { filter, .. } = Parameters::parse(pairs, &[&FILTERS])?;
    daemon
        .analyst
        .ask(move |engine| {
            json(driftgate_engine::ledger::calibrate(&engine.ledger(&filter, now())?))
        })
        .await
}

async fn hygiene(State(daemon): State<Arc<Daemon>>, pairs: Pairs) -> Answer {
    let Parameters { task, .. } = Parameters::parse(pairs, &[&["task"]])?;
    daemon.analyst.ask(move |engine| json(engine.hygiene(task.as_deref())?)).await
}

async fn changes(State(daemon): State<Arc<Daemon>>, pairs: Pairs) -> Answer {
    let Parameters { filter, .. } = Parameters::parse(pairs, &[&FILTERS])?;
    daemon.analyst.ask(move |engine| json(engine.changes(&filter, now())?)).await
}

async fn outcomes(State(daemon): State<Arc<Daemon>>, pairs: Pairs) -> Answer {
    let Parameters { given, limit, .. } = Parameters::parse(pairs, &[&["arm", "limit"]])?;
    daemon
        .analyst
        .ask(move |engine| json(filter::newest(&engine.outcomes(given.arm.as_deref())?, limit)))
        .await
}

async fn decisions(State(daemon): State<Arc<Daemon>>, pairs: Pairs) -> Answer {
    let Parameters { filter, limit, .. } = Parameters::parse(pairs, &[&FILTERS, &["limit"]])?;
    daemon
        .analyst
        .ask(move |engine| {
            json(view::decisions(filter::newest(&engine.decisions(&filter)?, limit)))
        })
        .await
}

async fn check(State(daemon): State<Arc<Daemon>>, pairs: Pairs) -> Answer {
    let Parameters { filter, max_age, .. } = Parameters::parse(pairs, &[&FILTERS, &["max_age"]])?;
    daemon
        .analyst
        .ask(move |engine| {
            json(engine.check(&check::Request {
                filter,
                max_age,
                ..check::Request::new(Scope::All, now())
            })?)
        })
        .await
}

async fn explain_all(State(daemon): State<Arc<Daemon>>, pairs: Pairs) -> Answer {
    Parameters::parse(pairs, &[])?;
    daemon.analyst.ask(|engine| json(explain::all(&engine.config().detection))).await
}

async fn explain_one(State(daemon): State<Arc<Daemon>>, name: Segment, pairs: Pairs) -> Answer {
    let Path(name) = name?;
    Parameters::parse(pairs, &[])?;
    daemon
        .analyst
        .ask(move |engine| {
            json(
                explain::one(&name, &engine.config().detection)
                    .map_err(|cause| Kind::NotFound.because(cause))?,
            )
        })
        .await
}

async fn doctor(State(daemon): State<Arc<Daemon>>, pairs: Pairs) -> Answer {
    Parameters::parse(pairs, &[])?;
    daemon.analyst.ask(|engine| json(engine.doctor()?)).await
}
