//! A session's trajectory: its steps in order, each call joined to its result and judged in its place.

mod assemble;
mod identity;
mod knowledge;
mod marks;
mod subagents;
mod totals;

use driftgate_model::fact::{
    Call, CallResult, Context, CostReport, Fact, Message, NoMatch, Records, Response, Score, Span,
    Status, Thought,
};
use driftgate_model::{Digest, Time};
use foldhash::HashSet;
use serde::Serialize;

pub(crate) use self::assemble::results_by_call;
pub use self::subagents::Subagents;
pub use self::totals::Total;
use crate::prices::Prices;

#[derive(Debug, Default)]
pub struct Trajectory {
    /// The session's own steps, without those that a fork repeats.
    pub steps: Vec<Step>,
    /// The main agent's, in order, then the subagents'.
    pub contexts: Vec<Context>,
    pub cost_report: Option<CostReport>,
    pub totals: Vec<Total>,
    pub scores: Vec<Score>,
    pub spans: Vec<(Time, Span)>,
    /// The digests of the ids of the sessions that are known to be over.
    pub ended: Vec<Digest>,
    /// The digest of the instruction files that the main agent was first given.
    pub instructions: Option<Digest>,
    pub started_at: Time,
    pub ended_at: Time,
    /// How many steps were left out because they count in the session that this one was forked from.
    pub inherited_steps: usize,
    /// Its earlier events, or all, are gone from the store.
    pub is_pruned: bool,
    pub subagents: Subagents,
    /// Its log has records that could not be read, and that may have held calls or responses.
    pub has_skipped_work: bool,
}

#[derive(Debug)]
pub struct Step {
    pub time: Time,
    pub thread: Option<String>,
    pub kind: StepKind,
    node: Option<Digest>,
    inherited: bool,
}

#[derive(Debug)]
pub enum StepKind {
    Prompt,
    ModelCall(ModelCall),
    Message {
        message: Message,
        unverified_pass: bool,
    },
    ToolCall(Box<ToolCall>),
    Attachment(String),
    Interrupt,
    StopBlocked,
    Rewind(Option<Digest>),
    /// Only there to be rewound to.
    Marker,
}

#[derive(Debug)]
pub struct ModelCall {
    pub response: Response,
    pub thoughts: Vec<Thought>,
    pub cost_usd: Option<f64>,
}

#[derive(Debug)]
pub struct ToolCall {
    pub call: Box<Call>,
    pub result: Option<CallResult>,
    pub ended_at: Option<Time>,
    pub outcome: Outcome,
    /// The files that it edits in place without having seen them.
    pub unread: Vec<String>,
    /// Its edits to unseen files that an earlier read of an unknown path may have covered.
    pub doubtful_edits: usize,
    pub retry: bool,
    pub redundant: bool,
    /// Its place, from 1, in a run of three or more failures.
    pub cascade: Option<usize>,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, serde::Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CallOutcome")]
pub enum Outcome {
    Ok,
    Failed,
    NoMatch,
    Refused,
    Cancelled,
    NoResult,
}

impl Outcome {
    pub fn of(result: &CallResult, no_match: NoMatch) -> Self {
        match result.status {
            Status::Ok | Status::Unchanged => Self::Ok,
            Status::Unknown => Self::NoResult,
            Status::Refused => Self::Refused,
            Status::Cancelled => Self::Cancelled,
            Status::Failed => match (no_match, result.exit_code) {
                (NoMatch::IfSilent | NoMatch::IfFilesExist, Some(1) | None) if result.silent => {
                    Self::NoMatch
                }
                (NoMatch::IfFilesExist, Some(1)) if !result.missing_file => Self::NoMatch,
                _ => Self::Failed,
            },
        }
    }
}

impl Trajectory {
    /// Builds the trajectory from [merged](crate::merge::merge) facts.
    ///
    /// `inherited` facts are not counted, but what the agent read in them is still known to it.
    pub fn new(facts: Vec<Fact>, inherited: &HashSet<Digest>, prices: &Prices) -> Self {
        let subagents = subagents::Seen::in_facts(&facts);
        let mut trajectory = assemble::assemble(facts, inherited, prices);
        knowledge::mark_unread_edits(&mut trajectory.steps);
        trajectory.steps.retain(|step| !matches!(step.kind, StepKind::Marker));
        marks::mark_unverified_passes(&mut trajectory.steps);
        trajectory.inherited_steps = trajectory.steps.iter().filter(|step| step.inherited).count();
        trajectory.steps.retain(|step| !step.inherited);
        trajectory.subagents = subagents.coverage(&trajectory);
        marks::mark_retries(&mut trajectory.steps);
        marks::mark_redundant_calls(&mut trajectory.steps);
        marks::mark_cascades(&mut trajectory.steps);
        trajectory
    }

    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.steps.iter().filter_map(|step| match &step.kind {
            StepKind::ToolCall(call) => Some(&**call),
            _ => None,
        })
    }

    pub fn model_calls(&self) -> impl Iterator<Item = &ModelCall> {
        self.steps.iter().filter_map(Step::model_call)
    }

    /// The main agent's responses without those for upkeep, or all responses if it made none.
    pub fn main_model_calls(&self) -> Vec<&ModelCall> {
        let main = self.main_thread().filter_map(Step::model_call);
        let main: Vec<&ModelCall> = main.filter(|call| !call.response.upkeep).collect();
        if main.is_empty() { self.model_calls().collect() } else { main }
    }

    /// Whether the totals have what the responses lack, or were logged too early for.
    pub fn totals_are_fuller(&self) -> bool {
        !self.totals.is_empty()
            && self.inherited_steps == 0
            && self.totals.iter().all(|total| total.usage.is_some())
            && self.model_calls().any(|call| call.response.partial || call.lacks_a_count())
    }

    /// Whether only subagents' steps are on record.
    pub fn lacks_main_agent(&self) -> bool {
        !self.steps.is_empty() && self.inherited_steps == 0 && self.main_thread().next().is_none()
    }

    /// The main agent's steps.
    pub fn main_thread(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.steps.iter().filter(|step| step.thread.is_none())
    }

    pub fn records(&self) -> Records {
        self.contexts.iter().fold(Records::default(), |all, context| all.union(context.records))
    }

    /// The first folder that the agent worked in.
    pub fn cwd(&self) -> Option<&str> {
        self.contexts.iter().find_map(|context| context.cwd.as_deref())
    }

    /// The model that made most of the main agent's calls, or else of the subagents'.
    pub fn model(&self) -> Option<&str> {
        let by_totals = || {
            self.totals
                .iter()
                .max_by_key(|total| total.usage.map(|usage| usage.output))?
                .model
                .as_deref()
        };
        self.most_used(|response| response.model.as_deref()).or_else(by_totals)
    }

    pub fn effort(&self) -> Option<&str> {
        self.most_used(|response| response.effort.as_deref())
    }

    fn most_used(&self, pick: impl Fn(&Response) -> Option<&str>) -> Option<&str> {
        let mut uses = std::collections::BTreeMap::<&str, (usize, usize)>::new();
        for step in &self.steps {
            let call = step.model_call().filter(|call| !call.response.upkeep);
            if let Some(value) = call.and_then(|call| pick(&call.response)) {
                let (by_main, by_any) = uses.entry(value).or_default();
                *by_main += usize::from(step.thread.is_none());
                *by_any += 1;
            }
        }
        uses.into_iter().max_by_key(|(_, uses)| *uses).map(|(value, _)| value)
    }
}

impl ModelCall {
    /// Whether its usage is on record without the input or without the output.
    pub fn lacks_a_count(&self) -> bool {
        self.response.usage.is_some_and(|usage| usage.lacks_a_count())
    }
}

impl Step {
    pub fn model_call(&self) -> Option<&ModelCall> {
        match &self.kind {
            StepKind::ModelCall(call) => Some(call),
            _ => None,
        }
    }
}

impl ToolCall {
    /// Whether the source hides what it was asked to do. A call that was refused did nothing.
    pub fn is_hidden(&self) -> bool {
        self.call.signature.is_none() && self.outcome != Outcome::Refused
    }

    /// Whether files are different after it.
    pub fn changed_files(&self) -> bool {
        let effects = &self.call.effects;
        // In `sed -i ... && make` it is the second command that fails.
        let took_effect = match self.outcome {
            Outcome::Ok | Outcome::NoMatch | Outcome::NoResult => true,
            Outcome::Failed => effects.runs && self.edits().next().is_some(),
            Outcome::Refused | Outcome::Cancelled => false,
        };
        took_effect && (effects.changes_files || self.edits().next().is_some())
    }

    pub fn edits(&self) -> impl Iterator<Item = &driftgate_model::fact::Touch> {
        self.call.effects.touches.iter().filter(|touch| touch.access.is_edit())
    }
}
