//! A minted question, and the families that questions come in.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A question is taken to draw a reader's eye to this many lines on each side of it.
pub(crate) const NEAR: u32 = 20;
/// A question names this many places at its other end, and counts the rest.
pub(super) const MAX_PLACES: usize = 3;

/// A question that names both ends of a possible defect.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    /// Its id, which is the same on every run.
    pub id: String,
    /// The kind of defect that it looks for.
    pub family: Family,
    /// The rule that minted it.
    pub rule: String,
    /// The changed line that it is about.
    #[serde(flatten)]
    pub place: Place,
    /// The question in words.
    pub question: String,
    /// The places at its other end.
    pub others: Vec<Place>,
    /// The builder's tool calls that it rests on.
    pub calls: Vec<Call>,
}

/// A line of a file after the change, or of a deleted file before it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    /// The path from the repository's top folder.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

/// One of a session's tool calls.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// The session's id.
    pub session: String,
    /// The call's number in the session, from 1.
    pub call: usize,
}

/// The kinds of defect that questions look for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    /// The change does not do what the task asks.
    Spec,
    /// The builder worked without looking or checking.
    Trajectory,
    /// A symbol and its users disagree.
    Contract,
    /// A constant has copies, or a limit is not applied.
    Enforcement,
    /// Code that was left alone relies on what changed.
    State,
    /// Outside input reaches something that it should not.
    Security,
    /// Anything else in the changed lines.
    Hunk,
}

impl Family {
    /// The most questions that the family asks of one change.
    pub fn budget(self) -> usize {
        match self {
            Self::Spec => 40,
            Self::Trajectory | Self::Contract | Self::Enforcement => 12,
            Self::State | Self::Security | Self::Hunk => 8,
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Place {
    pub(crate) fn new(file: &str, line: u32) -> Self {
        Self { file: file.to_owned(), line }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Names places in a sentence, as in "a.rs:1, b.rs:2, c.rs:3 and 4 more".
pub(super) fn listed(places: &[Place]) -> String {
    let mut names = Vec::from_iter(places.iter().take(MAX_PLACES).map(Place::to_string));
    if places.len() > MAX_PLACES {
        names.push(format!("{} more", places.len() - MAX_PLACES));
    }
    let last = names.pop().unwrap_or_default();
    if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) }
}
