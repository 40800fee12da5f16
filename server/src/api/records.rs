//! The routes that take something in: outcomes, findings, remarks on those, and changes to route.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use driftgate_engine::filter;
use driftgate_model::ledger::{Account, Remark, Ruling, Says};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Answer, Pairs, Parameters, Segment, json};
use crate::refusal::{Kind, Protocol, Refusal};
use crate::{Daemon, body, now};

/// What errors call it.
const BODY: &str = "the body";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RulingRequest {
    ruling: Ruling,
    #[serde(default)]
    fixed: bool,
    by: String,
    because: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AccountRequest {
    account: Account,
    by: Option<String>,
    because: String,
}

/// A web page can send no JSON to another site without asking first.
async fn text(daemon: &Daemon, request: Request) -> Result<String, Refusal> {
    let is_lines = request
        .headers()
        .get("content-type")
        .is_some_and(|kind| kind == "application/x-ndjson" || kind == "text/csv");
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

async fn parsed<T: DeserializeOwned>(daemon: &Daemon, request: Request) -> Result<T, Refusal> {
    let text = text(daemon, request).await?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text))
        .map_err(|cause| Kind::Malformed.because(format!("{BODY}: {cause}")))
}

pub(super) async fn outcomes(
    State(daemon): State<Arc<Daemon>>,
    pairs: Pairs,
    request: Request,
) -> Answer {
    let text = text(&daemon, request).await?;
    let Parameters { given, .. } =
        Parameters::parse(pairs, &[&["arm", "repeat", "commit", "replace"]])?;
    daemon
        .analyst
        .ask(move |engine| json(engine.post_outcomes((BODY.to_owned(), text), &given, now())?))
        .await
}

pub(super) async fn findings(State(daemon): State<Arc<Daemon>>, request: Request) -> Answer {
    let text = text(&daemon, request).await?;
    daemon
        .analyst
        .ask(move |engine| json(engine.import_findings(&[(BODY.to_owned(), text)], &[], now())?))
        .await
}

pub(super) async fn ruling(
    State(daemon): State<Arc<Daemon>>,
    id: Segment,
    request: Request,
) -> Answer {
    let RulingRequest { ruling, fixed, by, because } = parsed(&daemon, request).await?;
    remark(&daemon, id, Remark { says: Says::Ruling(ruling), by, because, time: now(), fixed })
        .await
}

pub(super) async fn account(
    State(daemon): State<Arc<Daemon>>,
    id: Segment,
    request: Request,
) -> Answer {
    let AccountRequest { account, by, because } = parsed(&daemon, request).await?;
    remark(
        &daemon,
        id,
        Remark {
            says: Says::Account(account),
            by: by.unwrap_or_default(),
            because,
            time: now(),
            fixed: false,
        },
    )
    .await
}

async fn remark(daemon: &Daemon, id: Segment, remark: Remark) -> Answer {
    let Path(id) = id?;
    daemon.analyst.ask(move |engine| json(engine.remark(&id, remark, &[])?)).await
}

pub(super) async fn route(State(daemon): State<Arc<Daemon>>, request: Request) -> Answer {
    let request = parsed(&daemon, request).await?;
    daemon.analyst.ask(move |engine| json(engine.route(request, now())?)).await
}

pub(super) async fn routes(State(daemon): State<Arc<Daemon>>, pairs: Pairs) -> Answer {
    let Parameters { task, limit, .. } = Parameters::parse(pairs, &[&["task", "limit"]])?;
    daemon
        .analyst
        .ask(move |engine| json(filter::newest(&engine.routes(task.as_deref())?, limit)))
        .await
}
