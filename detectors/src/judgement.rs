//! The result of judging one cohort's history.

use driftgate_model::finding::Finding;

use crate::breach::Breach;
use crate::standing::Standing;

/// What the detectors make of a cohort's history.
#[derive(Debug, Default)]
pub struct Judgement {
    /// All findings, past ones included, oldest first.
    pub findings: Vec<Finding>,
    /// Where each watched metric stands.
    pub standings: Vec<Standing>,
    /// The metrics on which the next session could start or prolong a blocking finding.
    pub breaches: Vec<Breach>,
}
