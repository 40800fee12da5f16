//! Tool calls, what they set out to do, and how they ended.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Checking, Failure, Place, TestOutput};
use crate::Digest;
use crate::display::display_as_serialized;

/// One use of a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CallFact")]
pub struct Call {
    /// The digest of the agent's own call id, which the result repeats.
    pub call_id: Digest,
    /// Shared by the calls that were issued together, none of which can be a reaction to another.
    pub group: Option<Digest>,
    /// The `call_id` of the script or tool that made this call.
    pub wrapper: Option<Digest>,
    /// The tool's name.
    pub tool: String,
    /// What kind of tool it is.
    pub class: ToolClass,
    /// The digest of the tool and its arguments, without descriptions and secrets. It is absent
    /// where the source hides the arguments.
    pub signature: Option<Digest>,
    /// The command, pattern or URL as one short line. `***` replaces every word that is on no
    /// allow-list.
    pub detail: Option<String>,
    /// What the call sets out to do.
    pub effects: Effects,
    /// Digests of the arguments, for assertions.
    #[serde(default)]
    pub arguments: Vec<Argument>,
    /// Each simple command of a shell line, shortened and masked like `detail`. It is empty if the
    /// line is a single command.
    #[serde(default)]
    pub commands: Vec<String>,
    /// Whether the call was masked by allow-list. The first release masked by pattern, which let
    /// secrets through.
    #[serde(default)]
    pub is_allow_listed: bool,
    /// Digests of words that assertions look for and that the command does not contain. They show
    /// that no mask hides those words.
    #[serde(default)]
    pub absent_words: Vec<u32>,
    /// Eight bits of a digest of the secrets that `signature` leaves out. That tells most secrets
    /// apart, but cannot confirm a guess, as one guess in 256 fits.
    #[serde(default)]
    pub secret_hint: Option<u8>,
    /// What it has to do with tests and other checks. It is absent from what the first release read.
    #[serde(default)]
    pub checking: Option<Checking>,
}

impl Call {
    /// The signature with the hint. Calls that differ only in a secret share it one time in 256.
    pub fn hinted_signature(&self) -> Option<Digest> {
        let signature = self.signature?;
        Some(self.secret_hint.map_or(signature, |hint| signature.and([hint])))
    }
}

/// One argument of a call, as short digests that an expected value can be compared with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Argument {
    /// The argument's name, which is empty for a bare value.
    pub name: String,
    /// The digest of the whole value.
    pub whole: u32,
    /// For a list or an object, a digest of each element with its path. It is absent if there were
    /// too many.
    pub parts: Option<Vec<u32>>,
    /// How much of the value the digests cover.
    #[serde(default, skip_serializing_if = "Coverage::is_whole")]
    pub coverage: Coverage,
}

/// How much of an argument its digests stand for.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Coverage {
    /// Equal digests mean equal values.
    #[default]
    Whole,
    /// Secrets were left out, so values with equal digests may differ in their secrets.
    WithoutSecrets,
    /// The digests were dropped, as they may have covered a secret.
    Nothing,
}

impl Coverage {
    /// Whether equal digests mean equal values.
    pub fn is_whole(&self) -> bool {
        *self == Self::Whole
    }
}

/// The kind of a tool, whatever its agent calls it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ToolClass {
    /// Reads a file.
    Read,
    /// Searches for files or text.
    Search,
    /// Changes a file in place.
    Edit,
    /// Writes a whole file.
    Write,
    /// Runs a command.
    Shell,
    /// Code that calls other tools.
    Script,
    /// Waits for work that an earlier call started.
    Poll,
    /// Hands work to a subagent.
    Delegate,
    /// Fetches from or searches the web.
    Web,
    /// Keeps the agent's own plans and lists, or asks the person a question.
    Bookkeeping,
    /// Any tool that is not recognised.
    Other,
}

display_as_serialized!(ToolClass);

/// What a call sets out to do, whichever tool it goes through.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Effects {
    /// The files that the call reads or changes.
    pub touches: Vec<Touch>,
    /// How many searches the call makes.
    pub searches: u32,
    /// Whether the call ends by running a program that is more than a read, a search or an edit.
    pub runs: bool,
    /// Whether the call changes files that `touches` does not name, as `git checkout` or a
    /// formatter does.
    pub changes_files: bool,
    /// When exit code 1 means only that a search found nothing.
    pub no_match: NoMatch,
    /// Whether the call is meant to be repeated.
    #[serde(default)]
    pub pace: Pace,
}

/// Whether a call is meant to be repeated, so that repeating it is no loop.
#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Pace {
    /// It keeps a task list and is not meant to be repeated. A `pending` in its output is the
    /// agent's own word, and no sign of waiting.
    Notes,
    /// An ordinary call, which is not meant to be repeated.
    #[default]
    Once,
    /// It may be repeated while it succeeds: it checks on progress, or moves by a step, as
    /// scrolling does.
    Steps,
    /// It may be repeated even when it fails: it sleeps, or tests whether something is ready.
    Waits,
}

/// When a command's exit code 1 only means that a search found nothing.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NoMatch {
    /// Exit code 1 is a failure.
    #[default]
    Never,
    /// When the output is empty, as any other command in the chain would have printed its error.
    IfSilent,
    /// When no file was missing, as nothing else in the chain can fail.
    IfFilesExist,
}

/// One file that a call reads or changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Touch {
    /// What the call does to the file.
    pub access: Access,
    /// The file's path, unless it is hidden or computed. The path of a read may contain `*`.
    pub path: Option<String>,
}

/// What a call does to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Reads it.
    Read,
    /// A change in place, which needs knowledge of the file.
    Edit,
    /// Creates it, or replaces all of it.
    Write,
    /// Adds to its end.
    Append,
    /// Removes it.
    Delete,
    /// The first half of a move or copy. The next touch is its `CopyTo`.
    CopyFrom,
    /// The destination of a move or copy.
    CopyTo,
}

impl Access {
    /// Whether it counts in the `edits` metric.
    pub fn is_edit(self) -> bool {
        matches!(self, Self::Edit | Self::Write | Self::Append | Self::Delete)
    }
}

/// How a tool call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CallResult {
    /// The `call_id` of the call that ended.
    pub call_id: Digest,
    /// Whether the call succeeded.
    pub status: Status,
    /// The exit code, if the call ran a command and the source gives it.
    pub exit_code: Option<i32>,
    /// The digest of the output, unless the source hides it.
    pub output: Option<Digest>,
    /// Whether the output was empty.
    pub silent: bool,
    /// The output says that a file or folder does not exist.
    pub missing_file: bool,
    /// The digest of the output without the parts that differ on every run, such as times. It is
    /// set for a possible failure, and for output that holds timings.
    #[serde(default)]
    pub gist: Option<Digest>,
    /// The output says that something is not done yet.
    #[serde(default)]
    pub pending: bool,
    /// The failure that the output shows.
    #[serde(default)]
    pub failure: Option<Failure>,
    /// What the output says of tests.
    #[serde(default)]
    pub tests: Option<TestOutput>,
    /// For a failure, where it stands in the session's logs.
    #[serde(default)]
    pub place: Option<Place>,
}

impl CallResult {
    /// A result with only a status, and nothing known about the output.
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
            failure: None,
            tests: None,
            place: None,
        }
    }

    /// Whether the call failed, or its output shows that something in it did.
    pub fn may_have_failed(&self) -> bool {
        self.status == Status::Failed
            || self.failure.is_some()
            || self.tests.is_some_and(|tests| tests.failed)
    }
}

/// Whether a tool call succeeded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CallStatus")]
pub enum Status {
    /// It succeeded.
    Ok,
    /// The tool says that it would only repeat its earlier answer.
    Unchanged,
    /// It ended in an error.
    Failed,
    /// A person, or a rule of theirs, did not allow it.
    Refused,
    /// It was interrupted, or dropped because a sibling failed.
    Cancelled,
    /// It ended, and the source does not say how.
    Unknown,
}
