//! The `tool-mix` detector: the agent has stopped calling a tool, or has taken one up. It only warns.

use driftgate_model::finding::Severity;

use super::detector::{Alarm, Detector, Snapshot};
use crate::episode::OpenEpisode;
use crate::stats;
use crate::tool_use::ToolShift;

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

/// The new behaviour (calling the tool, or not calling it) may occur in at most this share of the earlier sessions.
const MAX_EARLIER_SHARE: f64 = 0.25;
const MIN_SESSIONS: usize = 4;
const MAX_SESSIONS: usize = 15;

fn test(snapshot: &Snapshot<'_>) -> Vec<Alarm> {
    let Some(threshold) = snapshot.settings.tool_mix_threshold() else { return Vec::new() };
    let alarm = |tool: &String| {
        let shift = shift(snapshot, tool, threshold)?;
        let alarm = Alarm::new(Severity::Warn, *shift.tested.first()?, 1.0, Vec::new());
        Some(Alarm { tool: Some(shift), ..alarm })
    };
    snapshot.session_window.tools.names().filter_map(alarm).collect()
}

fn shift(snapshot: &Snapshot<'_>, tool: &str, threshold: f64) -> Option<ToolShift> {
    let sessions = snapshot.session_window.tools.of(tool);
    let (_, is_called) = sessions.clone().next().filter(|(index, _)| *index == snapshot.now)?;
    let run = sessions.clone().take_while(|(_, other)| *other == is_called).count();
    // A newly used tool counts only in unattended runs, as people often use a tool for just one piece of work.
    if !(MIN_SESSIONS..=MAX_SESSIONS).contains(&run)
        || (is_called && snapshot.session_window.circumstances(snapshot.now).is_attended)
    {
        return None;
    }
    let earlier = sessions.clone().skip(run);
    let seen = earlier.clone().count();
    let alike = earlier.filter(|(_, other)| *other == is_called).count() as f64;
    let share = alike / seen as f64;
    let is_shift = seen >= snapshot.settings.baseline.least()
        && share <= MAX_EARLIER_SHARE
        && stats::z_of_tail(stats::chance_of_at_least(run, run, alike, seen as f64)) > threshold;
    is_shift.then(|| {
        let mut tested: Vec<usize> = sessions.take(run).map(|(index, _)| index).collect();
        tested.reverse();
        let usual = if is_called { share } else { 1.0 - share };
        ToolShift { tool: tool.to_owned(), is_called, usual, usual_sessions: seen, tested }
    })
}

/// The episode is over when three sessions in a row use the tool as they used to.
fn recovery(snapshot: &Snapshot<'_>, open: &OpenEpisode) -> Option<usize> {
    let shift = open.tool.as_ref()?;
    let back =
        snapshot.session_window.tools.of(&shift.tool).take_while(|(_, it)| *it != shift.is_called);
    back.map(|(index, _)| index).nth(2)
}
