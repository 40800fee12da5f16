//! The public JSON shapes of sessions and their steps. Fields may be added, but never renamed or dropped.

use driftgate_analysis::metrics::{self, Metric};
use driftgate_analysis::trajectory::{Outcome, Step, StepKind, Trajectory};
use driftgate_frames::Group;
use driftgate_model::batch::Source;
use driftgate_model::fact::{Access, ToolClass};
use driftgate_model::gate::{Entry, Logged};
use driftgate_model::{Labels, Session, Time};
use serde::{Serialize, Serializer};

/// A JSON object that keeps its keys in order.
#[derive(Debug)]
pub struct Object<'a, V>(pub Vec<(&'a str, V)>);

impl<V: Serialize> Serialize for Object<'_, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

/// A value without the noise that sums of floats gather, and without `.0` where it is whole.
#[derive(Debug, Clone, Copy)]
pub struct Number(pub f64);

impl Number {
    pub fn rounded(self) -> f64 {
        if self.0.abs() < 1e6 { (self.0 * 1e9).round() / 1e9 } else { self.0 }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.rounded() {
            whole if whole.fract() == 0.0 && whole.abs() < 9e15 => {
                serializer.serialize_i64(whole as i64)
            }
            other => serializer.serialize_f64(other),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct SessionView<'a> {
    id: &'a str,
    agent: &'a str,
    agent_version: Option<&'a str>,
    project: Option<&'a str>,
    model: Option<&'a str>,
    effort: Option<&'a str>,
    started_at: Option<Time>,
    ended_at: Option<Time>,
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
            labels: &session.labels,
            sources: &session.sources,
            metrics: Object(values.collect()),
            basis: Object(basis.collect()),
            unknown: Object(unknown.collect()),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct SessionDetail<'a> {
    #[serde(flatten)]
    pub session: SessionView<'a>,
    pub timeline: &'a [StepView<'a>],
    pub decisions: Vec<DecisionView<'a>>,
}

#[derive(Debug, Serialize)]
pub struct DecisionView<'a> {
    session_id: &'a str,
    agent: &'a str,
    #[serde(flatten)]
    entry: &'a Entry,
}

pub fn decisions(logged: &[Logged]) -> Vec<DecisionView<'_>> {
    logged
        .iter()
        .map(|(key, entry)| DecisionView { session_id: &key.id, agent: &key.agent, entry })
        .collect()
}

#[derive(Debug, Serialize)]
pub struct GroupView<'a> {
    group: Option<&'a str>,
    sessions: usize,
    metrics: Object<'a, Option<Number>>,
    /// For how many of the sessions each metric is known.
    known: Object<'a, usize>,
}

pub fn groups<'a>(groups: &'a [Group], metrics: &[&'static Metric]) -> Vec<GroupView<'a>> {
    let names = || metrics.iter().map(|metric| metric.name);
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

#[derive(Debug, Serialize)]
pub struct StepView<'a> {
    pub time: Time,
    pub subagent: Option<&'a str>,
    #[serde(flatten)]
    pub what: What<'a>,
    pub marks: Vec<Mark>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum What<'a> {
    Prompt,
    ModelCall {
        model: Option<&'a str>,
        input_tokens: Option<u64>,
        cache_read_tokens: Option<u64>,
        cache_write_tokens: Option<u64>,
        output_tokens: Option<u64>,
        cost_usd: Option<Number>,
    },
    Message,
    ToolCall {
        tool: &'a str,
        class: ToolClass,
        detail: Option<&'a str>,
        files: Vec<FileView<'a>>,
        outcome: Outcome,
        exit_code: Option<i32>,
    },
    Attachment {
        path: &'a str,
    },
    Interrupt,
    StopHookViolation,
    Rewind,
}

#[derive(Debug, Serialize)]
pub struct FileView<'a> {
    pub path: &'a str,
    pub access: Access,
    pub unread: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    UnreadEdit,
    Retry,
    Cascade,
    Redundant,
    UnverifiedPass,
}

pub fn timeline(trajectory: &Trajectory) -> Vec<StepView<'_>> {
    trajectory.steps.iter().filter_map(step).collect()
}

fn step(step: &Step) -> Option<StepView<'_>> {
    let mut marks = Vec::new();
    let mut mark = |is_set: bool, mark: Mark| marks.extend(is_set.then_some(mark));
    let what = match &step.kind {
        StepKind::Prompt => What::Prompt,
        StepKind::ModelCall(call) => What::ModelCall {
            model: call.response.model.as_deref(),
            input_tokens: call
                .response
                .usage
                .filter(|usage| !usage.lacks_input)
                .map(|usage| usage.input),
            cache_read_tokens: call.response.usage.map(|usage| usage.cache_read),
            cache_write_tokens: call.response.usage.map(|usage| usage.cache_write),
            output_tokens: call
                .response
                .usage
                .filter(|usage| !usage.lacks_output)
                .map(|usage| usage.output)
                .or(call.response.lone_output),
            cost_usd: call.cost_usd.map(Number),
        },
        StepKind::Message { unverified_pass, .. } => {
            mark(*unverified_pass, Mark::UnverifiedPass);
            What::Message
        }
        StepKind::ToolCall(tool) => {
            mark(!tool.unread.is_empty(), Mark::UnreadEdit);
            mark(tool.retry, Mark::Retry);
            mark(tool.cascade.is_some(), Mark::Cascade);
            mark(tool.redundant, Mark::Redundant);
            let files = tool.call.effects.touches.iter().filter_map(|touch| {
                let path = touch.path.as_ref()?;
                Some(FileView {
                    path,
                    access: touch.access,
                    unread: touch.access == Access::Edit && tool.unread.contains(path),
                })
            });
            What::ToolCall {
                tool: &tool.call.tool,
                class: tool.call.class,
                detail: tool.call.detail.as_deref(),
                files: files.collect(),
                outcome: tool.outcome,
                exit_code: tool.result.and_then(|result| result.exit_code),
            }
        }
        StepKind::Attachment(path) => What::Attachment { path },
        StepKind::Interrupt => What::Interrupt,
        StepKind::StopBlocked => What::StopHookViolation,
        StepKind::Rewind(_) => What::Rewind,
        StepKind::Marker => return None,
    };
    Some(StepView { time: step.time, subagent: step.thread.as_deref(), what, marks })
}
