//! The `tool-mix` detector: the agent has stopped calling a tool, or has taken one up. It only warns.

use driftgate_model::finding::Severity;
use serde::{Deserialize, Serialize};

use super::{Alarm, Detector, Scene};
use crate::episode::Open;
use crate::stats;

pub(super) const TOOL_MIX: Detector = Detector {
    name: "tool-mix",
    summary: "A tool that most runs called is no longer called, or a rare one is in every run",
    explanation: "It warns when the last sessions in a row all lack a tool that three in four had called, and chance \
        would hardly give so long a run. For unattended runs it also warns of the reverse. Another choice of tools may \
        be a better one, so it never blocks.",
    test,
    recovery,
    finds_onset: true,
    defers: false,
};

/// The most of the earlier sessions that may have done as the newest ones do.
const UNUSUAL: f64 = 0.25;
const SHORTEST: usize = 4;
const LONGEST: usize = 15;

/// A change in whether sessions call one tool.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ToolShift {
    pub tool: String,
    /// Whether the newest sessions call it.
    pub is_called: bool,
    /// The share of the earlier sessions that called it, and their number.
    pub usual: f64,
    pub usual_sessions: usize,
    pub tested: Vec<usize>,
}

fn test(scene: &Scene<'_>) -> Vec<Alarm> {
    let Some(threshold) = scene.settings.tool_mix_threshold() else { return Vec::new() };
    let alarm = |tool: &String| {
        let shift = shift(scene, tool, threshold)?;
        let alarm = Alarm::new(Severity::Warn, *shift.tested.first()?, 1.0, Vec::new());
        Some(Alarm { tool: Some(shift), ..alarm })
    };
    scene.trail.tools.names().filter_map(alarm).collect()
}

fn shift(scene: &Scene<'_>, tool: &str, threshold: f64) -> Option<ToolShift> {
    let sessions = scene.trail.tools.of(tool);
    let (_, is_called) = sessions.clone().next().filter(|(index, _)| *index == scene.now)?;
    let run = sessions.clone().take_while(|(_, other)| *other == is_called).count();
    // A person takes up a tool for one piece of work, and puts it down again.
    if !(SHORTEST..=LONGEST).contains(&run)
        || (is_called && scene.trail.circumstances(scene.now).is_attended)
    {
        return None;
    }
    let earlier = sessions.clone().skip(run);
    let seen = earlier.clone().count();
    let alike = earlier.filter(|(_, other)| *other == is_called).count() as f64;
    let share = alike / seen as f64;
    let is_shift = seen >= scene.settings.baseline.least()
        && share <= UNUSUAL
        && stats::z_of_tail(stats::chance_of_at_least(run, run, alike, seen as f64)) > threshold;
    is_shift.then(|| {
        let mut tested: Vec<usize> = sessions.take(run).map(|(index, _)| index).collect();
        tested.reverse();
        let usual = if is_called { share } else { 1.0 - share };
        ToolShift { tool: tool.to_owned(), is_called, usual, usual_sessions: seen, tested }
    })
}

/// Three sessions in a row are as they used to be.
fn recovery(scene: &Scene<'_>, open: &Open) -> Option<usize> {
    let shift = open.tool.as_ref()?;
    let back = scene.trail.tools.of(&shift.tool).take_while(|(_, it)| *it != shift.is_called);
    back.map(|(index, _)| index).nth(2)
}
