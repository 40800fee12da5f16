//! Gives the gate what it asks to know, from the store.

use driftgate_analysis::trajectory::Trajectory;
use driftgate_gate::{Evidence, Outlook, Policy};
use driftgate_model::batch::{Chunk, Given, Source};
use driftgate_model::fact::Fact;
use driftgate_model::finding::Cohort;
use driftgate_model::{Session, SessionKey, Time};
use driftgate_store::{Group, Record, Store};

use crate::judge::Judge;
use crate::{Error, Filter, Result, baselines, refresh};

/// With no daemon, nothing else brings the last runs' metrics up to date. An agent waits, so only a few are.
const MOST_REFRESHED: usize = 8;

pub(super) struct Stored<'a> {
    store: &'a mut dyn Store,
    pub key: SessionKey,
    /// What is about to be stored of the session's project and labels.
    pub given: Given,
    forgiven_through: Option<Time>,
    policy: Policy<'a>,
}

impl<'a> Stored<'a> {
    pub fn new(
        store: &'a mut dyn Store,
        key: SessionKey,
        forgiven_through: Option<Time>,
        policy: Policy<'a>,
    ) -> Self {
        Self { store, key, given: Given::default(), forgiven_through, policy }
    }
}

impl Evidence for Stored<'_> {
    type Error = Error;

    fn logged_since(&mut self, cursor: &mut i64) -> Result<Vec<Fact>> {
        Ok(self.store.logged_since(&self.key, cursor)?)
    }

    fn measure(&mut self, unsaved: &[Fact]) -> Result<Option<(Session, Trajectory)>> {
        let mut record: Record = self.store.record(&self.key)?.unwrap_or_default();
        record.chunks.extend(
            (!unsaved.is_empty()).then(|| Chunk { source: Source::Gate, facts: unsaved.to_vec() }),
        );
        record.given.project = self.given.project.clone().or(record.given.project);
        record.given.labels.extend(self.given.labels.clone());
        let (session, trajectory) =
            refresh::measure(&self.key, record, self.forgiven_through, self.policy.prices);
        Ok(session.map(|session| (session, trajectory)))
    }

    fn census(&mut self, cohort: &Cohort) -> Result<u64> {
        Ok(self.store.census(cohort.project.as_deref(), false)?)
    }

    fn rework_round(
        &mut self,
        task: &str,
        project: Option<&str>,
        time: Option<Time>,
    ) -> Result<usize> {
        crate::hygiene::rework_round(
            self.store,
            self.policy.prices,
            (task, project),
            &self.key,
            time,
        )
    }

    fn outlook(&mut self, cohort: &Cohort, now: Time) -> Result<Outlook> {
        let mut changed = self.store.newest_changed(&cohort.agent, MOST_REFRESHED)?;
        changed.retain(|key| *key != self.key);
        refresh::summarize(self.store, &changed, self.policy.prices)?;

        let judge = Judge::new(self.policy.detection, baselines::terms(self.store)?, now);
        let group = Group { agent: cohort.agent.clone(), project: cohort.project.clone() };
        let histories = judge.histories(self.store, &group, &Filter::default(), Some(&self.key))?;
        let own = histories.iter().find(|history| history.cohort == *cohort);
        Ok(own
            .map(|history| history.judgement(&judge.rules, &judge.terms).into())
            .unwrap_or_default())
    }
}
