//! The part of a cohort's judgement that the gate remembers between calls.

use driftgate_detectors::{Breach, Judgement};
use serde::{Deserialize, Serialize};

/// How a cohort stands.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Outlook {
    /// What the active blocking finding says.
    pub(crate) degraded: Option<String>,
    pub(crate) breaches: Vec<Breach>,
}

impl From<Judgement> for Outlook {
    fn from(Judgement { findings, breaches, .. }: Judgement) -> Self {
        Self {
            degraded: findings
                .into_iter()
                .rfind(|finding| finding.blocks())
                .map(|finding| finding.message),
            breaches,
        }
    }
}
