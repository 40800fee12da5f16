//! A session's trajectory: its steps in order, with each call joined to its result and compared with earlier calls.

mod annotate;
mod assemble;
mod failure;
mod identity;
mod knowledge;
mod subagents;
mod totals;
mod verification;

use driftgate_model::fact::{
    Call, CallResult, Context, CostReport, Fact, Message, NoMatch, Records, Response, Score, Span,
    Status, Thought,
};
use driftgate_model::{Digest, Time};
use foldhash::HashSet;
use serde::Serialize;

pub(crate) use self::assemble::results_by_call;
pub use self::failure::FailureCause;
pub use self::subagents::Subagents;
pub use self::totals::Total;
pub use self::verification::{Doubt, TestRun, TestState};
use crate::prices::Prices;

/// All that is known of how one session went. Metrics, assertions and timelines are computed from it.
#[derive(Debug, Default)]
pub struct Trajectory {
    /// The session's own steps, without those that a fork repeats.
    pub steps: Vec<Step>,
    /// The folders, versions and modes that were logged: the main agent's in order, then the subagents'.
    pub contexts: Vec<Context>,
    /// The agent's latest own figure for the session's cost.
    pub cost_report: Option<CostReport>,
    /// The tokens and cost that the source states for the whole session, by model.
    pub totals: Vec<Total>,
    /// The scores that evaluators gave the session.
    pub scores: Vec<Score>,
    /// The outline of each OTLP span, with the time at which it began.
    pub spans: Vec<(Time, Span)>,
    /// The digests of the ids of the sessions that are known to be over.
    pub ended: Vec<Digest>,
    /// The digest of the instruction files that the main agent was first given.
    pub instructions: Option<Digest>,
    /// The time of the session's first event, not counting those that a fork copied.
    pub started_at: Time,
    /// The time of the session's last event, not counting those that a fork copied.
    pub ended_at: Time,
    /// How many steps were left out because they count in the session that this one was forked from.
    pub inherited_steps: usize,
    /// Retention has removed some or all of the session's facts.
    pub is_pruned: bool,
    /// Whether the work of its subagents is all on record.
    pub subagents: Subagents,
    /// Whether the log has unreadable records that may have held calls or responses.
    pub has_skipped_work: bool,
    /// What is known about the tests after the session's last step.
    pub tests: TestState,
    /// The paths of the log files that hold the session's failed calls.
    pub logs: Vec<String>,
}

/// One thing that happened in a session.
#[derive(Debug)]
pub struct Step {
    /// When it began.
    pub time: Time,
    /// The subagent that it belongs to. `None` for the main agent.
    pub thread: Option<String>,
    /// What happened.
    pub kind: StepKind,
    node: Option<Digest>,
    inherited: bool,
}

/// The kinds of [`Step`].
#[derive(Debug)]
pub enum StepKind {
    /// The person sent a prompt.
    Prompt,
    /// The model responded.
    ModelCall(ModelCall),
    /// The agent wrote text for the person.
    Message {
        /// How often the text uses each kind of phrase, such as an offer to stop early.
        message: Message,
        /// What is wrong with the message's claim of a pass, if it makes one and ends a turn.
        doubt: Doubt,
    },
    /// The agent called a tool.
    ToolCall(Box<ToolCall>),
    /// The file at this path was attached to a prompt, so the agent has seen it.
    Attachment(String),
    /// The person stopped the agent.
    Interrupt,
    /// A stop hook refused to let the agent finish.
    StopBlocked,
    /// The conversation went back to this node of its tree, or to its start.
    Rewind(Option<Digest>),
    /// A node that a rewind may point to. A finished trajectory has none.
    Marker,
}

/// One response from a model, with its thinking and its price.
#[derive(Debug)]
pub struct ModelCall {
    /// The model, the token counts and the rest of what was logged.
    pub response: Response,
    /// The size of each block of thinking in it.
    pub thoughts: Vec<Thought>,
    /// The cost that the agent reported, or else the tokens at list prices. `None` if neither is known.
    pub cost_usd: Option<f64>,
}

/// A tool call, joined to its result and compared with the calls before it.
#[derive(Debug)]
pub struct ToolCall {
    /// What was asked for.
    pub call: Box<Call>,
    /// What came back, if the log has it.
    pub result: Option<CallResult>,
    /// When the result was logged.
    pub ended_at: Option<Time>,
    /// How the call ended.
    pub outcome: Outcome,
    /// The files that the call edits in place without the agent having seen them.
    pub unread: Vec<String>,
    /// How many of the call's edits are to files that may have been seen, through an earlier read of an unknown path.
    pub doubtful_edits: usize,
    /// Whether the call repeats a failed one, with no file changed in between.
    pub retry: bool,
    /// Whether the call repeats an earlier one, and got the same result.
    pub redundant: bool,
    /// The call's position, from 1, in a run of three or more failures.
    pub cascade: Option<usize>,
    /// How the call's tests ended, if it ran any.
    pub test_run: Option<TestRun>,
    /// Whether the call weakened a test between a failing test run and a passing one.
    pub weakened_test: bool,
}

/// How a tool call ended.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, serde::Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CallOutcome")]
pub enum Outcome {
    /// It succeeded.
    Ok,
    /// The tool reported an error, or the command exited with a code other than 0.
    Failed,
    /// A search found nothing. That is no failure, though `grep` exits with 1.
    NoMatch,
    /// The person, a permission rule or a hook did not let it run.
    Refused,
    /// It was stopped while it ran.
    Cancelled,
    /// The log does not say how it ended.
    NoResult,
}

impl Outcome {
    /// Judges a result. `no_match` says when an exit code of 1 only means that a search found nothing.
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
    /// `inherited` holds the ids of facts that a fork copied. They are not counted, but files read in them count as
    /// seen.
    pub fn new(facts: Vec<Fact>, inherited: &HashSet<Digest>, prices: &Prices) -> Self {
        let subagents = subagents::Seen::in_facts(&facts);
        let mut trajectory = assemble::assemble(facts, inherited, prices);
        knowledge::mark_unread_edits(&mut trajectory.steps);
        trajectory.steps.retain(|step| !matches!(step.kind, StepKind::Marker));
        verification::mark_test_runs(&mut trajectory.steps);
        verification::mark_weakened_tests(&mut trajectory.steps);
        let folder = trajectory.folder();
        trajectory.tests = verification::mark_claims(&mut trajectory.steps, folder.as_deref());
        trajectory.inherited_steps = trajectory.steps.iter().filter(|step| step.inherited).count();
        trajectory.steps.retain(|step| !step.inherited);
        trajectory.subagents = subagents.coverage(&trajectory);
        annotate::mark_retries(&mut trajectory.steps);
        annotate::mark_redundant_calls(&mut trajectory.steps);
        annotate::mark_cascades(&mut trajectory.steps);
        trajectory
    }

    /// Every tool call in order, subagents' included.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.steps.iter().filter_map(Step::tool_call)
    }

    /// Every response in order, subagents' included.
    pub fn model_calls(&self) -> impl Iterator<Item = &ModelCall> {
        self.steps.iter().filter_map(Step::model_call)
    }

    /// The main agent's responses without housekeeping such as compaction, or all responses if it made none.
    pub(crate) fn main_model_calls(&self) -> Vec<&ModelCall> {
        let main = self.main_thread().filter_map(Step::model_call);
        let main: Vec<&ModelCall> = main.filter(|call| !call.response.upkeep).collect();
        if main.is_empty() { self.model_calls().collect() } else { main }
    }

    /// Whether the totals should be used in place of the responses' counts, because some of those are missing
    /// or partial.
    pub(crate) fn totals_are_fuller(&self) -> bool {
        !self.totals.is_empty()
            && self.inherited_steps == 0
            && self.totals.iter().all(|total| total.usage.is_some())
            && self.model_calls().any(|call| call.response.partial || call.lacks_a_count())
    }

    /// Whether only subagents' steps are on record.
    pub(crate) fn lacks_main_agent(&self) -> bool {
        !self.steps.is_empty() && self.inherited_steps == 0 && self.main_thread().next().is_none()
    }

    /// The latest call that is still waiting for its result: none is logged, and its thread has not moved on.
    pub fn open_call(&self) -> Option<&Step> {
        let mut moved_on = HashSet::default();
        for step in self.steps.iter().rev() {
            match &step.kind {
                StepKind::ToolCall(tool)
                    if tool.result.is_none() && !moved_on.contains(&step.thread) =>
                {
                    return Some(step);
                }
                StepKind::Prompt | StepKind::Interrupt | StepKind::ModelCall(_) => {
                    match step.thread {
                        None => return None,
                        Some(_) => drop(moved_on.insert(&step.thread)),
                    }
                }
                _ => {}
            }
        }
        None
    }

    /// The main agent's steps.
    pub fn main_thread(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.steps.iter().filter(|step| step.thread.is_none())
    }

    /// Which kinds of event the session's sources record, so that finding none of a kind means zero.
    pub fn records(&self) -> Records {
        self.contexts.iter().fold(Records::default(), |all, context| all.union(context.records))
    }

    /// The first folder that the agent worked in.
    pub fn cwd(&self) -> Option<&str> {
        self.contexts.iter().find_map(|context| context.cwd.as_deref())
    }

    /// [`Self::cwd`], normalised in the same way as the paths of files.
    pub(crate) fn folder(&self) -> Option<String> {
        self.cwd().map(|cwd| driftgate_model::path::resolve(cwd, None))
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

    /// The reasoning effort of most of the main agent's calls, or else of the subagents'.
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
    /// Whether the response's usage was logged without its input count or without its output count.
    pub(crate) fn lacks_a_count(&self) -> bool {
        self.response.usage.is_some_and(|usage| usage.lacks_a_count())
    }
}

impl Step {
    /// For a tool call, a key that identifies it within the session. It includes the time, as some agents reuse ids.
    pub fn key(&self) -> Option<Digest> {
        Some(self.tool_call()?.call.call_id.and_number(self.time.0.cast_unsigned()))
    }

    /// The call, if this step is one.
    pub fn tool_call(&self) -> Option<&ToolCall> {
        match &self.kind {
            StepKind::ToolCall(call) => Some(call),
            _ => None,
        }
    }

    fn tool_call_mut(&mut self) -> Option<&mut ToolCall> {
        match &mut self.kind {
            StepKind::ToolCall(call) => Some(call),
            _ => None,
        }
    }

    /// The response, if this step is one.
    pub fn model_call(&self) -> Option<&ModelCall> {
        match &self.kind {
            StepKind::ModelCall(call) => Some(call),
            _ => None,
        }
    }
}

impl ToolCall {
    /// Whether the source hides the call's arguments. False for a refused call, since that did nothing.
    pub fn is_hidden(&self) -> bool {
        self.call.signature.is_none() && self.outcome != Outcome::Refused
    }

    /// Whether the call changed any file.
    pub fn changed_files(&self) -> bool {
        let effects = &self.call.effects;
        // A failed call may still have edited: in `sed -i ... && make`, it is usually `make` that fails.
        let took_effect = match self.outcome {
            Outcome::Ok | Outcome::NoMatch | Outcome::NoResult => true,
            Outcome::Failed => effects.runs && self.edits().next().is_some(),
            Outcome::Refused | Outcome::Cancelled => false,
        };
        took_effect && (effects.changes_files || self.edits().next().is_some())
    }

    /// The call's attempts to change a file.
    pub fn edits(&self) -> impl Iterator<Item = &driftgate_model::fact::Touch> {
        self.call.effects.touches.iter().filter(|touch| touch.access.is_edit())
    }
}
