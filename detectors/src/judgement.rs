//! The result of judging one cohort's history.

use driftgate_model::finding::Finding;

use crate::breach::Breach;
use crate::standing::Standing;

#[derive(Debug, Default)]
pub struct Judgement {
    /// Past ones too, oldest first.
    pub findings: Vec<Finding>,
    pub standings: Vec<Standing>,
    /// What the next session would make or keep a blocking finding with.
    pub breaches: Vec<Breach>,
}
