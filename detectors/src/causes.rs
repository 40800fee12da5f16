//! Finds the settings that changed when a metric did. Coinciding in time does not prove that they caused it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use driftgate_model::finding::{Cause, CauseKind};
use driftgate_model::gate::RUN_LABEL;
use driftgate_model::{Labels, Session};
use serde::{Deserialize, Serialize};

/// How many sessions an onset may be off by.
const ONSET_TOLERANCE: usize = 2;
/// How many sessions on each side show whether a setting really changed.
const SESSIONS_PER_SIDE: usize = 8;

/// The effort recorded for a session whose log names a model but no effort.
pub(crate) const UNSET: &str = "unset";

/// How a session was set up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Setup {
    settings: [Option<String>; 4],
    labels: Labels,
}

/// The kinds of setting in a `Setup`, ordered with the likeliest cause of drift first.
pub(crate) const KINDS: [CauseKind; 4] =
    [CauseKind::Model, CauseKind::AgentVersion, CauseKind::Effort, CauseKind::Instructions];

impl Setup {
    pub fn of(session: &Session) -> Self {
        let instructions = session.instructions.map(|digest| digest.to_string()[..8].to_owned());
        let mut labels = session.labels.clone();
        labels.remove(RUN_LABEL);
        // A missing effort becomes `UNSET`, so that ceasing to set it shows up as a change.
        let effort = session.effort.clone().or(session.model.as_ref().map(|_| UNSET.to_owned()));
        Self {
            settings: [session.model.clone(), session.agent_version.clone(), effort, instructions],
            labels,
        }
    }

    /// The value of the setting with this index in [`KINDS`].
    pub fn value(&self, setting: usize) -> Option<&str> {
        self.settings[setting].as_deref()
    }

    /// Whether this setup no longer has the cause's `from` value.
    pub fn has_left(&self, cause: &Cause) -> bool {
        let setting = KINDS.iter().position(|kind| *kind == cause.kind);
        let label = || Some(self.labels.get(cause.key.as_ref()?).map_or("none", String::as_str));
        setting.map_or_else(label, |setting| self.value(setting)) != Some(&cause.from)
    }

    pub fn user(&self) -> Option<&String> {
        self.labels.get("user")
    }
}

/// The settings and labels that changed in or just beside the `possible` onsets, the likeliest kind
/// first.
pub(crate) fn near(setups: &[Setup], onset: usize, possible: RangeInclusive<usize>) -> Vec<Cause> {
    let mut places: Vec<usize> = (possible.start().saturating_sub(ONSET_TOLERANCE).max(1)
        ..=possible.end() + ONSET_TOLERANCE)
        .filter(|at| *at < setups.len())
        .collect();
    places.sort_by_key(|at| at.abs_diff(onset));
    let keys: BTreeSet<&String> = places.iter().flat_map(|at| setups[*at].labels.keys()).collect();
    let settings = KINDS.into_iter().enumerate().map(|(which, kind)| {
        (kind, None, setups.iter().map(|setup| setup.settings[which].as_deref()).collect())
    });
    // A setting missing from the log is unknown, but a missing label counts as the value "none".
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
    rank(&mut causes);
    causes
}

/// Finds changes of model and effort: a value held by at least two thirds of the tested sessions, and by under a
/// quarter of the baseline's. This also catches a team whose members switch one at a time.
pub(crate) fn by_share(usual: &[[String; 2]], tested: &[[String; 2]]) -> Vec<Cause> {
    let cause = |(part, kind): (usize, CauseKind)| {
        let count = |among: &[[String; 2]], value: &String| {
            among.iter().filter(|other| other[part] == *value).count()
        };
        let commonest = |among: &[[String; 2]]| {
            among.iter().map(|it| &it[part]).max_by_key(|value| count(among, value)).cloned()
        };
        let (from, to) = (commonest(usual)?, commonest(tested)?);
        let is_new =
            3 * count(tested, &to) >= 2 * tested.len() && 4 * count(usual, &to) < usual.len();
        (is_new && from != to).then_some(Cause {
            kind,
            key: None,
            from,
            to,
            sessions_from_onset: 0,
            confounded: false,
        })
    };
    [CauseKind::Model, CauseKind::Effort].into_iter().enumerate().filter_map(cause).collect()
}

/// Sorts causes with the likeliest kind first, drops duplicates, and marks those within a session
/// of another as confounded.
pub(crate) fn rank(causes: &mut Vec<Cause>) {
    causes.sort_by_key(|cause| KINDS.iter().take_while(|kind| **kind != cause.kind).count());
    causes.dedup_by(|a, b| (a.kind, &a.key) == (b.kind, &b.key));
    // An effort that appears with a new version has most likely only begun to be logged.
    if causes.iter().any(|cause| cause.kind == CauseKind::AgentVersion) {
        causes.retain(|cause| cause.kind != CauseKind::Effort || cause.from != UNSET);
    }
    let offsets: Vec<i64> = causes.iter().map(|cause| cause.sessions_from_onset).collect();
    for cause in causes {
        cause.confounded =
            offsets.iter().filter(|other| other.abs_diff(cause.sessions_from_onset) <= 1).count()
                > 1;
    }
}

/// The index, old value and new value, if a value begins at `at` that was rare before and is usual
/// afterward.
fn switch<'a>(values: &[Option<&'a str>], at: usize) -> Option<(usize, &'a str, &'a str)> {
    if values[at - 1] == values[at] {
        return None;
    }
    let to = values[at]?;
    let known = |range: &[Option<&'a str>]| range.iter().flatten().copied().collect::<Vec<_>>();
    let before = known(&values[at.saturating_sub(SESSIONS_PER_SIDE)..at]);
    let count = |among: &[&str], value: &str| among.iter().filter(|other| **other == value).count();
    let from = *before.iter().max_by_key(|value| count(&before, value))?;
    let is_usual_in = |next: usize| {
        let after = known(&values[at..values.len().min(at + next)]);
        2 * count(&after, to) > after.len().max(2)
    };
    let is_switch = from != to
        && 4 * count(&before, to) <= before.len()
        && (is_usual_in(SESSIONS_PER_SIDE / 2) || is_usual_in(SESSIONS_PER_SIDE));
    is_switch.then_some((at, from, to))
}
