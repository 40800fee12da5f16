//! An episode: a stretch of sessions in which one detector sees some metrics off.

use driftgate_model::finding::{Cause, Direction, Evidence, Factor, Observation, Severity, State};
use serde::{Deserialize, Serialize};

use crate::baseline::Baseline;
use crate::tool_use::ToolShift;

/// An episode in progress, with its baselines frozen as they were when it fired. The numbers are places in the history.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct OpenEpisode {
    /// Its place in the registry.
    pub detector: usize,
    pub severity: Severity,
    pub explained_by: Option<Factor>,
    /// It is a further decline during an incident.
    pub is_separate: bool,
    pub first: usize,
    pub flagged: usize,
    /// Where the change most likely began, which may be before it was plain to see.
    pub likely_start: usize,
    pub causes: Vec<Cause>,
    /// The model and effort of the session at which it fired.
    pub model: Option<[String; 2]>,
    pub members: Vec<Member>,
    pub tool: Option<ToolShift>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Member {
    pub series: usize,
    pub side: Direction,
    pub baseline: Baseline,
    pub centre: f64,
    /// The mean score of the sessions that made it fire.
    pub level: f64,
    pub observed: f64,
    /// The places of those sessions.
    pub tested: Vec<usize>,
    /// The model or effort that they have, and the baseline's sessions had not.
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
    /// The session that it began with. That is never after the first one that it rests on.
    pub fn onset(&self) -> usize {
        self.first.min(self.likely_start)
    }

    /// The first session that is at the new level, as far as one can be sure.
    pub fn latest_onset(&self) -> usize {
        self.first.max(self.likely_start)
    }
}
