//! An episode: a stretch of sessions in which one detector sees some metrics deviate from their baselines.

use driftgate_model::finding::{Cause, Direction, Evidence, Factor, Observation, Severity, State};
use serde::{Deserialize, Serialize};

use crate::baseline::Baseline;
use crate::tool_use::ToolShift;

/// An episode in progress, with its baselines frozen as they were when it fired.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct OpenEpisode {
    /// The detector's index in the registry.
    pub detector: usize,
    pub severity: Severity,
    pub explained_by: Option<Factor>,
    /// Whether the episode is a further decline during an incident, and so gets a finding of its own.
    pub is_separate: bool,
    /// The first of the sessions that the alarm tested.
    pub first: usize,
    /// The session at which the detector fired.
    pub flagged: usize,
    /// The session at which the change most likely began, which may be before it became detectable.
    pub likely_start: usize,
    pub causes: Vec<Cause>,
    /// The model and effort of the session at which the detector fired.
    pub model: Option<[String; 2]>,
    pub members: Vec<Member>,
    pub tool: Option<ToolShift>,
}

/// One metric in an episode.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Member {
    pub series: usize,
    pub side: Direction,
    pub baseline: Baseline,
    pub centre: f64,
    /// The mean z-score of the sessions that raised the alarm, positive in the bad direction.
    pub level: f64,
    pub observed: f64,
    /// The indices of the sessions that raised the alarm.
    pub tested: Vec<usize>,
    /// A model or effort that those sessions have, and the baseline's sessions did not.
    pub new_model: Vec<Cause>,
    pub breaches: Vec<Observation>,
}

/// An episode with its state and evidence, whether it is still open or has ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Episode {
    pub open: OpenEpisode,
    pub last: usize,
    /// The session at which the episode was found to be over, or the newest session if it is still open.
    pub seen_until: usize,
    pub state: State,
    pub evidence: Vec<Evidence>,
}

impl OpenEpisode {
    /// The session at which the episode began. It is never later than the first session that the alarm tested.
    pub fn onset(&self) -> usize {
        self.first.min(self.likely_start)
    }

    /// The first session that is surely at the new level.
    pub fn latest_onset(&self) -> usize {
        self.first.max(self.likely_start)
    }
}
