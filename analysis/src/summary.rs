//! Sums a trajectory up as a [`Session`].

use std::time::Duration;

use driftgate_model::batch::{Source, UserAttributes};
use driftgate_model::fact::GENERIC_DIALECT;
use driftgate_model::{Digest, Gap, Labels, Readings, Session, SessionKey, path};

use crate::metrics::{self, MeasuredRun, Metric, Unit};
use crate::prices::Prices;
use crate::trajectory::{StepKind, Trajectory};

/// Raise this whenever a change makes the same stored facts give a different summary.
const VERSION: u64 = 8;

/// The analysis version: a digest of all that a summary depends on besides its facts. A summary stored under
/// another version is stale.
pub fn analysis_version(prices: &Prices) -> Digest {
    metrics::ALL
        .iter()
        .fold(prices.digest().and_number(VERSION), |digest, metric| digest.and(metric.name))
}

/// Measures every metric on a trajectory, and adds the session's project, model and labels.
///
/// `passed` is its recorded outcome. Returns `None` for a log in which nothing happened.
pub fn summarize(
    key: SessionKey,
    trajectory: &Trajectory,
    user_attributes: UserAttributes,
    sources: Vec<Source>,
    passed: Option<bool>,
) -> Option<Session> {
    let is_activity = |kind: &StepKind| {
        matches!(
            kind,
            StepKind::Prompt
                | StepKind::Message { .. }
                | StepKind::ModelCall(_)
                | StepKind::ToolCall(_)
        )
    };
    let has_steps = trajectory.steps.iter().any(|step| is_activity(&step.kind));
    if !has_steps && trajectory.totals.is_empty() {
        return None;
    }

    let contexts = || trajectory.contexts.iter();
    let checkout = crate::project::checkout(trajectory, user_attributes.project);
    let user =
        checkout.folder.as_deref().and_then(path::home).and_then(path::name).map(str::to_owned);
    let mode = contexts().find_map(|context| context.mode).map(|mode| mode.to_string());
    let automatic = [("user", user), ("mode", mode)]
        .into_iter()
        .filter_map(|(key, value)| Some((key.to_owned(), value?)));
    let labels: Labels = automatic.chain(user_attributes.labels).collect();

    let run =
        MeasuredRun { trajectory, labels: &labels, is_attended: key.is_attended(&labels), passed };
    let read = |metric: &Metric| match metric.unit {
        Unit::Count | Unit::Share | Unit::Seconds if !has_steps => Err(Gap::OnlyTotals),
        _ => metric.measure(&run),
    };
    let readings = metrics::ALL.iter().map(|metric| (metric.name.to_owned(), read(metric)));
    let readings = Readings(readings.chain(metrics::scores::readings(trajectory)).collect());
    let dialects = contexts().filter_map(|context| context.dialect.as_deref());
    Some(Session {
        finished: trajectory.ended.contains(&Digest::of(&key.id)),
        key,
        agent_version: contexts().find_map(|context| context.agent_version.clone()),
        project: checkout.project.clone(),
        checkout,
        model: trajectory.model().map(str::to_owned),
        effort: trajectory.effort().map(str::to_owned),
        started_at: trajectory.started_at,
        ended_at: trajectory.ended_at,
        labels,
        readings,
        sources,
        instructions: trajectory.instructions,
        work: crate::work::of(trajectory),
        late_pause_s: late_pause(trajectory).as_secs(),
        dialect: dialects.min_by_key(|dialect| *dialect == GENERIC_DIALECT).map(str::to_owned),
    })
}

/// The longest gap between two steps after the session's middle tool call.
fn late_pause(trajectory: &Trajectory) -> Duration {
    let calls =
        || trajectory.steps.iter().filter(|step| matches!(step.kind, StepKind::ToolCall(_)));
    let Some(middle) = calls().nth(calls().count().saturating_sub(1) / 2) else {
        return Duration::ZERO;
    };
    let times = trajectory.steps.iter().map(|step| step.time).filter(|time| *time >= middle.time);
    let times = times.chain([trajectory.ended_at]);
    times.clone().zip(times.skip(1)).map(|(last, next)| next.since(last)).max().unwrap_or_default()
}
