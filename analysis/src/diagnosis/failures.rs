//! Groups failed calls by their cause, and ranks the causes.

use std::collections::{BTreeMap, BTreeSet};

use driftgate_model::fact::{FailureKind, log_id};
use driftgate_model::{Digest, Session, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::advice::{self, Advice};
use super::spend::Exchange;
use crate::trajectory::{FailureCause, ToolCall, Trajectory};

const MAX_EXAMPLES: usize = 3;

/// All failures that have one cause.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FailureGroup {
    /// The id that failures with this cause share.
    pub signature: String,
    /// The class of the failures.
    pub kind: FailureKind,
    /// The tool that was called.
    pub tool: String,
    /// For a command, the program that failed.
    pub program: Option<String>,
    /// What goes wrong, in a few words.
    pub summary: String,
    /// How many calls failed.
    pub calls: usize,
    /// In how many sessions.
    pub sessions: usize,
    /// The projects of those sessions.
    pub projects: BTreeSet<String>,
    /// What the responses to these failures cost, in US dollars. Null if none has a known cost.
    pub cost_usd: Option<f64>,
    /// The newest failures, each from another session.
    pub examples: Vec<Example>,
    /// A line to add to the agent's instructions, or a setting to change.
    pub advice: Option<String>,
}

/// One failed call.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "FailureExample")]
pub struct Example {
    /// The session's id.
    pub session: String,
    /// The session's agent.
    pub agent: String,
    /// When the call was made.
    pub time: Option<Time>,
    /// Its number among the session's tool calls, from 1.
    pub call: usize,
    /// What is kept of its command, or else the file that it is about.
    pub detail: Option<String>,
    /// The log that holds its error. In a shared store the path opens with the machine's name and a colon.
    pub file: Option<String>,
    /// The line in that log.
    pub line: Option<u64>,
    /// The digest of the call's id, by which its result is found in the log.
    pub call_id: String,
    /// The error's first lines. Only `diagnose --errors` fills this in, from the log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Vec<String>>,
}

struct Tally {
    group: FailureGroup,
    /// How much of the cause the user can remove, from 0 to 1.
    avoidable: f64,
}

#[derive(Default)]
pub(super) struct Failures(BTreeMap<String, Tally>);

impl Failures {
    pub fn add(&mut self, session: &Session, trajectory: &Trajectory, responses: &[Exchange<'_>]) {
        let mut seen = BTreeSet::new();
        let calls = trajectory.steps.iter().filter_map(|step| Some((step.time, step.tool_call()?)));
        for (number, (time, tool)) in (1..).zip(calls) {
            let Some(cause) = tool.failure() else { continue };
            let group =
                &mut self.0.entry(cause.signature()).or_insert_with(|| tally(cause, session)).group;
            group.calls += 1;
            if seen.insert(cause) {
                group.sessions += 1;
                group.projects.extend(session.project.clone());
                group.examples.push(example(session, trajectory, tool, time, number));
                group.examples.sort_by_key(|example| std::cmp::Reverse(example.time));
                group.examples.truncate(MAX_EXAMPLES);
            }
        }
        for response in responses {
            let Some(cost) = response.call.cost_usd else { continue };
            for cause in response.failures.iter().filter_map(|tool| tool.failure()) {
                if let Some(tally) = self.0.get_mut(&cause.signature()) {
                    *tally.group.cost_usd.get_or_insert_default() +=
                        cost / response.failures.len() as f64;
                }
            }
        }
    }

    /// Ranks the causes by how many sessions they occur in, weighted by how avoidable each is.
    pub fn finish(self) -> Vec<FailureGroup> {
        let mut all: Vec<Tally> = self.0.into_values().collect();
        let worth = |Tally { group, avoidable }: &Tally| {
            // One more affected session counts for more than one more failed call in the same session.
            avoidable * (group.sessions as f64 - 0.5 + 0.2 * (group.calls as f64).ln())
        };
        all.sort_by(|a, b| worth(b).total_cmp(&worth(a)).then(b.group.calls.cmp(&a.group.calls)));
        all.into_iter().map(|tally| tally.group).collect()
    }
}

fn tally(cause: FailureCause<'_>, session: &Session) -> Tally {
    let Advice { summary, remedy, avoidable } = advice::of(cause, &session.key.agent);
    let group = FailureGroup {
        signature: cause.signature(),
        kind: cause.fault.kind(),
        tool: cause.tool.to_owned(),
        program: cause.program.map(str::to_owned),
        summary,
        calls: 0,
        sessions: 0,
        projects: BTreeSet::new(),
        cost_usd: None,
        examples: Vec::new(),
        advice: remedy,
    };
    Tally { group, avoidable }
}

fn example(
    session: &Session,
    trajectory: &Trajectory,
    tool: &ToolCall,
    time: Time,
    call: usize,
) -> Example {
    let place = tool.result.and_then(|result| result.place);
    let file = place.and_then(|place| trajectory.logs.iter().find(|it| log_id(it) == place.log));
    let touched = || tool.call.effects.touches.iter().find_map(|touch| touch.path.clone());
    Example {
        session: session.key.id.clone(),
        agent: session.key.agent.clone(),
        time: Some(time).filter(|time| *time != Time::UNKNOWN),
        call,
        detail: tool.call.detail.clone().or_else(touched),
        file: file.cloned(),
        line: place.and_then(|place| place.line),
        call_id: Digest::to_string(&tool.call.call_id),
        error: None,
    }
}
