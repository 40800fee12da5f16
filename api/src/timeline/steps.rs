//! The steps of a timeline, in the shape of their public JSON.

use std::collections::{BTreeSet, HashMap};

use driftgate_analysis::trajectory::{self, Outcome, StepKind, TestRun, ToolCall, Trajectory};
use driftgate_model::fact::{Access, FailureKind, ToolClass};
use driftgate_model::{Digest, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::number::Number;

/// What happened in one session.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    /// The steps, in order.
    pub steps: Vec<Step>,
    /// The session's working folder.
    pub folder: Option<String>,
    /// Its events were pruned, so the steps are gone.
    pub is_pruned: bool,
    /// It repeats another session's history, which is left out.
    pub is_fork: bool,
    /// Every response that has token counts has a cost, so those add up to the whole.
    pub is_priced: bool,
}

/// One step of a session.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// When it happened, if the log says.
    pub time: Option<Time>,
    /// The subagent that took it.
    pub subagent: Option<String>,
    /// What it was.
    #[serde(flatten)]
    pub what: What,
    /// What stands out about it.
    pub marks: Vec<StepMark>,
    /// The names of the assertions that it breaks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub broken_assertions: Vec<String>,
}

/// The kinds of step.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum What {
    /// The person wrote to the agent.
    Prompt,
    /// The model responded.
    ModelCall {
        /// The model's name.
        model: Option<String>,
        /// Input tokens that were not cached.
        input_tokens: Option<u64>,
        /// Input tokens read from the cache.
        cache_read_tokens: Option<u64>,
        /// Input tokens written to the cache.
        cache_write_tokens: Option<u64>,
        /// Output tokens, reasoning included.
        output_tokens: Option<u64>,
        /// The cost in US dollars.
        cost_usd: Option<Number>,
    },
    /// The agent wrote to the person.
    Message,
    /// The agent called a tool.
    ToolCall {
        /// The tool's name.
        tool: String,
        /// What kind of tool it is.
        class: ToolClass,
        /// What is kept of its command, pattern or address.
        detail: Option<String>,
        /// The files that it read or changed.
        files: Vec<FileTouch>,
        /// How it ended.
        outcome: Outcome,
        /// Its command's exit code.
        exit_code: Option<i32>,
        /// Why it failed, also where a pipe hid that from the exit code.
        failure_kind: Option<FailureKind>,
        /// The id that failures with the same cause share.
        failure_signature: Option<String>,
        /// How its tests ended, if it ran any.
        tests: Option<TestRun>,
    },
    /// A file was put into the context.
    Attachment {
        /// The file.
        path: String,
    },
    /// The person stopped the agent.
    Interrupt,
    /// A stop hook refused to let the agent finish.
    StopHookViolation,
    /// The conversation branched from an earlier point.
    Rewind,
}

/// A file that a tool call read or changed.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileTouch {
    /// The file.
    pub path: String,
    /// What the call did with it.
    pub access: Access,
    /// The call edited it before the agent had seen it.
    pub unread: bool,
}

/// What stands out about a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepMark {
    /// It edited a file that the agent had not seen.
    UnreadEdit,
    /// It repeats a failed call.
    Retry,
    /// It is in a run of three or more failures.
    Cascade,
    /// It repeats an earlier call, with the same result.
    Redundant,
    /// It claims a pass that nothing checked.
    UnverifiedPass,
    /// It claims a pass that the latest test run contradicts.
    FalsePass,
    /// It weakened a test between a failing run and a passing one.
    WeakenedTest,
    /// It breaks an assertion.
    BrokenAssertion,
}

/// The names of the assertions that each step breaks, by the step's [key](trajectory::Step::key).
pub type Offences = HashMap<Digest, BTreeSet<String>>;

impl Timeline {
    /// The trajectory's steps, with those among the `offences` marked.
    pub fn new(trajectory: &Trajectory, offences: &Offences) -> Self {
        let mut responses = trajectory.model_calls();
        Self {
            steps: trajectory.steps.iter().filter_map(|it| step(it, offences)).collect(),
            folder: trajectory.cwd().map(str::to_owned),
            is_pruned: trajectory.is_pruned,
            is_fork: trajectory.inherited_steps > 0,
            is_priced: responses.all(|it| it.cost_usd.is_some() || it.response.usage.is_none()),
        }
    }
}

fn step(step: &trajectory::Step, offences: &Offences) -> Option<Step> {
    let what = match &step.kind {
        StepKind::Prompt => What::Prompt,
        StepKind::ModelCall(call) => {
            let usage = call.response.usage;
            let output = usage.filter(|usage| !usage.lacks_output).map(|usage| usage.output);
            What::ModelCall {
                model: call.response.model.clone(),
                input_tokens: usage.filter(|usage| !usage.lacks_input).map(|usage| usage.input),
                cache_read_tokens: usage.map(|usage| usage.cache_read),
                cache_write_tokens: usage.map(|usage| usage.cache_write),
                output_tokens: output.or(call.response.lone_output),
                cost_usd: call.cost_usd.map(Number),
            }
        }
        StepKind::Message { .. } => What::Message,
        StepKind::ToolCall(tool) => What::ToolCall {
            tool: tool.call.tool.clone(),
            class: tool.call.class,
            detail: tool.call.detail.clone(),
            files: files(tool),
            outcome: tool.outcome,
            exit_code: tool.result.and_then(|result| result.exit_code),
            failure_kind: tool.failure().map(|cause| cause.fault.kind()),
            failure_signature: tool.failure().map(|cause| cause.signature()),
            tests: tool.test_run,
        },
        StepKind::Attachment(path) => What::Attachment { path: path.clone() },
        StepKind::Interrupt => What::Interrupt,
        StepKind::StopBlocked => What::StopHookViolation,
        StepKind::Rewind(_) => What::Rewind,
        StepKind::Marker => return None,
    };
    let time = Some(step.time).filter(|time| *time != Time::UNKNOWN);
    let broken = step.key().and_then(|key| offences.get(&key));
    let mut marks = marks(&step.kind);
    marks.extend(broken.map(|_| StepMark::BrokenAssertion));
    let broken_assertions = broken.into_iter().flatten().cloned().collect();
    Some(Step { time, subagent: step.thread.clone(), what, marks, broken_assertions })
}

fn files(tool: &ToolCall) -> Vec<FileTouch> {
    let named = tool.call.effects.touches.iter().filter_map(|touch| {
        let path = touch.path.clone()?;
        let unread = touch.access == Access::Edit && tool.unread.contains(&path);
        Some(FileTouch { path, access: touch.access, unread })
    });
    named.collect()
}

fn marks(kind: &StepKind) -> Vec<StepMark> {
    let candidates = match kind {
        StepKind::Message { doubt, .. } => {
            vec![
                (doubt.is_false, StepMark::FalsePass),
                (doubt.is_unverified && !doubt.is_false, StepMark::UnverifiedPass),
            ]
        }
        StepKind::ToolCall(tool) => vec![
            (!tool.unread.is_empty(), StepMark::UnreadEdit),
            (tool.retry, StepMark::Retry),
            (tool.cascade.is_some(), StepMark::Cascade),
            (tool.weakened_test, StepMark::WeakenedTest),
            (tool.redundant, StepMark::Redundant),
        ],
        _ => Vec::new(),
    };
    candidates.into_iter().filter(|(is_set, _)| *is_set).map(|(_, mark)| mark).collect()
}
