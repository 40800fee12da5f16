//! Defines the public JSON of sessions, gate decisions and groups. Fields are never renamed or dropped.

use driftgate_analysis::metrics::{self};
use driftgate_model::batch::Source;
use driftgate_model::gate::{Entry, Logged};
use driftgate_model::{Labels, Session, Time};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::number::Number;
use crate::rollup::Group;
use crate::timeline::Step;

/// A JSON object that keeps its keys in order.
#[derive(Debug, JsonSchema)]
#[schemars(with = "std::collections::BTreeMap<String, V>", inline)]
pub struct Object<'a, V>(pub Vec<(&'a str, V)>);

impl<V: Serialize> Serialize for Object<'_, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

/// One session and its metrics.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SessionView<'a> {
    id: &'a str,
    agent: &'a str,
    agent_version: Option<&'a str>,
    project: Option<&'a str>,
    model: Option<&'a str>,
    effort: Option<&'a str>,
    started_at: Option<Time>,
    ended_at: Option<Time>,
    /// The git branch that it began on.
    branch: Option<&'a str>,
    /// The files that it edited most, or else read most.
    main_files: &'a [String],
    labels: &'a Labels,
    sources: &'a [Source],
    metrics: Object<'a, Option<Number>>,
    /// How a metric was measured, where there is more than one way.
    basis: Object<'a, String>,
    /// Why a metric is null.
    unknown: Object<'a, String>,
}

impl<'a> From<&'a Session> for SessionView<'a> {
    fn from(session: &'a Session) -> Self {
        let readings = || session.readings.0.iter().map(|(name, reading)| (name.as_str(), reading));
        let basis = readings().filter_map(|(name, reading)| {
            Some((name, reading.as_ref().ok()?.basis.as_ref()?.to_string()))
        });
        let unknown = readings()
            .filter_map(|(name, reading)| Some((name, metrics::why_unknown(name, reading)?)));
        let values = readings().map(|(name, reading)| {
            (name, reading.as_ref().ok().and_then(|known| known.value()).map(Number))
        });
        Self {
            id: &session.key.id,
            agent: &session.key.agent,
            agent_version: session.agent_version.as_deref(),
            project: session.project.as_deref(),
            model: session.model.as_deref(),
            effort: session.effort.as_deref(),
            started_at: Some(session.started_at).filter(|time| *time != Time::UNKNOWN),
            ended_at: Some(session.ended_at).filter(|time| *time != Time::UNKNOWN),
            branch: session.work.branch.as_deref(),
            main_files: &session.work.main_files,
            labels: &session.labels,
            sources: &session.sources,
            metrics: Object(values.collect()),
            basis: Object(basis.collect()),
            unknown: Object(unknown.collect()),
        }
    }
}

/// One session with its steps and the gate's decisions, as `driftgate show` prints it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SessionDetail<'a> {
    /// The session and its metrics.
    #[serde(flatten)]
    pub session: SessionView<'a>,
    /// The session's steps, in order.
    pub timeline: &'a [Step],
    /// The gate's decisions on the session, oldest first.
    pub decisions: Vec<DecisionView<'a>>,
}

/// One decision of the gate, with the session that it was made on.
#[derive(Debug, Serialize, JsonSchema)]
pub struct DecisionView<'a> {
    session_id: &'a str,
    agent: &'a str,
    #[serde(flatten)]
    entry: &'a Entry,
}

/// Converts logged decisions to their public JSON shape.
pub fn decisions(logged: &[Logged]) -> Vec<DecisionView<'_>> {
    logged
        .iter()
        .map(|(key, entry)| DecisionView { session_id: &key.id, agent: &key.agent, entry })
        .collect()
}

/// The metrics of one group of sessions, such as those of one day or one model.
#[derive(Debug, Serialize, JsonSchema)]
pub struct GroupView<'a> {
    group: Option<&'a str>,
    sessions: usize,
    metrics: Object<'a, Option<Number>>,
    /// For how many of the sessions each metric is known.
    known: Object<'a, usize>,
}

/// Converts groups to their public JSON shape. `metrics` names each group's values, in the same order.
pub fn groups<'a>(groups: &'a [Group], metrics: &'a [String]) -> Vec<GroupView<'a>> {
    let names = || metrics.iter().map(String::as_str);
    let view = |group: &'a Group| GroupView {
        group: group.key.as_deref(),
        sessions: group.sessions,
        metrics: Object(
            names().zip(group.values.iter().map(|pooled| pooled.value.map(Number))).collect(),
        ),
        known: Object(names().zip(group.values.iter().map(|pooled| pooled.known)).collect()),
    };
    groups.iter().map(view).collect()
}
