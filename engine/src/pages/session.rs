//! Gathers a session's page: its steps, the gate's decisions on it and the baselines of its time.

use driftgate_analysis::spending::Spending;
use driftgate_api::Filter;
use driftgate_api::pages::SessionPage;
use driftgate_config::Config;
use driftgate_detectors::Watch;
use driftgate_model::{Session, Time};
use driftgate_store::Store;

use super::cohort::{charts, cohort_page};
use crate::error::Result;
use crate::query;

/// How many sessions back to look for a metric's baseline, where the session itself is not judged on that metric.
const NEIGHBOURS: usize = 10;

/// A session that never reports its end counts as ended after this long without an event.
pub(super) const MAX_QUIET_MS: i64 = 86_400_000;

/// Whether a session is idle, and may yet go on.
pub(super) fn is_quiet(session: &Session, config: &Config, now: Time) -> bool {
    !session.finished
        && config.detection.cohort.is_over(session, now)
        && session.ended_at > Time(now.0 - MAX_QUIET_MS)
}

pub fn session_page(
    store: &mut dyn Store,
    config: &Config,
    id: &str,
    agent: Option<&str>,
    now: Time,
) -> Result<SessionPage> {
    let session = query::session(store, id, agent)?;
    let cohort = config.detection.cohort.cohort_of(&session);
    let (page, _) = cohort_page(store, config, &cohort, None, now)?;
    let until = Filter { until: Some(Time(session.started_at.0 + 1)), ..Filter::default() };
    let charts = page
        .as_ref()
        .map(|page| charts(store, config, page, &until, 0, NEIGHBOURS, now))
        .transpose()?
        .unwrap_or_default();
    let band = |(at, watch): (usize, &Watch)| {
        let basis = |session: &Session| {
            session.readings.measure(watch.metric.name).map(|measure| measure.basis.clone())
        };
        let alike = charts
            .sessions
            .iter()
            .filter(|(other, _)| basis(&session).is_none() || basis(other) == basis(&session));
        let found = alike
            .filter_map(|(other, plots)| Some((plots[at]?.band?, other.key == session.key)))
            .max_by_key(|(_, is_own)| *is_own);
        (found.map(|(band, _)| band), found.is_some_and(|(_, is_own)| is_own))
    };
    let mut findings = page.map(|page| page.findings).unwrap_or_default();
    findings.retain(|finding| finding.sessions.contains(&session.key.id));
    let (trajectory, timeline) = query::timeline(store, config, &session.key, now)?;
    let open_call = trajectory.open_call();
    Ok(SessionPage {
        is_running: !config.detection.cohort.is_over(&session, now),
        is_quiet: is_quiet(&session, config, now),
        open_call: open_call
            .and_then(|step| Some((step.tool_call()?.call.tool.clone(), step.time))),
        spending: Spending::of(&trajectory, &config.prices),
        halt: store.gate_state(&session.key)?.1.halt,
        decisions: crate::gate::decisions::on(store, &session.key)?
            .into_iter()
            .map(|(_, entry)| entry)
            .collect(),
        bands: Watch::all(&config.detection).iter().enumerate().map(band).collect(),
        timeline,
        session,
        cohort,
        findings,
    })
}
