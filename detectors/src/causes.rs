//! What else changed when a metric did. That is a coincidence in time, and no proof.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use driftgate_model::finding::{Cause, CauseKind};
use driftgate_model::gate::RUN_LABEL;
use driftgate_model::{Labels, Session};
use serde::{Deserialize, Serialize};

/// How many sessions an onset may be off by.
const SLACK: usize = 2;
/// How many sessions on each side show whether a setting really changed.
const SIDE: usize = 8;

/// How a session was set up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Setup {
    settings: [Option<String>; 4],
    labels: Labels,
}

const KINDS: [CauseKind; 4] =
    [CauseKind::Model, CauseKind::AgentVersion, CauseKind::Effort, CauseKind::Instructions];

impl Setup {
    pub fn of(session: &Session) -> Self {
        let instructions = session.instructions.map(|digest| digest.to_string()[..8].to_owned());
        let mut labels = session.labels.clone();
        labels.remove(RUN_LABEL);
        // To stop setting the effort is a change too.
        let effort = session.effort.clone().or(session.model.as_ref().map(|_| "unset".to_owned()));
        Self {
            settings: [session.model.clone(), session.agent_version.clone(), effort, instructions],
            labels,
        }
    }
}

/// What changed in or just beside the places where the onset may be: the likeliest kind of cause first.
pub(crate) fn near(setups: &[Setup], onset: usize, possible: RangeInclusive<usize>) -> Vec<Cause> {
    let mut places: Vec<usize> = (possible.start().saturating_sub(SLACK).max(1)
        ..=possible.end() + SLACK)
        .filter(|at| *at < setups.len())
        .collect();
    places.sort_by_key(|at| at.abs_diff(onset));
    let keys: BTreeSet<&String> = places.iter().flat_map(|at| setups[*at].labels.keys()).collect();
    let settings = KINDS.into_iter().enumerate().map(|(which, kind)| {
        (kind, None, setups.iter().map(|setup| setup.settings[which].as_deref()).collect())
    });
    // A setting that the log does not give is unknown, but a label that is not there is a value like any other.
    let labels = keys.into_iter().map(|key| {
        (
            CauseKind::Label,
            Some(key),
            setups
                .iter()
                .map(|setup| Some(setup.labels.get(key).map_or("none", String::as_str)))
                .collect(),
        )
    });
    let mut causes: Vec<Cause> = settings
        .chain(labels)
        .filter_map(|(kind, key, values): (_, Option<&String>, Vec<Option<&str>>)| {
            let (at, from, to) = places.iter().find_map(|at| switch(&values, *at))?;
            Some(Cause {
                kind,
                key: key.cloned(),
                from: from.to_owned(),
                to: to.to_owned(),
                sessions_from_onset: at as i64 - onset as i64,
                confounded: false,
            })
        })
        .collect();
    let offsets: Vec<i64> = causes.iter().map(|cause| cause.sessions_from_onset).collect();
    for cause in &mut causes {
        cause.confounded =
            offsets.iter().filter(|other| other.abs_diff(cause.sessions_from_onset) <= 1).count()
                > 1;
    }
    causes
}

/// A value that begins here, was rare before, and is the usual one from here on.
fn switch<'a>(values: &[Option<&'a str>], at: usize) -> Option<(usize, &'a str, &'a str)> {
    let to = values[at].filter(|_| values[at - 1] != values[at])?;
    let known = |range: &[Option<&'a str>]| range.iter().flatten().copied().collect::<Vec<_>>();
    let before = known(&values[at.saturating_sub(SIDE)..at]);
    let count = |among: &[&str], value: &str| among.iter().filter(|other| **other == value).count();
    let from = *before.iter().max_by_key(|value| count(&before, value))?;
    let is_usual_in = |next: usize| {
        let after = known(&values[at..values.len().min(at + next)]);
        2 * count(&after, to) > after.len().max(2)
    };
    let is_switch = from != to
        && 4 * count(&before, to) <= before.len()
        && (is_usual_in(SIDE / 2) || is_usual_in(SIDE));
    is_switch.then_some((at, from, to))
}
