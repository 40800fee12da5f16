//! Why a tool call failed, as a class and never as text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::display::display_as_serialized;

/// What a call's output shows of its failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "FailureFact")]
pub struct Failure {
    /// What went wrong.
    pub fault: Fault,
    /// A short digest of the error's wording, where one fault has many causes. Otherwise zero.
    pub wording: u16,
    /// The [`program_hint`] of the program that the error names.
    pub blamed: Option<u8>,
}

/// Eight bits of a digest of a program's name. That picks it out of one command line, but cannot
/// confirm a guess, in case a password was typed in its place.
pub fn program_hint(name: &str) -> u8 {
    crate::Digest::of(name.to_ascii_lowercase()).0 as u8
}

/// Where a record stands in a session's logs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    /// The [`log_id`] of the file, whose path is in a [`FactKind::Log`](super::FactKind::Log).
    pub log: u32,
    /// The line, from 1. It is absent in a database, and in a document of many lines.
    pub line: Option<u64>,
}

/// The short id by which a [`Place`] names its file.
pub fn log_id(path: &str) -> u32 {
    crate::Digest::of(path).0 as u32
}

/// What went wrong in a call, as finely as the advice for it needs.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum Fault {
    /// The agent tried to change a file that it had not read.
    NotRead,
    /// The text that an edit replaces is not in the file.
    TextNotFound,
    /// The text that an edit replaces is in the file several times.
    NotUnique,
    /// The file has changed since the agent read it.
    StaleFile,
    /// A file is too large to be read at once.
    TooLarge,
    /// A program is not installed, or not on the path.
    MissingProgram,
    /// A project has no script or task of that name.
    MissingTask,
    /// A test runner found no test to run.
    NoTests,
    /// A library cannot be imported.
    MissingModule,
    /// A file or folder does not exist.
    MissingFile,
    /// A shell pattern matched no file.
    UnmatchedGlob,
    /// Something else does not exist, such as a branch, a page or a skill.
    MissingOther,
    /// A program does not take that subcommand, flag or value.
    BadUsage,
    /// A tool does not take those arguments.
    BadArguments,
    /// The shell cannot parse the command.
    ShellSyntax,
    /// The system or a sandbox did not allow it.
    Denied,
    /// A service wants a login.
    Unauthorized,
    /// It took too long.
    Timeout,
    /// A host could not be reached, or failed.
    Network,
    /// A service refused because of too many requests.
    RateLimit,
    /// Git found a conflict, or refused a push or a merge.
    Conflict,
    /// Code does not compile or type-check.
    Build,
    /// A linter or a formatter objected.
    Lint,
    /// A test failed.
    Test,
    /// None of these.
    Other,
}

/// The class of a failure that users see.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The agent tried to change a file that it had not read.
    NotRead,
    /// The text that an edit replaces is not in the file.
    TextNotFound,
    /// The text that an edit replaces is in the file several times.
    NotUnique,
    /// The file has changed since the agent read it.
    StaleFile,
    /// A file is too large to be read at once.
    TooLarge,
    /// A program, file, module or other thing does not exist.
    NotFound,
    /// A program or tool was called in a way that it does not take.
    Usage,
    /// It was not allowed, or needs a login.
    Permission,
    /// It took too long.
    Timeout,
    /// A host could not be reached, or failed.
    Network,
    /// A service refused because of too many requests.
    RateLimit,
    /// Git found a conflict, or refused a push or a merge.
    Conflict,
    /// Code does not compile or type-check.
    Build,
    /// A linter or a formatter objected.
    Lint,
    /// A test failed.
    Test,
    /// None of these, or the log does not show why.
    Other,
}

display_as_serialized!(FailureKind);

impl Fault {
    /// The class that it belongs to.
    pub fn kind(self) -> FailureKind {
        match self {
            Self::NotRead => FailureKind::NotRead,
            Self::TextNotFound => FailureKind::TextNotFound,
            Self::NotUnique => FailureKind::NotUnique,
            Self::StaleFile => FailureKind::StaleFile,
            Self::TooLarge => FailureKind::TooLarge,
            Self::MissingProgram
            | Self::MissingTask
            | Self::MissingModule
            | Self::MissingFile
            | Self::UnmatchedGlob
            | Self::NoTests
            | Self::MissingOther => FailureKind::NotFound,
            Self::BadUsage | Self::BadArguments | Self::ShellSyntax => FailureKind::Usage,
            Self::Denied | Self::Unauthorized => FailureKind::Permission,
            Self::Timeout => FailureKind::Timeout,
            Self::Network => FailureKind::Network,
            Self::RateLimit => FailureKind::RateLimit,
            Self::Conflict => FailureKind::Conflict,
            Self::Build => FailureKind::Build,
            Self::Lint => FailureKind::Lint,
            Self::Test => FailureKind::Test,
            Self::Other => FailureKind::Other,
        }
    }
}
