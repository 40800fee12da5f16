//! The routes that give what a command prints with `--format json`, and those that take records in.

use axum::http::{Method, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use driftgate_analysis::diagnosis::Diagnosis;
use driftgate_api::calibration::{Calibration, calibrate};
use driftgate_api::check::{CheckReport, CheckRequest};
use driftgate_api::doctor::DoctorReport;
use driftgate_api::filter::newest;
use driftgate_api::ledger::{self, FindingView, FindingsReceipt, Task};
use driftgate_api::rollup::{By, Zone};
use driftgate_api::view::{self, DecisionView, GroupView, SessionDetail, SessionView};
use driftgate_api::writes::{Input, OutcomesReceipt};
use driftgate_api::{Api, explain};
use driftgate_detectors::changes::Change;
use driftgate_model::ledger::{Account, Remark, Ruling, Says};
use driftgate_model::outcome::Outcome;
use driftgate_review::route::{self, RouteRequest, Routed};
use jiff::tz::TimeZone;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::lists;
use super::parameters::Arguments;
use crate::process::now;
use crate::refusal::{Kind, Refusal};

/// The name of a request's body in error messages.
const BODY: &str = "the body";
const FILTERS: &[&str] = &["agent", "project", "model", "label", "since", "until"];

pub(super) type Answer = Result<Response, Refusal>;
type Describe = fn(&mut SchemaGenerator) -> Schema;
type Handler = fn(&mut dyn Api, Arguments) -> Answer;

/// One route below `/api/v1`, as it is served and documented.
pub(super) struct Route {
    pub method: Method,
    pub path: &'static str,
    pub id: &'static str,
    pub summary: &'static str,
    pub parameters: Vec<&'static str>,
    pub body: Option<Describe>,
    pub reply: Describe,
    pub handler: Handler,
}

/// A `GET` whose reply is a `T`.
fn get<T: JsonSchema>(
    path: &'static str,
    id: &'static str,
    summary: &'static str,
    handler: Handler,
) -> Route {
    let reply = SchemaGenerator::subschema_for::<T>;
    Route {
        method: Method::GET,
        path,
        id,
        summary,
        parameters: Vec::new(),
        body: None,
        reply,
        handler,
    }
}

/// A `POST` whose reply is a `T`.
fn post<T: JsonSchema>(
    path: &'static str,
    id: &'static str,
    summary: &'static str,
    body: Describe,
    handler: Handler,
) -> Route {
    Route { method: Method::POST, body: Some(body), ..get::<T>(path, id, summary, handler) }
}

impl Route {
    fn taking(mut self, parameters: &[&'static str]) -> Self {
        self.parameters.extend(parameters);
        self
    }
}

pub(super) fn all() -> Vec<Route> {
    vec![
        get::<Vec<SessionView<'_>>>(
            "/sessions",
            "listSessions",
            "Sessions, in the order in which they started",
            lists::sessions,
        )
        .taking(FILTERS)
        .taking(&["limit", "cursor"]),
        get::<SessionDetail<'_>>(
            "/sessions/{id}",
            "showSession",
            "One session with its timeline, by any unambiguous start of its id",
            session,
        )
        .taking(&["agent"]),
        get::<Vec<GroupView<'_>>>("/metrics", "rollUpMetrics", "Metrics by group", metrics)
            .taking(FILTERS)
            .taking(&["limit", "name", "by"]),
        get::<Vec<FindingView<'_>>>(
            "/findings",
            "listFindings",
            "The ledger, oldest first",
            findings,
        )
        .taking(FILTERS)
        .taking(&["active", "open"]),
        get::<FindingView<'_>>(
            "/findings/{id}",
            "showFinding",
            "One finding, by the start of its id",
            |api, it| json(FindingView::from(&api.finding(it.id)?)),
        ),
        get::<Vec<Calibration>>(
            "/calibration",
            "calibration",
            "How often each rule has been right, by rubric",
            |api, it| json(calibrate(&api.ledger(it.filter)?)),
        )
        .taking(FILTERS),
        get::<Vec<Task<FindingView<'_>>>>(
            "/hygiene",
            "hygiene",
            "Each task's reviews, and their faults",
            |api, it| json(Vec::from_iter(api.hygiene(it.task)?.iter().map(Task::view))),
        )
        .taking(&["task"]),
        get::<Vec<Routed>>(
            "/route",
            "listRoutes",
            "The recorded decisions, oldest first",
            |api, it| json(newest(&route::routes(api, it.task.as_deref())?, it.limit)),
        )
        .taking(&["task", "limit"]),
        get::<Vec<Change>>(
            "/changes",
            "listChanges",
            "Where metrics changed, and what that coincides with",
            |api, it| json(api.changes(it.filter)?),
        )
        .taking(FILTERS),
        get::<Diagnosis>(
            "/diagnosis",
            "diagnose",
            "Why calls fail, and where money goes",
            |api, it| json(api.diagnose(it.filter, None)?),
        )
        .taking(FILTERS),
        get::<Vec<Outcome>>(
            "/outcomes",
            "listOutcomes",
            "What passed and what failed, oldest first",
            |api, it| json(newest(&api.outcomes(it.outcome.arm)?, it.limit)),
        )
        .taking(&["arm", "limit"]),
        get::<Vec<DecisionView<'_>>>(
            "/decisions",
            "listDecisions",
            "The gate's warnings, halts and resumptions, oldest first",
            lists::decisions,
        )
        .taking(FILTERS)
        .taking(&["limit", "cursor"]),
        get::<CheckReport>(
            "/check",
            "check",
            "The verdict on all recently active cohorts. The status is 200 whatever it is",
            check,
        )
        .taking(FILTERS)
        .taking(&["max_age"]),
        get::<Vec<explain::Entry>>(
            "/explain",
            "listExplanations",
            "Every metric and detector",
            |api, _| json(explain::all(&api.config().detection)),
        ),
        get::<explain::Entry>("/explain/{name}", "explain", "One metric or detector", explain),
        get::<DoctorReport>(
            "/doctor",
            "doctor",
            "The sources seen, and the metrics that they lack",
            |api, _| json(api.doctor()?),
        ),
        post::<FindingsReceipt>(
            "/findings",
            "importFindings",
            "Stores one outside finding or an array of them, all or none",
            |_| one_or_many("OutsideFinding"),
            |api, it| json(api.import_findings(vec![input(it.body)], Vec::new())?),
        ),
        post::<FindingView<'_>>(
            "/findings/{id}/ruling",
            "ruleOnFinding",
            "Adds a ruling. 400 if it is not independent or cites nothing",
            SchemaGenerator::subschema_for::<RulingRequest>,
            ruling,
        ),
        post::<FindingView<'_>>(
            "/findings/{id}/account",
            "accountForFinding",
            "Adds the author's account, which closes nothing",
            SchemaGenerator::subschema_for::<AccountRequest>,
            account,
        ),
        post::<Routed>(
            "/route",
            "route",
            "Says whether a change needs a person, and records that",
            SchemaGenerator::subschema_for::<RouteRequest>,
            |api, it| json(route::route(api, parse(&it.body)?, now())?),
        ),
        post::<OutcomesReceipt>(
            "/outcomes",
            "recordOutcomes",
            "Stores one outcome or an array of them, all or none",
            |_| one_or_many("OutcomeInput"),
            |api, it| json(driftgate_eval::outcomes::post(api, input(it.body), &it.outcome)?),
        )
        .taking(&["arm", "repeat", "commit", "replace"]),
    ]
}

fn session(api: &mut dyn Api, Arguments { id, filter, .. }: Arguments) -> Answer {
    let session = api.session(id, filter.agent)?;
    json(SessionDetail {
        session: (&session).into(),
        timeline: &api.timeline(session.key.clone())?.steps,
        decisions: view::decisions(&api.decisions_on(session.key.clone())?),
    })
}

fn metrics(api: &mut dyn Api, Arguments { filter, by, names, limit, .. }: Arguments) -> Answer {
    let rollup =
        api.roll_up(filter, by.unwrap_or(By::Day), names, Zone(TimeZone::system()), limit)?;
    let note = AppendHeaders(rollup.note.iter().map(|note| ("driftgate-note", note)));
    Ok((note, json(view::groups(&rollup.groups, &rollup.metrics))?).into_response())
}

fn findings(api: &mut dyn Api, Arguments { filter, active, open, .. }: Arguments) -> Answer {
    let mut items = api.ledger(filter)?;
    items.retain(|item| item.fits(active, open));
    json(ledger::views(&items))
}

fn check(api: &mut dyn Api, Arguments { filter, max_age, .. }: Arguments) -> Answer {
    json(
        api.check(CheckRequest { filter, max_age, explains: true, ..CheckRequest::default() })?
            .public(),
    )
}

fn explain(api: &mut dyn Api, Arguments { id, .. }: Arguments) -> Answer {
    json(
        explain::one(&id, &api.config().detection)
            .map_err(|cause| Kind::NotFound.because(cause))?,
    )
}

/// An independent verdict on a finding.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RulingRequest {
    ruling: Ruling,
    /// The fault that it confirms has been fixed.
    #[serde(default)]
    fixed: bool,
    /// Who rules.
    by: String,
    /// Why, with a citation.
    because: String,
}

fn ruling(api: &mut dyn Api, Arguments { id, body, .. }: Arguments) -> Answer {
    let RulingRequest { ruling, fixed, by, because } = parse(&body)?;
    let remark = Remark { says: Says::Ruling(ruling), by, because, time: now(), fixed };
    json(FindingView::from(&api.remark(id, remark, Vec::new())?))
}

/// The author's side of a finding.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AccountRequest {
    account: Account,
    /// Who gives it, if not the finding's author.
    by: Option<String>,
    /// Why.
    because: String,
}

fn account(api: &mut dyn Api, Arguments { id, body, .. }: Arguments) -> Answer {
    let AccountRequest { account, by, because } = parse(&body)?;
    let by = by.unwrap_or_default();
    let remark = Remark { says: Says::Account(account), by, because, time: now(), fixed: false };
    json(FindingView::from(&api.remark(id, remark, Vec::new())?))
}

pub(super) fn json(value: impl Serialize) -> Answer {
    Ok(([(header::CACHE_CONTROL, "no-store")], axum::Json(value)).into_response())
}

fn input(text: String) -> Input {
    Input { name: BODY.to_owned(), text }
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))
        .map_err(|cause| Kind::Malformed.because(format!("{BODY}: {cause}")))
}

/// One of the schemas in `bodies.json`, or an array of them.
fn one_or_many(name: &str) -> Schema {
    let one = json_schema!({"$ref": format!("#/components/schemas/{name}")});
    json_schema!({"oneOf": [one, {"type": "array", "items": one}]})
}
