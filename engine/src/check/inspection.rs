//! Tests a cohort's sessions against the assertions during a check, and collects the findings.

use driftgate_api::Filter;
use driftgate_api::check::CohortReport;
use driftgate_config::Config;
use driftgate_detectors::assertions::Assertion;
use driftgate_model::finding::{Cohort, Finding};
use driftgate_model::ledger::Entry;
use driftgate_model::outcome::TASK_LABEL;
use driftgate_model::{Digest, Session, Time};
use driftgate_store::{Selection, Store};

use crate::assertions::{Tested, hold_against};
use crate::error::Result;
use crate::unchanged::{FOR_GOOD, Results};
use crate::{drift, entries, gate, hygiene, query};

/// A fault that was found in a session, as the ledger and the report each hold it.
type Fault = (Entry, Finding);

/// The assertion results for some sessions, and each session that broke an assertion, with its findings.
type Answers = (Vec<Tested>, Vec<(Session, Vec<Entry>)>);

/// The cached assertion results for each cohort's last day of activity.
static RECENT: Results<Cohort, Answers> = Results::new();

pub(super) struct Inspection<'a> {
    pub store: &'a dyn Store,
    pub config: &'a Config,
    /// The config's assertions, and then any further ones.
    pub assertions: &'a [Assertion],
    pub now: Time,
}

impl Inspection<'_> {
    /// Inspects the sessions that the check names. Their faults also include findings from the gate and from review
    /// hygiene.
    pub fn of_named(&self, sessions: &[&Session]) -> Result<(Vec<Tested>, Vec<Fault>)> {
        let (mut tested, mut faulty) = (Vec::new(), Vec::new());
        for &session in sessions {
            let mut entries = self.test(session, &mut tested)?;
            if let Some(task) = session.labels.get(TASK_LABEL) {
                let tasks = hygiene::hygiene(self.store, self.config, Some(task))?;
                let faults =
                    tasks.into_iter().flat_map(|task| task.faults).map(|fault| fault.entry);
                entries.extend(faults.filter(|fault| fault.sessions.contains(&session.key.id)));
            }
            let mut of_gate = gate::findings::replay(self.store, self.config, session)?;
            of_gate.retain(|own| entries.iter().all(|entry| entry.detector() != own.rule));
            entries.extend(of_gate);
            faulty.push((session.clone(), entries));
        }
        Ok((tested, self.with_rulings(faulty)?))
    }

    /// Inspects the sessions since the filter's `since`, or else those of the cohort's last day. `inputs` is a
    /// digest of the group's revision and the detectors' settings.
    pub fn of_recent(
        &self,
        cohort: &CohortReport,
        filter: &Filter,
        inputs: Digest,
    ) -> Result<(Vec<Tested>, Vec<Fault>)> {
        if self.assertions.is_empty() {
            return Ok(Default::default());
        }
        let selection = Selection {
            active_since: filter
                .since
                .is_none()
                .then_some(Time(cohort.last_active_at.0 - 86_400_000 + 1)),
            since: filter.since,
            ..query::selection_of(self.config, &cohort.cohort)
        };
        let work = || {
            let (mut tested, mut faulty, mut until) = (Vec::new(), Vec::new(), FOR_GOOD);
            query::scan(self.store, selection, |mut sessions| {
                filter.narrow(&mut sessions);
                for session in sessions {
                    if !self.config.detection.cohort.is_over(&session, self.now) {
                        until = self.now;
                    }
                    let entries = self.test(&session, &mut tested)?;
                    faulty.extend((!entries.is_empty()).then_some((session, entries)));
                }
                Ok(())
            })?;
            Ok(((tested, faulty), until))
        };
        let (tested, faulty) = if filter.since.is_none() && drift::is_whole(filter) {
            let trusted = (self.config.own_assertions, self.config.assertions.len());
            let inputs = inputs.and(format!("{:?}{trusted:?}", self.assertions));
            RECENT.get_or(&cohort.cohort, inputs, self.now, work)?
        } else {
            work()?.0
        };
        Ok((tested, self.with_rulings(faulty)?))
    }

    /// Adds a session's assertion results to `tested`, and returns the findings of the broken assertions.
    fn test(&self, session: &Session, tested: &mut Vec<Tested>) -> Result<Vec<Entry>> {
        let is_over = self.config.detection.cohort.is_over(session, self.now);
        let answers = hold_against(self.store, self.config, self.assertions, session, is_over)?;
        let entries = answers.iter().filter_map(|answer| answer.entry.clone()).collect();
        tested.extend(answers);
        Ok(entries)
    }

    fn with_rulings(&self, faulty: Vec<(Session, Vec<Entry>)>) -> Result<Vec<Fault>> {
        let mut faults = Vec::new();
        for (session, own) in faulty {
            let cohort = self.config.detection.cohort.cohort_of(&session);
            for entry in own {
                let ruling = entries::ruling(self.store, &entry.id)?;
                let finding = entry.finding(&session, cohort.clone(), ruling);
                faults.push((entry, finding));
            }
        }
        Ok(faults)
    }
}
