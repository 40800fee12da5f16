//! Events: what a source says happened, still borrowing its text.

use crate::batch::Lineage;
use crate::fact::{FactKind, Stamped, Status};
use crate::{Digest, SessionKey};

/// Something that a source reported, with its id and its place in the run.
pub type Event<'a> = Stamped<EventKind<'a>>;

/// What an event says happened. Its text is borrowed, and is dropped when it becomes a fact.
#[derive(Debug)]
pub enum EventKind<'a> {
    /// Something that holds no content to begin with.
    Fact(FactKind),
    /// Text that the agent wrote for the person.
    Text(&'a str),
    /// The agent called a tool.
    Call(ToolCall<'a>),
    /// A tool call ended.
    Result(ToolResult<'a>),
}

/// A tool call with its arguments still in full.
#[derive(Debug, Clone, Copy)]
pub struct ToolCall<'a> {
    /// The digest of the agent's own id for the call.
    pub call_id: Digest,
    /// Shared by the calls that were issued together.
    pub group: Option<Digest>,
    /// The `call_id` of the script or tool that made this call.
    pub wrapper: Option<Digest>,
    /// The tool's name.
    pub tool: &'a str,
    /// What the tool was given.
    pub arguments: Arguments<'a>,
    /// The folder that relative paths start from.
    pub cwd: Option<&'a str>,
}

/// The arguments of a tool call, in the form that the source gives.
#[derive(Debug, Clone, Copy)]
pub enum Arguments<'a> {
    /// The source does not give them.
    Hidden,
    /// JSON as the model wrote it, which may be of any shape, or not JSON at all.
    Json(&'a str),
    /// Free text, such as a patch or a script.
    Text(&'a str),
}

/// The end of a tool call, with its output still in full.
#[derive(Debug, Clone, Copy)]
pub struct ToolResult<'a> {
    /// The `call_id` of the call that ended.
    pub call_id: Digest,
    /// How the call ended.
    pub status: Status,
    /// The exit code, if the call ran a command and the source gives it.
    pub exit_code: Option<i32>,
    /// The output, without the exit code and timings that the agent wraps around it.
    pub output: Option<&'a str>,
}

/// Receives what a source yields.
pub trait Sink {
    /// Receives one event of a session.
    fn event(&mut self, session: &SessionKey, event: Event<'_>);

    /// Receives a fingerprint by which the session's forks are found.
    fn lineage(&mut self, session: &SessionKey, lineage: Lineage);

    /// Says that what was logged as a session of its own is part of `parent`: a subagent, or a trace.
    fn part_of(&mut self, session: &SessionKey, parent: &SessionKey);
}
