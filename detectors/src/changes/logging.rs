//! Finds where the log began to record a metric in another way, or stopped recording it.

use driftgate_model::{Basis, Gap, Session};

use super::effect::Effect;
use super::found::{Kind, MetricStep};
use crate::watch::Watch;

/// A way of logging must last this many sessions to count as a change.
const MIN_SESSIONS: usize = 3;
const UNKNOWN: &str = "unknown";

pub(super) fn changes(watch: &Watch, sessions: &[&Session]) -> Vec<MetricStep> {
    let way = |(index, session): (usize, &&Session)| {
        let way = match session.readings.get(watch.metric.name)? {
            Ok(measure) => match &measure.basis {
                None => "known".to_owned(),
                Some(Basis::Partial) => "known for only some of the calls".to_owned(),
                Some(Basis::LowerBound) => "a lower bound".to_owned(),
                Some(basis) => format!("measured by {basis}"),
            },
            // These gaps come from what happened in the session, not from how the log is written.
            Err(Gap::NoMessage | Gap::NoTaskLabel | Gap::NoOutcome) => return None,
            Err(gap) => format!("{UNKNOWN}, as {gap}"),
        };
        Some((index, way))
    };
    let ways: Vec<(usize, String)> = sessions.iter().enumerate().filter_map(way).collect();
    let mut runs = ways.chunk_by(|a, b| a.1 == b.1).filter(|run| run.len() >= MIN_SESSIONS);
    let mut found = Vec::new();
    let mut before = runs.next().unwrap_or_default();
    for run in runs {
        let is_unknown = |run: &[(usize, String)]| run[0].1.starts_with(UNKNOWN);
        if before[0].1 != run[0].1 && !(is_unknown(before) && is_unknown(run)) {
            let effect = Effect {
                metric: watch.metric.name,
                before: None,
                after: None,
                sessions_before: before.len(),
                sessions_after: run.len(),
                size: None,
                logged: Some([before[0].1.clone(), run[0].1.clone()]),
            };
            found.push(MetricStep {
                kind: Kind::Logging,
                onset: run[0].0,
                possible: before[before.len() - 1].0 + 1..=run[0].0,
                strength: 0.0,
                effect,
            });
        }
        before = run;
    }
    found
}
