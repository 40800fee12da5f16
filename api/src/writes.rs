//! What is sent to be stored, and the receipts for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use driftgate_model::batch::Batch;
use schemars::JsonSchema;
use serde::ser::Error as _;
use serde::{Deserialize, Serialize, Serializer};

use crate::error::Result;

/// Batches of facts. Those that a reader has packed for the store are unpacked to travel.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Batches(pub Vec<Batch>);

impl Serialize for Batches {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let mut batches = self.0.clone();
        for part in batches.iter_mut().flat_map(|batch| &mut batch.parts) {
            if let Some(packed) = part.packed.take() {
                part.facts = rmp_serde::from_slice(&packed.bytes).map_err(S::Error::custom)?;
            }
        }
        batches.serialize(serializer)
    }
}

/// What the store holds after an ingest.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct IngestTotals {
    /// How many sessions of each agent are new or updated.
    pub changed: BTreeMap<String, usize>,
    /// How many sessions there are in all.
    pub sessions_in_store: usize,
}

/// The text of a file or a request.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    /// What errors call it.
    pub name: String,
    /// Its content.
    pub text: String,
}

impl Input {
    /// Reads a file, or for `-` the standard input.
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        // Windows has no path for the standard input.
        if cfg!(windows) && name == "-" {
            let text = std::io::read_to_string(std::io::stdin()).map_err(|cause| {
                driftgate_config::Error::Unreadable { path: path.to_owned(), cause }
            })?;
            return Ok(Self { name, text: text.trim_start_matches('\u{feff}').to_owned() });
        }
        let file = if name == "-" { Path::new("/dev/stdin") } else { path };
        Ok(Self { name, text: driftgate_config::read_text(file)? })
    }
}

/// What became of the outcomes that were recorded.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct OutcomesReceipt {
    /// How many are new.
    pub added: usize,
    /// How many took the place of another result.
    pub replaced: usize,
    /// How many were recorded already.
    pub unchanged: usize,
    /// The arms that they belong to.
    pub arms: BTreeSet<String>,
    /// The names of those that are neither a pass nor a fail.
    pub ungraded: Vec<String>,
    /// Ids that no session has yet. Their outcomes count for `pass` once one does.
    pub unknown_sessions: BTreeSet<String>,
}

/// The kinds of document that suites and reviews keep. Each is stored under its name in snake case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DocumentKind {
    /// The runs of suites.
    SuiteRuns,
    /// The errors that pre-flight knew before the work began.
    Snapshots,
    /// The latest verdicts of pre-flight.
    Preflights,
    /// The latest verdicts of the judges.
    Panels,
    /// What the judges made of a session's goals.
    Goals,
    /// The judges' answers, by the digest of their requests.
    Answers,
    /// The decisions of `route`.
    Routes,
}
