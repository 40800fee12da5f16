//! Facts: what is kept of a run once its content has been dropped.
//!
//! Facts are stored as MessagePack, with fields by position and variants by name. To keep old
//! stores readable, add a field only at the end of its struct and with `#[serde(default)]`, and
//! never rename a variant.

mod call;
mod usage;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::call::*;
pub use self::usage::*;
use crate::{Digest, Time, float, time};

/// Something that happened, with its identity and its place in the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Fact")]
pub struct Stamped<Kind> {
    /// The same however often, and from whichever copy, the thing is read.
    pub id: Digest,
    /// Never earlier than the record before it in its source, so that sorting keeps that order.
    #[serde(with = "time::exact")]
    #[schemars(with = "time::Exact")]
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// The log has records that could not be understood.
    Skipped(Skipped),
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
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ContextFact")]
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

impl Context {
    /// The id of its fact, so that a context which is reported again and again is stored once.
    pub fn id(&self) -> Digest {
        let Self { cwd, repository, agent_version, mode, forked, records, dialect } = self;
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SessionMode")]
pub enum Mode {
    Interactive,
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

/// What a source would have written down had it happened. Only then does its absence mean zero.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

/// The size of one block of thinking.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Thought {
    /// The id of the [`Response`] that it belongs to.
    pub response: Digest,
    /// Zero where the text is hidden.
    pub text_chars: u64,
    /// Zero where there is no signature whose length follows the text's.
    pub signature_chars: u64,
}

/// What the agent's text held.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "MessageFact")]
pub struct Message {
    pub early_stops: u32,
    pub self_corrections: u32,
    pub rationalizations: u32,
    pub claims_pass: bool,
    /// It approves of work, as a reviewer does.
    #[serde(default)]
    pub approves: bool,
}

/// An evaluator's judgement of a session, or of one response in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ScoreFact")]
pub struct Score {
    pub name: String,
    #[serde(with = "float::exact")]
    #[schemars(with = "float::Exact")]
    pub value: f64,
    pub response: Option<Digest>,
}
