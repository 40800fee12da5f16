//! Events: what a source says happened, still borrowing its text.

use crate::batch::Lineage;
use crate::fact::{FactKind, Stamped, Status};
use crate::{Digest, SessionKey};

pub type Event<'a> = Stamped<EventKind<'a>>;

#[derive(Debug)]
pub enum EventKind<'a> {
    /// Something that holds no content to begin with.
    Fact(FactKind),
    /// Text that the agent wrote for the person.
    Text(&'a str),
    Call(ToolCall<'a>),
    Result(ToolResult<'a>),
}

#[derive(Debug, Clone, Copy)]
pub struct ToolCall<'a> {
    pub call_id: Digest,
    pub group: Option<Digest>,
    pub wrapper: Option<Digest>,
    pub tool: &'a str,
    pub arguments: Arguments<'a>,
    /// The folder that relative paths start from.
    pub cwd: Option<&'a str>,
}

#[derive(Debug, Clone, Copy)]
pub enum Arguments<'a> {
    /// The source does not give them.
    Hidden,
    /// JSON as the model wrote it, which may be of any shape, or not JSON at all.
    Json(&'a str),
    /// Free text, such as a patch or a script.
    Text(&'a str),
}

#[derive(Debug, Clone, Copy)]
pub struct ToolResult<'a> {
    pub call_id: Digest,
    pub status: Status,
    pub exit_code: Option<i32>,
    /// The output, without the exit code and timings that the agent wraps around it.
    pub output: Option<&'a str>,
}

/// Receives what a source yields.
pub trait Sink {
    fn event(&mut self, session: &SessionKey, event: Event<'_>);

    fn lineage(&mut self, session: &SessionKey, lineage: Lineage);

    /// Says that what was logged as a session of its own is part of `parent`: a subagent, or a trace.
    fn part_of(&mut self, session: &SessionKey, parent: &SessionKey);
}
