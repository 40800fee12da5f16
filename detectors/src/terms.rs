//! What people have said about cohorts: pinned baselines, accepted levels and rulings.
//!
//! These are stored as JSON, and users keep pins in files, so no field ever changes its meaning.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use driftgate_model::finding::{Cohort, Evidence, Finding, Severity, State};
use driftgate_model::ledger::{Entry, Ruling};
use driftgate_model::{Basis, Digest, Measure, Readings, Session, Time, Work, WorkKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::judgement::Judgement;
use crate::settings::Settings;
use crate::tasks;
use crate::watch::Watch;

/// What people have said about cohorts: pinned baselines, accepted levels and rulings.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    /// The pinned baselines. For a cohort that has several, the last counts.
    pub pins: Vec<Pin>,
    /// The new levels that have been accepted as normal.
    pub acceptances: Vec<Acceptance>,
    /// The rulings on drift findings.
    pub rulings: Vec<Ruled>,
}

/// A ruling on a drift finding, and how the finding stood at the time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ruled {
    /// The finding that was ruled on.
    pub entry: Entry,
    /// Whether the finding was right.
    pub ruling: Ruling,
    /// The metrics that it had then.
    pub metrics: Vec<String>,
    /// When its last session had ended then.
    pub last_seen_at: Time,
}

/// A fixed baseline: the figures of the sessions that a cohort is compared with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pin {
    /// The cohort that it is for.
    pub cohort: Cohort,
    /// When its first session started.
    pub from: Time,
    /// When its last session started.
    pub until: Time,
    /// The baseline's sessions.
    pub sessions: Vec<Pinned>,
    /// The sessions of the same period that had too few tool calls. Without this list, no small
    /// session is judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub small: Option<Vec<Pinned>>,
}

/// One session of a fixed baseline. Of its work, only the task label and the kind are kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PinnedSession")]
pub struct Pinned {
    /// The digest of the session's id.
    id: String,
    /// The session's `task` label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    task: Option<String>,
    /// The kind of work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kind: Option<WorkKind>,
    /// The tool calls that neither failed nor repeated an earlier one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    useful_calls: Option<u64>,
    /// The model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    /// The reasoning effort.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    effort: Option<String>,
    /// For each metric, its total, or a ratio's numerator and denominator.
    metrics: BTreeMap<String, Vec<f64>>,
    /// How each metric was measured, where there is more than one way.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    basis: BTreeMap<String, String>,
}

/// A person's decision that a cohort's new level is normal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Acceptance {
    /// The cohort that it is for.
    pub cohort: Cohort,
    /// It accepts the findings that were open once the sessions started by this time had been
    /// judged.
    pub through: Time,
    /// When the level was accepted.
    pub accepted_at: Time,
    /// The reason that was given.
    pub reason: Option<String>,
}

impl Pin {
    /// The newest of these sessions, as many as a baseline would take.
    pub fn choose<'a>(sessions: &'a [&'a Session], usual: usize) -> &'a [&'a Session] {
        let tasks: Vec<Digest> = sessions.iter().map(|session| tasks::of(session)).collect();
        &sessions[sessions.len().saturating_sub(tasks::baseline_size(&tasks, usual))..]
    }

    /// Why the pin cannot serve as a baseline of at least `least` sessions, if it cannot.
    pub fn fault(&self, least: usize) -> Option<String> {
        if self.sessions.len() < least {
            return Some(format!("it has {} sessions, and takes {least}", self.sessions.len()));
        }
        let mut figures = self.sessions.iter().flat_map(|session| &session.metrics);
        let negative = figures.find(|(name, numbers)| {
            !name.starts_with("score.") && numbers.iter().any(|number| *number < 0.0)
        });
        negative.map(|(name, _)| format!("it has a negative {name}"))
    }

    /// The pinned sessions, each with a flag that is true for a small session.
    pub(crate) fn as_sessions(&self) -> Vec<(Session, bool)> {
        let small = self.small.iter().flatten().map(|pinned| (pinned.session(), true));
        small.chain(self.sessions.iter().map(|pinned| (pinned.session(), false))).collect()
    }

    pub(crate) fn has_any_of(&self, sessions: &[&Session]) -> bool {
        let ids: HashSet<&str> = self.sessions.iter().map(|session| session.id.as_str()).collect();
        sessions.iter().any(|session| ids.contains(&*Digest::of(&session.key.id).to_string()))
    }

    /// Pins these sessions, which must not be empty, and those of `small` from the same period.
    /// Only the metrics that detection needs are kept.
    pub fn of(
        cohort: Cohort,
        sessions: &[&Session],
        small: &[&Session],
        settings: &Settings,
    ) -> Self {
        let watches = Watch::with_supporting(settings);
        let pinned = |session: &Session, is_small: bool| {
            let given = watches.iter().filter(|watch| !is_small || watch.takes_small_sessions());
            let names = given.map(|watch| watch.metric.name).chain(["tool_calls"]);
            let measures: Vec<_> = names
                .filter_map(|name| Some((name.to_owned(), session.readings.measure(name)?)))
                .collect();
            let numbers = |measure: &Measure| {
                [measure.amount]
                    .into_iter()
                    .chain(measure.per)
                    .map(|number| (number * 1e6).round() / 1e6)
                    .collect()
            };
            Pinned {
                id: Digest::of(&session.key.id).to_string(),
                task: session.labels.get("task").cloned(),
                kind: session.work.kind,
                useful_calls: session.work.useful_calls,
                model: session.model.clone(),
                effort: session.effort.clone(),
                basis: measures
                    .iter()
                    .filter_map(|(name, measure)| {
                        Some((name.clone(), measure.basis.as_ref()?.to_string()))
                    })
                    .collect(),
                metrics: measures
                    .into_iter()
                    .map(|(name, measure)| (name, numbers(measure)))
                    .collect(),
            }
        };
        let times = || sessions.iter().map(|session| session.started_at);
        let from = times().min().unwrap_or_default();
        let until = times().max().unwrap_or_default();
        let small = small.iter().filter(|session| (from..=until).contains(&session.started_at));
        let small = small.map(|session| pinned(session, true));
        Self {
            cohort,
            from,
            until,
            sessions: sessions.iter().map(|session| pinned(session, false)).collect(),
            // Drop the small sessions whose only metric is `tool_calls`, as they add nothing to a baseline.
            small: Some(small.filter(|pinned| pinned.metrics.len() > 1).collect()),
        }
    }
}

impl Pinned {
    fn session(&self) -> Session {
        let reading = |(name, numbers): (&String, &Vec<f64>)| {
            let basis = self.basis.get(name).and_then(|basis| Basis::named(basis));
            Some((
                name.clone(),
                Ok(Measure {
                    per: numbers.get(1).copied(),
                    ..Measure::total(*numbers.first()?).on(basis)
                }),
            ))
        };
        let labels = self.task.iter().map(|task| ("task".to_owned(), task.clone())).collect();
        Session {
            labels,
            model: self.model.clone(),
            effort: self.effort.clone(),
            work: Work { kind: self.kind, useful_calls: self.useful_calls, ..Work::default() },
            started_at: Time::UNKNOWN,
            readings: Readings(self.metrics.iter().filter_map(reading).collect()),
            ..Session::default()
        }
    }
}

impl Ruled {
    /// Whether another blocking metric has joined the finding since it was ruled wrong. The ruling must not hide that.
    fn is_outgrown_by(&self, finding: &Finding, watches: &[Watch]) -> bool {
        let is_new = |evidence: &Evidence| {
            !self.metrics.contains(&evidence.metric)
                && watches.iter().any(|watch| {
                    watch.metric.name == evidence.metric && watch.severity == Severity::Block
                })
                && evidence
                    .breaches
                    .last()
                    .is_some_and(|last| !self.entry.sessions.contains(&last.session))
        };
        self.ruling == Ruling::Wrong
            && finding.last_seen_at > self.last_seen_at
            && finding.evidence.iter().any(is_new)
    }
}

impl Terms {
    /// The pin that is in force for a cohort.
    pub fn pin(&self, cohort: &Cohort) -> Option<&Pin> {
        self.pins.iter().rfind(|pin| pin.cohort == *cohort)
    }

    /// Gives the findings their rulings, and the ids under which they were ruled on. It also drops
    /// the breaches of findings that were ruled wrong, so that those halt no run.
    pub(crate) fn rule_on(&self, mut judgement: Judgement, watches: &[Watch]) -> Judgement {
        let Judgement { findings, breaches, .. } = &mut judgement;
        for at in 0..findings.len() {
            let entries = self.rulings.iter().map(|ruled| (&ruled.entry, ruled));
            let Some(ruled) = Entry::of(&findings[at], findings, entries) else { continue };
            let finding = &mut findings[at];
            finding.id.clone_from(&ruled.entry.id);
            finding.ruling = (!ruled.is_outgrown_by(finding, watches)).then_some(ruled.ruling);
        }
        breaches.retain(|breach| {
            let active = || {
                findings
                    .iter()
                    .filter(|it| it.state == State::Active && it.metrics.contains(&breach.metric))
            };
            active().any(Finding::blocks)
                || active().all(|finding| finding.ruling != Some(Ruling::Wrong))
        });
        judgement
    }

    /// Whether the cohort has an acceptance whose `through` time lies in this range.
    pub(crate) fn accepts(&self, cohort: &Cohort, within: Range<Time>) -> bool {
        self.acceptances
            .iter()
            .any(|acceptance| within.contains(&acceptance.through) && acceptance.cohort == *cohort)
    }
}
