//! Notices that an agent has changed its format, from the records that no reader has a use for.
//!
//! Agents add harmless record types in most releases. So an unknown type counts as a format change only if it looks
//! like the model's work (a response or a tool call), or if no known type in the file holds any such work.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use driftgate_model::fact::Skipped;
use regex::Regex;
use serde::{Deserialize, Serialize};

/// The most record types that each list of unread types keeps for one file.
const MAX_TYPES: usize = 8;
/// How many unknown records, with no work read, suggest a format change. A session that has just begun may have a few.
const MIN_RECORDS_WITHOUT_WORK: u64 = 3;

/// What a file holds that is not read. It is saved in the file's checkpoint.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Unread {
    /// The agent whose file it is.
    pub agent: Option<String>,
    /// Whether a response, a message, a tool call or a total has been read from the file.
    pub has_work: bool,
    /// Types of record, and tables, that seem to hold the model's work.
    suspect: BTreeMap<String, u64>,
    other: BTreeMap<String, u64>,
    /// Types of record that seem to hold the model's work, and that their reader could not parse.
    rejected: BTreeMap<String, u64>,
    /// What has been skipped since the last fact about that was emitted.
    untold: Option<Skipped>,
}

/// Whether a record of an unknown type looks like a response or a tool call.
pub(crate) fn looks_like_work(record: &str) -> bool {
    // A quote inside a string is escaped, so this matches keys and never content.
    static WORK: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#""role"\s*:\s*"assistant"|"type"\s*:\s*"(tool_use|toolCall)"|"(output_tokens|outputTokens|call_id|toolRequests)"\s*:"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    WORK.is_match(record)
}

/// Whether a broken record seems to have been a response, a call or a result.
///
/// This accepts more signs than [`looks_like_work`], which must not match harmless new types of record that
/// name a call.
pub(crate) fn may_have_held_work(record: &str) -> bool {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#""type"\s*:\s*"(assistant|assistant\.message|gemini|tool_result|item\.completed)"|"(toolCallId|toolCalls)"\s*:"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    looks_like_work(record) || SIGNS.is_match(record)
}

impl Unread {
    /// Notes a record whose type its reader does not know.
    pub fn record(&mut self, kind: &str, record: &str) {
        if looks_like_work(record) { self.work(kind) } else { self.other(kind) }
    }

    /// Notes a type of record that may well be harmless.
    pub fn other(&mut self, kind: &str) {
        count(&mut self.other, "type", kind);
        if self.gives_nothing() {
            self.untold = self.untold.max(Some(Skipped::UnknownRecords));
        }
    }

    /// Notes an unknown type of record or block that seems to hold the model's work.
    pub fn work(&mut self, kind: &str) {
        count(&mut self.suspect, "type", kind);
        self.lose_work();
    }

    /// Notes a record or block of a known type that holds the model's work in a shape that is not known.
    pub fn unknown_shape(&mut self, kind: &str) {
        count(&mut self.suspect, "new shape of", kind);
        self.lose_work();
    }

    /// Like [`Self::unknown_shape`], for a record that is already reported as a broken line and needs no
    /// [`Self::warning`].
    pub fn rejected(&mut self, kind: &str) {
        count(&mut self.rejected, "new shape of", kind);
        self.lose_work();
    }

    /// Notes that some of the model's work was not read, whether or not a format change is the cause.
    pub fn lose_work(&mut self) {
        self.untold = Some(Skipped::Work);
    }

    /// Takes what has been skipped since the last call.
    pub fn take_unreported(&mut self) -> Option<Skipped> {
        self.untold.take()
    }

    /// Whether the file has several unknown records and no work that could be read.
    fn gives_nothing(&self) -> bool {
        !self.has_work && self.other.values().sum::<u64>() >= MIN_RECORDS_WITHOUT_WORK
    }

    /// Replaces the tables that were noted before.
    pub fn tables<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        self.suspect.retain(|what, _| !what.starts_with("table "));
        names.for_each(|name| count(&mut self.suspect, "table", name));
    }

    /// The signs that the format has changed, such as ``type `reply` ``, and how often each was seen.
    pub fn changes(&self) -> BTreeMap<String, u64> {
        let other = self.other.iter().filter(|_| self.gives_nothing());
        self.suspect.iter().chain(other).map(|(what, count)| (what.clone(), *count)).collect()
    }

    /// The [`changes`](Self::changes), and the records that were rejected.
    pub fn all_changes(&self) -> BTreeMap<String, u64> {
        self.changes().into_iter().chain(self.rejected.clone()).collect()
    }

    /// A warning, if there are signs of a format change and they differ from `before`.
    pub fn warning(&self, before: &BTreeMap<String, u64>) -> Option<String> {
        let changes = self.changes();
        let names: Vec<&str> = changes.keys().map(String::as_str).collect();
        (!changes.is_empty() && changes != *before).then(|| {
            format!(
                "the format seems to have changed, so figures may be too low: this driftgate does not read {}",
                names.join(", ")
            )
        })
    }
}

/// Counts one occurrence of `name`. It is kept only if it looks like an identifier, as anything else may be content.
fn count(counts: &mut BTreeMap<String, u64>, noun: &str, name: &str) {
    let is_identifier = (1..=48).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let what = if is_identifier { format!("{noun} `{name}`") } else { format!("{noun} (unnamed)") };
    if counts.len() < MAX_TYPES || counts.contains_key(&what) {
        *counts.entry(what).or_default() += 1;
    }
}
