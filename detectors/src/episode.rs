//! An episode: a stretch of sessions in which one detector sees some metrics off.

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
    /// Whether it is a further decline during an incident.
    pub is_separate: bool,
    /// The first session that the alarm rests on.
    pub first: usize,
    /// The session at which it fired.
    pub flagged: usize,
    /// Where the change most likely began, which may be before it was plain to see.
    pub likely_start: usize,
    pub causes: Vec<Cause>,
    /// The model and effort of the session at which it fired.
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
    /// The mean score of the sessions that made it fire.
    pub level: f64,
    pub observed: f64,
    /// The indices of the sessions that made it fire.
    pub tested: Vec<usize>,
    /// A model or effort that those sessions have, and the baseline's sessions did not.
    pub new_model: Vec<Cause>,
    pub breaches: Vec<Observation>,
}

/// An episode as it stands, or as it ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Episode {
    pub open: OpenEpisode,
    pub last: usize,
    /// The session at which it was seen to be over, or else the newest.
    pub seen_until: usize,
    pub state: State,
    pub evidence: Vec<Evidence>,
}

impl OpenEpisode {
    /// The session at which the episode began. It is never after the first one that the alarm rests
    /// on.
    pub fn onset(&self) -> usize {
        self.first.min(self.likely_start)
    }

    /// The first session that is surely at the new level.
    pub fn latest_onset(&self) -> usize {
        self.first.max(self.likely_start)
    }
}
