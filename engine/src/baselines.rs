//! Baselines that a person fixes: pinned in the store or kept in a file, and new levels that they accept.

use std::collections::HashSet;
use std::path::Path;

use driftgate_detectors::{Acceptance, Pin, Terms};
use driftgate_model::finding::{Cohort, Finding, Severity, State};
use driftgate_model::{Session, Time};
use driftgate_store::{Collection, Store};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::Aliases;
use crate::judge::Judge;
use crate::projects::Renames;
use crate::{Engine, Error, Filter, Result};

const FORMAT: u32 = 1;

/// What `baseline export` writes. Every later release reads it.
#[derive(Debug, Serialize, Deserialize)]
pub struct BaselineFile {
    driftgate_baseline: u32,
    pub cohorts: Vec<Pin>,
}

impl BaselineFile {
    pub fn of(cohorts: Vec<Pin>) -> Self {
        Self { driftgate_baseline: FORMAT, cohorts }
    }

    /// One line for each session, so that a diff of the file can be read.
    pub fn text(&self) -> String {
        to_json(self).replace(r#"{"id":"#, "\n{\"id\":").replace(r#"{"cohort":"#, "\n{\"cohort\":")
            + "\n"
    }

    /// Each baseline must have `least` sessions.
    pub fn read(path: &Path, least: usize) -> Result<Self> {
        let text = driftgate_collector::read_text(path)
            .map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
        let fault = |line, message| Error::Config { path: path.to_owned(), line, message };
        let json_fault = |error: serde_json::Error| {
            fault(
                error.line(),
                format!(
                    "not a baseline file: {}",
                    error.to_string().split(" at line ").next().unwrap_or_default()
                ),
            )
        };
        match serde_json::from_str::<serde_json::Value>(&text).map_err(json_fault)?["driftgate_baseline"].as_u64() {
            Some(format) if format > FORMAT.into() => Err(fault(1, format!("it is of format {format}; upgrade driftgate"))),
            _ => {
 let file: Self = serde_json::from_str(&text).map_err(json_fault)?;
 let of_pin = |pin: &Pin| Some(format!("the baseline for {} is of no use: {}", pin.cohort, pin.fault(least)?));
 let problem = file.cohorts.iter().find_map(of_pin).or(file.cohorts.is_empty().then(|| "it holds no baseline".to_owned()));
 problem.map_or(Ok(file), |problem| Err(fault(1, problem)))
}
        }
    }
}

/// A cohort's sessions that are judged, and those of them that are in no blocking finding since the last accepted level.
pub(crate) struct Judged<'a> {
    pub cohort: Cohort,
    pub all: Vec<&'a Session>,
    pub healthy: Vec<&'a Session>,
    /// Those that are over, but too small for any metric but the signs of trouble.
    pub small: Vec<&'a Session>,
    pub findings: Vec<Finding>,
}

/// Each is under the name that its cohort has now.
pub(crate) fn terms(store: &dyn Store, aliases: &Aliases) -> Result<Terms> {
    let mut terms = Terms {
        pins: documents(store, Collection::Pins)?,
        acceptances: documents(store, Collection::Acceptances)?,
        rulings: documents(store, Collection::DriftRulings)?,
    };
    if terms != Terms::default() {
        let renames = Renames::load(store, aliases)?;
        terms.pins = renames.follow_pins(terms.pins)?;
        let accepted = terms.acceptances.iter_mut().map(|acceptance| &mut acceptance.cohort);
        let ruled = terms.rulings.iter_mut().filter_map(|ruled| ruled.entry.cohort.as_mut());
        accepted.chain(ruled).try_for_each(|cohort| renames.follow(cohort))?;
    }
    Ok(terms)
}

pub(crate) fn documents<T: DeserializeOwned>(
    store: &dyn Store,
    shelf: Collection,
) -> Result<Vec<T>> {
    store.shelf(shelf)?.iter().map(|(_, document)| from_json(document)).collect()
}

pub(crate) fn from_json<T: DeserializeOwned>(document: &str) -> Result<T> {
    Ok(serde_json::from_str(document)
        .map_err(|error| driftgate_store::Error::Damaged(error.to_string()))?)
}

pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the keys of these maps are strings")
}

impl Engine {
    pub fn terms(&self) -> Result<Terms> {
        terms(&*self.store, &self.config.aliases)
    }

    /// Each matching cohort's baseline as it could be fixed, or how many sessions it has if those are too few.
    ///
    /// With `since` or `until` it is that period's last sessions. Otherwise it is its pin if `keeps_pin`, or its last healthy ones.
    pub fn baselines(
        &mut self,
        filter: &Filter,
        keeps_pin: bool,
        now: Time,
    ) -> Result<Vec<std::result::Result<Pin, (Cohort, usize)>>> {
        let (sessions, terms) =
            (self.sessions(&Filter { since: None, ..filter.clone() })?, self.terms()?);
        let (settings, has_period) =
            (&self.config.detection, filter.since.or(filter.until).is_some());
        let baseline = |Judged { cohort, mut all, healthy, mut small, findings }: Judged<'_>| {
            if let Some(pin) = terms.pin(&cohort).filter(|_| keeps_pin && !has_period) {
                return Ok(pin.clone());
            }
            all.retain(|session| Some(session.started_at) >= filter.since);
            let chosen =
                Pin::choose(if has_period { &all } else { &healthy }, settings.baseline.most());
            if chosen.len() < settings.baseline.least() {
                Err((cohort, chosen.len()))
            } else {
                let is_bad = |id: &String| {
                    findings.iter().any(|it| {
                        it.is_grave() && it.state != State::Accepted && it.sessions.contains(id)
                    })
                };
                small.retain(|session| has_period || !is_bad(&session.key.id));
                Ok(Pin::of(cohort, chosen, &small, settings))
            }
        };
        Ok(self.judged(&sessions, now)?.into_iter().map(baseline).collect())
    }

    pub fn pin(&mut self, pins: &[Pin]) -> Result<()> {
        Ok(self.store.file(
            &pins
                .iter()
                .map(|pin| (Collection::Pins, to_json(&pin.cohort), Some(to_json(pin))))
                .collect::<Vec<_>>(),
        )?)
    }

    /// Returns the cohorts that were pinned.
    pub fn unpin(&mut self, filter: &Filter) -> Result<Vec<Cohort>> {
        let filter = self.follow(filter)?;
        let renames = self.renames()?;
        let (mut cohorts, mut filings) = (Vec::new(), Vec::new());
        for Pin { mut cohort, .. } in documents(&*self.store, Collection::Pins)? {
            let key = to_json(&cohort);
            renames.follow(&mut cohort)?;
            if filter.fits(&cohort) {
                filings.push((Collection::Pins, key, None));
                cohorts.extend((!cohorts.contains(&cohort)).then_some(cohort));
            }
        }
        self.store.file(&filings)?;
        Ok(cohorts)
    }

    /// Accepts the active findings of one cohort: that of the finding with this id, or the only one that matches.
    pub fn accept(
        &mut self,
        id: Option<&str>,
        filter: &Filter,
        reason: Option<String>,
        pins: &[Pin],
        now: Time,
    ) -> Result<Vec<Finding>> {
        let filter = self.follow(filter)?;
        let pins = self.follow_pins(pins.to_vec())?;
        let mut active = self.findings_against(
            &pins,
            &Filter {
                agent: filter.agent.clone(),
                project: filter.project.clone(),
                ..Filter::default()
            },
            now,
        )?;
        active.retain(|finding| finding.state == State::Active && filter.fits(&finding.cohort));
        let mut cohorts: Vec<Cohort> = active
            .iter()
            .filter(|finding| id.is_none_or(|id| finding.id.starts_with(id)))
            .map(|finding| finding.cohort.clone())
            .collect();
        cohorts.sort();
        cohorts.dedup();
        let [cohort] = <[Cohort; 1]>::try_from(cohorts)
            .map_err(|cohorts| Error::NothingToAccept(cohorts.len()))?;
        active.retain(|finding| finding.cohort == cohort);
        let last = active
            .iter()
            .filter_map(|finding| finding.sessions.last())
            .map(|id| driftgate_model::SessionKey::new(&cohort.agent, id));
        let starts = last
            .map(|key| Ok(self.store.summary(&key)?.map(|session| session.started_at)))
            .collect::<Result<Vec<_>>>()?;
        let acceptance = Acceptance {
            cohort,
            through: starts.into_iter().flatten().max().unwrap_or(now),
            accepted_at: now,
            reason,
        };
        self.store.file(&[(
            Collection::Acceptances,
            to_json(&(&acceptance.cohort, acceptance.through)),
            Some(to_json(&acceptance)),
        )])?;
        Ok(active)
    }

    pub(crate) fn judged<'a>(&self, sessions: &'a [Session], now: Time) -> Result<Vec<Judged<'a>>> {
        let judge = Judge::new(&self.config.detection, self.terms()?, now);
        let Judge { rules, terms, .. } = &judge;
        let judged = |(cohort, sessions): (Cohort, Vec<&'a Session>)| {
            let mut history = judge.begin(&*self.store, cohort.clone(), &sessions)?;
            history.extend(&sessions, rules, terms, now);
            let findings = history.judgement(rules, terms).findings;
            let blocking = || findings.iter().filter(|finding| finding.severity == Severity::Block);
            let (accepted, bad): (Vec<_>, Vec<_>) =
                blocking().partition(|finding| finding.state == State::Accepted);
            let (since, bad): (_, HashSet<&String>) = (
                accepted.iter().map(|finding| finding.started_at).max(),
                bad.iter().flat_map(|finding| &finding.sessions).collect(),
            );
            let all = rules.settings.cohort.judged(&sessions, now);
            let healthy = all
                .iter()
                .copied()
                .filter(|session| {
                    Some(session.started_at) >= since && !bad.contains(&session.key.id)
                })
                .collect();
            let mut small = sessions;
            small.retain(|it| {
                rules.settings.cohort.has_been_over(it, now) && !history.can_judge(it)
            });
            Ok(Judged { cohort, all, healthy, small, findings })
        };
        rules.settings.cohort.split(sessions).into_iter().map(judged).collect()
    }
}
