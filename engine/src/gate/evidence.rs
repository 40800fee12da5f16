//! Looks up in the store the evidence that the gate's rules ask for.

use driftgate_analysis::trajectory::Trajectory;
use driftgate_gate::{Evidence, Outlook};
use driftgate_model::batch::{Chunk, Source, UserAttributes};
use driftgate_model::fact::Fact;
use driftgate_model::finding::Cohort;
use driftgate_model::{NamedBy, Session, SessionKey, Time};
use driftgate_store::{Lookup, Record, Selection, Store};

use crate::drift::Judge;
use crate::error::{Error, Result};
use crate::projects::Naming;
use crate::{summaries, terms};
use driftgate_config::Config;

/// The most summaries that one gate request brings up to date. With no daemon nothing else does that, but the
/// agent is waiting, so the number is small.
const MAX_REFRESHED: usize = 8;

pub(super) struct Stored<'a> {
    store: &'a mut dyn Store,
    pub key: SessionKey,
    /// What is about to be stored of the session's project and labels.
    pub user_attributes: UserAttributes,
    resumed_at: Option<Time>,
    config: &'a Config,
}

impl<'a> Stored<'a> {
    pub fn new(
        store: &'a mut dyn Store,
        key: SessionKey,
        resumed_at: Option<Time>,
        config: &'a Config,
    ) -> Self {
        Self { store, key, user_attributes: UserAttributes::default(), resumed_at, config }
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
        record.user_attributes.project =
            self.user_attributes.project.clone().or(record.user_attributes.project);
        record.user_attributes.labels.extend(self.user_attributes.labels.clone());
        let (session, trajectory) =
            summaries::measure(&self.key, record, self.resumed_at, &self.config.prices);
        let Some(session) = session else { return Ok(None) };
        // Folds apply only to a session that is named after its folder, so others skip that query.
        let naming = match session.checkout.named_by {
            NamedBy::Folder => Naming::load(self.store, &self.config.aliases)?,
            NamedBy::User | NamedBy::Repository => Naming::without_folds(&self.config.aliases),
        };
        Ok(Some((naming.apply(session), trajectory)))
    }

    fn session_count(&mut self, cohort: &Cohort) -> Result<u64> {
        Ok(self.store.count(&Selection::of_project(cohort.project.as_deref()))? as u64)
    }

    fn rework_round(
        &mut self,
        task: &str,
        project: Option<&str>,
        time: Option<Time>,
    ) -> Result<usize> {
        crate::hygiene::rework_round(self.store, self.config, (task, project), &self.key, time)
    }

    fn outlook(&mut self, cohort: &Cohort, now: Time) -> Result<Outlook> {
        let mut changed =
            self.store.find(Lookup::Changed { agent: &cohort.agent, limit: MAX_REFRESHED })?;
        changed.retain(|key| *key != self.key);
        summaries::summarize(self.store, &changed, self.config)?;

        let terms = terms::load(self.store, &self.config.aliases)?;
        let judge = Judge::new(&self.config.own_detection, terms, now);
        Ok(judge
            .of_cohort(self.store, cohort, Some(&self.key))?
            .map(Outlook::from)
            .unwrap_or_default())
    }
}
