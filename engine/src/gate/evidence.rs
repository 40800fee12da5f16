//! Looks up in the store the evidence that the gate's rules ask for.

use driftgate_analysis::trajectory::Trajectory;
use driftgate_detectors::live::Today;
use driftgate_gate::{Evidence, Outlook};
use driftgate_model::batch::{Chunk, Source, UserAttributes};
use driftgate_model::fact::Fact;
use driftgate_model::finding::Cohort;
use driftgate_model::{NamedBy, Session, SessionKey, Time};
use driftgate_store::{Lookup, Record, Selection, Store};
use jiff::tz::TimeZone;

use crate::drift::Judge;
use crate::error::{Error, Result};
use crate::projects::Naming;
use crate::{Location, spend, summaries, terms};
use driftgate_config::Config;

/// The most summaries that one gate request brings up to date. With no daemon nothing else does that, but the
/// agent is waiting, so the number is small.
const MAX_REFRESHED: usize = 8;

pub(super) struct Stored<'a> {
    store: &'a mut dyn Store,
    pub key: SessionKey,
    /// The project and labels from the current request, which are not stored yet.
    pub user_attributes: UserAttributes,
    resumed_at: Option<Time>,
    config: &'a Config,
    /// Whether the store may hold several people's sessions.
    is_shared: bool,
}

impl<'a> Stored<'a> {
    pub fn new(
        store: &'a mut dyn Store,
        key: SessionKey,
        resumed_at: Option<Time>,
        config: &'a Config,
        location: &Location,
    ) -> Self {
        let is_shared = location.file().is_none() || !config.tokens.is_empty();
        let user_attributes = UserAttributes::default();
        Self { store, key, user_attributes, resumed_at, config, is_shared }
    }

    fn measure_after(
        &self,
        after: Option<Time>,
        unsaved: &[Fact],
    ) -> Result<Option<(Session, Trajectory)>> {
        let mut record: Record = self.store.record(&self.key)?.unwrap_or_default();
        record.chunks.extend(
            (!unsaved.is_empty()).then(|| Chunk { source: Source::Gate, facts: unsaved.to_vec() }),
        );
        record.user_attributes.project =
            self.user_attributes.project.clone().or(record.user_attributes.project);
        record.user_attributes.labels.extend(self.user_attributes.labels.clone());
        let (session, trajectory) =
            summaries::measure(&self.key, record, after, &self.config.prices);
        let Some(session) = session else { return Ok(None) };
        // Folds apply only to a session that is named after its folder, so others skip that query.
        let naming = match session.checkout.named_by {
            NamedBy::Folder => Naming::load(self.store, &self.config.aliases)?,
            NamedBy::User | NamedBy::Repository => Naming::without_folds(&self.config.aliases),
        };
        Ok(Some((naming.apply(session), trajectory)))
    }

    /// Summarises the newest other sessions that have changed, of one agent or of any.
    fn refresh_others(&mut self, agent: Option<&str>) -> Result<()> {
        let mut changed = self.store.find(Lookup::Changed { agent, limit: MAX_REFRESHED })?;
        changed.retain(|key| *key != self.key);
        summaries::summarize(self.store, &changed, self.config)
    }
}

impl Evidence for Stored<'_> {
    type Error = Error;

    fn logged_since(&mut self, cursor: &mut i64) -> Result<Vec<Fact>> {
        Ok(self.store.logged_since(&self.key, cursor)?)
    }

    fn measure(&mut self, unsaved: &[Fact]) -> Result<Option<(Session, Trajectory)>> {
        self.measure_after(self.resumed_at, unsaved)
    }

    fn spent_today(&mut self, unsaved: &[Fact], now: Time) -> Result<Today> {
        let day = spend::day_of(now, &TimeZone::system())?;
        let mut today = Today { ends_at: day.end, ..Today::default() };
        let Some((session, trajectory)) = self.measure_after(None, unsaved)? else {
            return Ok(today);
        };
        self.refresh_others(None)?;
        let own_usd = spend::of_trajectory(&trajectory, day.start).usd;
        let with_others = |selection: Option<Selection>| -> Result<f64> {
            let Some(selection) = selection else { return Ok(own_usd) };
            let others =
                spend::since(self.store, self.config, &selection, day.start, Some(&self.key))?;
            Ok(own_usd + others.usd)
        };
        let [of_person, of_project] = self.config.gate.budget.daily_limits();
        if of_person.is_some() {
            let labelled = |user: &String| Selection {
                labels: [("user".to_owned(), user.clone())].into(),
                ..Selection::default()
            };
            today.person_usd = with_others(if self.is_shared {
                session.labels.get("user").map(labelled)
            } else {
                Some(Selection::default())
            })?;
        }
        if of_project.is_some() {
            let project = session.project.as_deref();
            today.project_usd = with_others(project.map(|name| Selection::of_project(Some(name))))?;
        }
        Ok(today)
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
        self.refresh_others(Some(&cohort.agent))?;
        let terms = terms::load(self.store, &self.config.aliases)?;
        let judge = Judge::new(&self.config.own_detection, terms, now);
        Ok(judge
            .of_cohort(self.store, cohort, Some(&self.key))?
            .map(Outlook::from)
            .unwrap_or_default())
    }
}
