//! Facts: what is kept of a run once its content has been dropped.
//!
//! Facts are stored as MessagePack, with fields by position and variants by name. To keep old
//! stores readable, add a field only at the end of its struct and with `#[serde(default)]`, and
//! never rename a variant.

use serde::{Deserialize, Serialize};

use crate::{Digest, Time};

/// Something that happened, with its identity and its place in the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stamped<Kind> {
    /// The same however often, and from whichever copy, the thing is read.
    pub id: Digest,
    /// Never earlier than the record before it in its source, so that sorting keeps that order.
    pub time: Time,
    /// The position in its source, which orders records of the same millisecond.
    pub seq: u64,
    /// The subagent that did it, or `None` for the main agent.
    pub thread: Option<String>,
    /// The entry it belongs to, where the log is a tree that a [`FactKind::Rewind`] points into.
    pub node: Option<Digest>,
    /// A second-hand copy, which gives way to the first-hand record where both are present.
    pub echo: bool,
    pub kind: Kind,
    /// For a span, whose own digest is then its `node`, that of its parent.
    pub inside: Option<Digest>,
}

impl<Kind> Stamped<Kind> {
    /// Swaps what happened, and keeps the stamp.
    pub fn with<Other>(self, kind: Other) -> (Stamped<Other>, Kind) {
        let Self { id, time, seq, thread, node, echo, kind: old, inside } = self;
        (Stamped { id, time, seq, thread, node, echo, kind, inside }, old)
    }
}

pub type Fact = Stamped<FactKind>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum FactKind {
    Context(Context),
    /// The person asked for something.
    Prompt,
    Response(Response),
    Thought(Thought),
    Message(Message),
    Call(Box<Call>),
    Result(CallResult),
    /// A file entered the model's context without a tool call.
    Attachment(String),
    /// The person stopped the agent.
    Interrupt,
    /// A stop hook refused to let the agent finish.
    StopBlocked,
    /// The conversation went back to this node, or to its very start, and branched from there.
    Rewind(Option<Digest>),
    /// A node that holds nothing else of interest.
    Marker,
    CostReport(CostReport),
    Tally(Tally),
    Score(Score),
    /// The session whose id has this digest is over.
    End(Digest),
    /// The digest of instruction files such as `AGENTS.md`.
    Instructions(Digest),
    Span(Span),
}

/// The outline of an OTLP span, for assertions. It begins at the time of its fact.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// Its first words, with secrets masked.
    pub name: String,
    pub microseconds: Option<u64>,
    pub failed: bool,
    /// The `call_id` of the tool call that it stands for.
    pub call: Option<Digest>,
}

/// The dialect of spans that follow the GenAI conventions and come from no known framework.
pub const GENERIC_DIALECT: &str = "genai";

/// Where and how the agent ran.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Context {
    pub cwd: Option<String>,
    /// The name of the repository that the work was done in.
    pub repository: Option<String>,
    pub agent_version: Option<String>,
    pub mode: Option<Mode>,
    /// The session began as a copy of another, or is a lone span that may repeat one in another.
    pub forked: bool,
    pub records: Records,
    /// The OTLP dialect that it was told in. `None` for a session file, and for the gate.
    pub dialect: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Interactive,
    Unattended,
}

/// What a source would have written down had it happened. Only then does its absence mean zero.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Records {
    pub prompts: bool,
    pub messages: bool,
    pub interrupts: bool,
    pub stop_hooks: bool,
    pub thinking: bool,
    /// It has no times, and is dated by its file.
    #[serde(default)]
    pub undated: bool,
}

impl Records {
    pub const ALL: Self = Self {
        prompts: true,
        messages: true,
        interrupts: true,
        stop_hooks: true,
        thinking: true,
        undated: false,
    };

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self {
            prompts: self.prompts || other.prompts,
            messages: self.messages || other.messages,
            interrupts: self.interrupts || other.interrupts,
            stop_hooks: self.stop_hooks || other.stop_hooks,
            thinking: self.thinking || other.thinking,
            undated: self.undated || other.undated,
        }
    }
}

/// One call to the model.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub usage: Option<Usage>,
    /// The cost as the agent reported it.
    pub cost_usd: Option<f64>,
    /// The usage was logged before the response ended, so its output count is too low.
    pub partial: bool,
    /// Had the model thought, the source would hold a [`Thought`] for it.
    pub shows_thoughts: bool,
    /// Upkeep such as compaction: it costs money, but says nothing of how the agent works.
    pub upkeep: bool,
    /// The digest of the provider's id for it, by which a score may name it.
    pub response_id: Option<Digest>,
    /// The sender had the usage, but dropped it to stay within a limit.
    pub usage_dropped: bool,
    /// Its output tokens, where the source gives no other count for a single response.
    #[serde(default)]
    pub lone_output: Option<u64>,
}

/// Token counts. `input`, `cache_read` and `cache_write` do not overlap.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour, which costs more.
    pub cache_write_1h: u64,
    pub output: u64,
    /// The part of `output` that was reasoning.
    pub reasoning: Option<u64>,
    /// Served in fast mode, at a premium.
    pub fast: bool,
    /// Served from the United States only, at a premium.
    pub us_only: bool,
}

impl Usage {
    pub fn all_input(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

/// The size of one block of thinking.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thought {
    /// The id of the [`Response`] that it belongs to.
    pub response: Digest,
    /// Zero where the text is hidden.
    pub text_chars: u64,
    /// Zero where there is no signature whose length follows the text's.
    pub signature_chars: u64,
}

/// What the agent's text held.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub early_stops: u32,
    pub self_corrections: u32,
    pub rationalizations: u32,
    pub claims_pass: bool,
    /// It approves of work, as a reviewer does.
    #[serde(default)]
    pub approves: bool,
}

/// One use of a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The digest of the agent's own call id, which the result repeats.
    pub call_id: Digest,
    /// Calls that share this were issued together, so none is a reaction to another.
    pub group: Option<Digest>,
    /// The `call_id` of the script or tool that made this call.
    pub wrapper: Option<Digest>,
    pub tool: String,
    pub class: ToolClass,
    /// The tool and its arguments, descriptions aside. `None` where the source hides arguments.
    pub signature: Option<Digest>,
    /// The command or pattern: one line, bounded, with secrets masked.
    pub detail: Option<String>,
    pub effects: Effects,
    #[serde(default)]
    pub arguments: Vec<Argument>,
    /// Each simple command of a shell line, bounded and masked as `detail` is. Empty where that is all of it.
    #[serde(default)]
    pub commands: Vec<String>,
}

/// One argument, as short digests that an expected value can be held against. A bare value has no name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    pub name: String,
    pub whole: u32,
    /// For a list or an object, each thing in it with its place. `None` if those were too many.
    pub parts: Option<Vec<u32>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolClass {
    Read,
    Search,
    Edit,
    Write,
    Shell,
    /// Code that calls other tools.
    Script,
    /// Waits for work that an earlier call started.
    Poll,
    Delegate,
    Web,
    Bookkeeping,
    Other,
}

/// What a call sets out to do, whichever tool it goes through.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effects {
    pub touches: Vec<Touch>,
    pub searches: u32,
    /// It ends by running a program that is more than a read, a search or an edit.
    pub runs: bool,
    /// It changes files that `touches` does not name, as `git checkout` or a formatter does.
    pub changes_files: bool,
    pub no_match: NoMatch,
    #[serde(default)]
    pub pace: Pace,
}

/// Whether a call is meant to be made over and over.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Pace {
    #[default]
    Once,
    /// As long as it succeeds: it looks at how something is getting on, or moves it by a step, as scrolling does.
    Steps,
    /// Whether or not it succeeds: it sleeps, or tests whether something is ready.
    Waits,
}

/// When a command's exit code 1 only means that a search found nothing.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum NoMatch {
    #[default]
    Never,
    /// Another command in the chain may have failed, but would have said so.
    IfSilent,
    /// Nothing else in the chain can fail, short of a missing file.
    IfFilesExist,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Touch {
    pub access: Access,
    /// `None` where the path is hidden or computed. A read's path may hold `*`.
    pub path: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    /// A change in place, which needs knowledge of the file.
    Edit,
    Write,
    Append,
    Delete,
    /// The first half of a move or copy. The next touch is its `CopyTo`.
    CopyFrom,
    CopyTo,
}

impl Access {
    /// Whether it counts in the `edits` metric.
    pub fn is_edit(self) -> bool {
        matches!(self, Self::Edit | Self::Write | Self::Append | Self::Delete)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallResult {
    pub call_id: Digest,
    pub status: Status,
    pub exit_code: Option<i32>,
    /// `None` where the source hides the output.
    pub output: Option<Digest>,
    pub silent: bool,
    /// The output says that a file or folder does not exist.
    pub missing_file: bool,
    /// For what may be a failure or is timed, the digest of its output without the parts that differ on every run.
    #[serde(default)]
    pub gist: Option<Digest>,
    /// The output says that something is not done yet.
    #[serde(default)]
    pub pending: bool,
}

impl CallResult {
    /// One that says nothing of its output.
    pub fn bare(call_id: Digest, status: Status) -> Self {
        Self {
            call_id,
            status,
            exit_code: None,
            output: None,
            silent: false,
            missing_file: false,
            gist: None,
            pending: false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Ok,
    /// The tool says that it would only repeat its earlier answer.
    Unchanged,
    Failed,
    /// A person, or a rule of theirs, did not allow it.
    Refused,
    /// It was interrupted, or dropped because a sibling failed.
    Cancelled,
    /// It ended, and the source does not say how.
    Unknown,
}

/// The agent's own running total for the whole session.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CostReport {
    pub cost_usd: f64,
    /// All the input tokens that the total covers, which shows whether it is up to date.
    pub input_tokens: u64,
}

/// One point of an OTLP metric, or a total that a log ends with. The points of one series are running totals, so the largest counts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub series: Digest,
    pub of: TallyOf,
    pub model: Option<String>,
    pub amount: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TallyOf {
    /// Without the cache.
    Input,
    /// With the cache.
    AllInput,
    CacheRead,
    CacheWrite,
    Output,
    /// A part of the output.
    Reasoning,
    /// Reasoning that the output's count leaves out.
    ReasoningBesideOutput,
    CostUsd,
}

/// An evaluator's judgement of a session, or of one response in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub name: String,
    pub value: f64,
    pub response: Option<Digest>,
}
