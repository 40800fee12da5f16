//! Tool calls, what they set out to do, and how they ended.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::display::display_as_serialized;

/// One use of a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CallFact")]
pub struct Call {
    /// The digest of the agent's own call id, which the result repeats.
    pub call_id: Digest,
    /// Calls that share this were issued together, so none is a reaction to another.
    pub group: Option<Digest>,
    /// The `call_id` of the script or tool that made this call.
    pub wrapper: Option<Digest>,
    pub tool: String,
    pub class: ToolClass,
    /// The tool and its arguments, descriptions and secrets aside. `None` where the source hides arguments.
    pub signature: Option<Digest>,
    /// The command, pattern or URL: one line, bounded, with `***` for all that is on no allow-list.
    pub detail: Option<String>,
    pub effects: Effects,
    #[serde(default)]
    pub arguments: Vec<Argument>,
    /// Each simple command of a shell line, bounded and masked as `detail` is. Empty where that is all of it.
    #[serde(default)]
    pub commands: Vec<String>,
    /// It was masked by allow-list. The first release masked by pattern, which let secrets through.
    #[serde(default)]
    pub is_allow_listed: bool,
    /// Digests of words that assertions look for, and that are not in the command, so no mask hides them.
    #[serde(default)]
    pub absent_words: Vec<u32>,
    /// Eight bits of the known secrets that `signature` leaves out. One in 256 of all guesses fits them.
    #[serde(default)]
    pub secret_hint: Option<u8>,
}

impl Call {
    /// The signature with the hint. Calls that differ only in a secret share it one time in 256.
    pub fn hinted_signature(&self) -> Option<Digest> {
        let signature = self.signature?;
        Some(self.secret_hint.map_or(signature, |hint| signature.and([hint])))
    }
}

/// One argument, as short digests that an expected value can be held against. A bare value has no name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Argument {
    pub name: String,
    pub whole: u32,
    /// For a list or an object, each thing in it with its place. `None` if those were too many.
    pub parts: Option<Vec<u32>>,
    #[serde(default, skip_serializing_if = "Coverage::is_whole")]
    pub coverage: Coverage,
}

/// How much of an argument its digests stand for.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Coverage {
    #[default]
    Whole,
    /// Equal digests leave open whether the secrets were equal too.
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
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

display_as_serialized!(ToolClass);

/// What a call sets out to do, whichever tool it goes through.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Pace {
    /// Never: it keeps a list of tasks, so a `pending` in its answer is the agent's own word.
    Notes,
    #[default]
    Once,
    /// As long as it succeeds: it looks at how something is getting on, or moves it by a step, as scrolling does.
    Steps,
    /// Whether or not it succeeds: it sleeps, or tests whether something is ready.
    Waits,
}

/// When a command's exit code 1 only means that a search found nothing.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NoMatch {
    #[default]
    Never,
    /// Another command in the chain may have failed, but would have said so.
    IfSilent,
    /// Nothing else in the chain can fail, short of a missing file.
    IfFilesExist,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Touch {
    pub access: Access,
    /// `None` where the path is hidden or computed. A read's path may hold `*`.
    pub path: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CallStatus")]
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
