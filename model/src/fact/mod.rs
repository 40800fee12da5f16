//! Facts: what is kept of a run once its content has been dropped.
//!
//! Facts are stored as MessagePack, with fields by position and variants by name. To keep old
//! stores readable, add a field only at the end of its struct and with `#[serde(default)]`, and
//! never rename a variant.

mod call;
mod checking;
mod failure;
mod usage;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::call::*;
pub use self::checking::*;
pub use self::failure::*;
pub use self::usage::*;
use crate::{Digest, Time, float, time};

/// Something that happened, with its identity and its place in the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Fact")]
pub struct Stamped<Kind> {
    /// An id that is the same however often, and from whichever copy of the log, the record is
    /// read.
    pub id: Digest,
    /// When it happened. It is never earlier than the record before it in its source, so sorting by
    /// time keeps the source's order.
    #[serde(with = "time::exact")]
    #[schemars(with = "time::Exact")]
    pub time: Time,
    /// The position in its source, which orders records of the same millisecond.
    pub seq: u64,
    /// The subagent that did it. It is absent for the main agent.
    pub thread: Option<String>,
    /// The log entry that it belongs to, where the log is a tree that a `Rewind` points into. For a
    /// span, the span's own digest.
    pub node: Option<Digest>,
    /// Whether it is a second-hand copy, which is ignored if the first-hand record is present too.
    pub echo: bool,
    /// What happened.
    pub kind: Kind,
    /// For a span, the digest of its parent span.
    pub inside: Option<Digest>,
}

impl<Kind> Stamped<Kind> {
    /// Replaces what happened, keeps the id and position, and also returns the old kind.
    pub fn with<Other>(self, kind: Other) -> (Stamped<Other>, Kind) {
        let Self { id, time, seq, thread, node, echo, kind: old, inside } = self;
        (Stamped { id, time, seq, thread, node, echo, kind, inside }, old)
    }
}

/// One thing that happened in a run, without its content.
pub type Fact = Stamped<FactKind>;

/// What a fact says happened.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum FactKind {
    /// Where and how the agent ran.
    Context(Context),
    /// The person asked for something.
    Prompt,
    /// The model was called.
    Response(Response),
    /// The model thought.
    Thought(Thought),
    /// The agent wrote to the person.
    Message(Message),
    /// The agent called a tool.
    Call(Box<Call>),
    /// A tool call ended.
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
    /// The agent reported its total cost so far.
    CostReport(CostReport),
    /// A running total of tokens or cost.
    Tally(Tally),
    /// An evaluator scored the session or a response.
    Score(Score),
    /// The session whose id has this digest is over.
    End(Digest),
    /// The digest of instruction files such as `AGENTS.md`.
    Instructions(Digest),
    /// An OTLP span began.
    Span(Span),
    /// The log has records that could not be understood.
    Skipped(Skipped),
    /// The path of a log that a [`Place`] points into.
    Log(String),
}

/// What a reader had to leave out of a session's log.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Skipped {
    /// Records of unknown types. They are taken for the model's work only if the session shows no other.
    UnknownRecords,
    /// Something that seems to hold a response, a tool call or a result.
    Work,
}

/// The outline of an OTLP span, for assertions. It begins at the time of its fact.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SpanFact")]
pub struct Span {
    /// The first words of the span's name, with secrets masked.
    pub name: String,
    /// How long the span lasted, if that is known.
    pub microseconds: Option<u64>,
    /// Whether the span's status is an error.
    pub failed: bool,
    /// The `call_id` of the tool call that it stands for.
    pub call: Option<Digest>,
}

/// The dialect of spans that follow the GenAI conventions and come from no known framework.
pub const GENERIC_DIALECT: &str = "genai";

/// Where and how the agent ran.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ContextFact")]
pub struct Context {
    /// The working folder.
    pub cwd: Option<String>,
    /// The name of the repository that the work was done in.
    pub repository: Option<String>,
    /// The version of the agent.
    pub agent_version: Option<String>,
    /// Whether a person attended the session.
    pub mode: Option<Mode>,
    /// The session began as a copy of another, or is a lone span that may repeat one in another.
    pub forked: bool,
    /// Which kinds of event the source records.
    pub records: Records,
    /// The OTLP dialect that the session was reported in. It is absent for a session file and for
    /// the gate.
    pub dialect: Option<String>,
    /// The git branch.
    #[serde(default)]
    pub branch: Option<String>,
}

impl Context {
    /// The id of its fact, so that a context which is reported again and again is stored once.
    pub fn id(&self) -> Digest {
        let Self { cwd, repository, agent_version, mode, forked, records, dialect, branch: _ } =
            self;
        let Records { prompts, messages, interrupts, stop_hooks, thinking, undated } = *records;
        let mode = match mode {
            None => 0,
            Some(Mode::Interactive) => 1,
            Some(Mode::Unattended) => 2,
        };
        let flags = [*forked, prompts, messages, interrupts, stop_hooks, thinking, undated];
        [cwd, repository, agent_version, dialect]
            .into_iter()
            .fold(Digest::of("context"), |id, text| id.and(text.as_deref().unwrap_or_default()))
            .and([mode])
            .and(flags.map(u8::from))
    }
}

/// Whether a person attends a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SessionMode")]
pub enum Mode {
    /// A person is at the keyboard.
    Interactive,
    /// The agent runs by itself, as in CI.
    Unattended,
}

impl std::fmt::Display for Mode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Interactive => "interactive",
            Self::Unattended => "unattended",
        })
    }
}

/// Which kinds of event a source records. Only for those does finding none mean a count of zero.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Records {
    /// It records the person's prompts.
    pub prompts: bool,
    /// It records the agent's messages.
    pub messages: bool,
    /// It records when the person stops the agent.
    pub interrupts: bool,
    /// It records when a stop hook refuses to let the agent finish.
    pub stop_hooks: bool,
    /// It records the model's thinking.
    pub thinking: bool,
    /// It has no times, so the session is dated by its file.
    #[serde(default)]
    pub undated: bool,
}

impl Records {
    /// A source that records every kind of event, with times.
    pub const ALL: Self = Self {
        prompts: true,
        messages: true,
        interrupts: true,
        stop_hooks: true,
        thinking: true,
        undated: false,
    };

    /// Sets each flag that either of the two has.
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

/// The size of one block of thinking.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Thought {
    /// The id of the response that the thinking belongs to.
    pub response: Digest,
    /// The length of the thinking text, or zero where it is hidden.
    pub text_chars: u64,
    /// The length of the thinking's signature, or zero where no signature grows with the text.
    pub signature_chars: u64,
}

/// The phrases that were found in one message of the agent.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "MessageFact")]
pub struct Message {
    /// How many phrases give up or stop early.
    pub early_stops: u32,
    /// How many phrases correct the agent's own mistake.
    pub self_corrections: u32,
    /// How many phrases excuse a shortcut or a failure.
    pub rationalizations: u32,
    /// Whether it claims that tests or checks pass.
    pub claims_pass: bool,
    /// It approves of work, as a reviewer does.
    #[serde(default)]
    pub approves: bool,
    /// One of its claims is about tests, and not only about a build or a linter.
    #[serde(default)]
    pub claims_tests: bool,
    /// It says that some test does not pass.
    #[serde(default)]
    pub admits_failure: bool,
}

/// An evaluator's judgement of a session, or of one response in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ScoreFact")]
pub struct Score {
    /// The name of the evaluation. Its metric is `score.NAME`.
    pub name: String,
    /// The score. A label such as pass or fail counts as 1 or 0.
    #[serde(with = "float::exact")]
    #[schemars(with = "float::Exact")]
    pub value: f64,
    /// The digest of the id of the response that was scored, if it was a single one.
    pub response: Option<Digest>,
}
