//! What a person has said about cohorts: which baseline to hold them against, and which new levels are fine.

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

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    /// For a cohort that has several, the last counts.
    pub pins: Vec<Pin>,
    pub acceptances: Vec<Acceptance>,
    pub rulings: Vec<Ruled>,
}

/// A ruling on an incident, and how that stood at the time. It is stored as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ruled {
    pub entry: Entry,
    pub ruling: Ruling,
    pub metrics: Vec<String>,
    pub last_seen_at: Time,
}

/// The sessions of a fixed baseline. Users keep it as JSON, so its fields never change their meaning.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pin {
    pub cohort: Cohort,
    pub from: Time,
    pub until: Time,
    pub sessions: Vec<Pinned>,
    /// Those of the same period that had too few tool calls. Without this list, no small session is judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub small: Option<Vec<Pinned>>,
}

/// A session's figures, with no more of what it worked on than its task label and its kind of work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PinnedSession")]
pub struct Pinned {
    /// The digest of its id.
    id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    task: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kind: Option<WorkKind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    useful_calls: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    effort: Option<String>,
    /// An amount, and for a ratio what it is over.
    metrics: BTreeMap<String, Vec<f64>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    basis: BTreeMap<String, String>,
}

/// The findings that were open once the sessions that had started by then were judged are accepted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Acceptance {
    pub cohort: Cohort,
    pub through: Time,
    pub accepted_at: Time,
    pub reason: Option<String>,
}

impl Pin {
    /// The newest of these that a baseline would take.
    pub fn choose<'a>(sessions: &'a [&'a Session], usual: usize) -> &'a [&'a Session] {
        let tasks: Vec<Digest> = sessions.iter().map(|session| tasks::of(session)).collect();
        &sessions[sessions.len().saturating_sub(tasks::baseline_size(&tasks, usual))..]
    }

    /// Why it cannot be a baseline, if it cannot.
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

    /// Each with whether it is small.
    pub(crate) fn as_sessions(&self) -> Vec<(Session, bool)> {
        let small = self.small.iter().flatten().map(|pinned| (pinned.session(), true));
        small.chain(self.sessions.iter().map(|pinned| (pinned.session(), false))).collect()
    }

    pub(crate) fn has_any_of(&self, sessions: &[&Session]) -> bool {
        let ids: HashSet<&str> = self.sessions.iter().map(|session| session.id.as_str()).collect();
        sessions.iter().any(|session| ids.contains(&*Digest::of(&session.key.id).to_string()))
    }

    /// It keeps the metrics that detection needs. `sessions` must not be empty. Of `small` it takes those of their period.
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
            // One that gives only its number of calls says nothing.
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
    /// A false alarm must not hide a further metric that fails after it was ruled on.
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
    pub fn pin(&self, cohort: &Cohort) -> Option<&Pin> {
        self.pins.iter().rfind(|pin| pin.cohort == *cohort)
    }

    /// Gives the findings their rulings, and the ids under which they were ruled on. What is ruled wrong halts no run either.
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

    pub(crate) fn accepts(&self, cohort: &Cohort, within: Range<Time>) -> bool {
        self.acceptances
            .iter()
            .any(|acceptance| within.contains(&acceptance.through) && acceptance.cohort == *cohort)
    }
}
