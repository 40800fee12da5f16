//! The part of a cohort's judgement that the gate remembers between calls.

use driftgate_detectors::{Breach, Judgement};
use serde::{Deserialize, Serialize};

/// Whether a cohort has drifted, and on which metrics.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Outlook {
    /// The message of the active blocking finding, if there is one.
    pub(crate) degraded: Option<String>,
    /// The metrics on which a running session is compared with the baseline.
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
