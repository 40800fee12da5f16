//! Notices that an agent has changed its format, from the records that no reader has a use for.
//!
//! Agents add harmless types of record with most releases. So an unknown type counts as a change only if it looks like
//! the model's work, or if the file shows no such work in any type that is known.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// How many types are named for one file.
const MAX_TYPES: usize = 8;
/// A session that has only begun has a few records of no use, and no work yet.
const MIN_RECORDS_WITHOUT_WORK: u64 = 3;

/// What a file holds that is not read. It is saved in the file's bookmark.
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
}

impl Unread {
    /// Notes a record whose type its reader does not know.
    pub fn record(&mut self, kind: &str, record: &str) {
        // A quote inside a string is escaped, so this matches keys and never content.
        static WORK: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r#""role"\s*:\s*"assistant"|"(output_tokens|outputTokens|call_id)"\s*:"#;
            Regex::new(pattern).expect("the pattern is valid")
        });
        if WORK.is_match(record) { self.work(kind) } else { self.other(kind) }
    }

    /// Notes a type of record that may well be harmless.
    pub fn other(&mut self, kind: &str) {
        count(&mut self.other, "type", kind);
    }

    /// Notes a type of record or block that stands where the model's work does.
    pub fn work(&mut self, kind: &str) {
        count(&mut self.suspect, "type", kind);
    }

    /// Replaces the tables that were noted before.
    pub fn tables<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        self.suspect.retain(|what, _| !what.starts_with("table "));
        names.for_each(|name| count(&mut self.suspect, "table", name));
    }

    /// What suggests that the format has changed, such as ``type `reply` ``, and how often each was met.
    pub fn changes(&self) -> BTreeMap<String, u64> {
        let gives_nothing =
            !self.has_work && self.other.values().sum::<u64>() >= MIN_RECORDS_WITHOUT_WORK;
        let other = self.other.iter().filter(|_| gives_nothing);
        self.suspect.iter().chain(other).map(|(what, count)| (what.clone(), *count)).collect()
    }

    /// A warning, if there are changes that there were not `before`.
    pub fn news(&self, before: &BTreeMap<String, u64>) -> Option<String> {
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

/// Only what looks like an identifier is kept, as anything else may be content.
fn count(counts: &mut BTreeMap<String, u64>, noun: &str, name: &str) {
    let is_identifier = (1..=48).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let what =
        if is_identifier { format!("{noun} `{name}`") } else { format!("an unnamed {noun}") };
    if counts.len() < MAX_TYPES || counts.contains_key(&what) {
        *counts.entry(what).or_default() += 1;
    }
}
