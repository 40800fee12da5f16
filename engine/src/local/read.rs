//! The operations that look at a store.

use driftgate_analysis::diagnosis::Diagnosis;
use driftgate_api::check::{CheckReport, CheckRequest};
use driftgate_api::doctor::DoctorReport;
use driftgate_api::history::{Baselines, CohortBacktest};
use driftgate_api::ledger::{Item, Task};
use driftgate_api::pages::{
    Charts, Choices, CohortPage, Cost, ListRequest, Listing, Overview, SessionPage,
};
use driftgate_api::rollup::{By, Rollup, Zone};
use driftgate_api::timeline::Timeline;
use driftgate_api::writes::DocumentKind;
use driftgate_api::{Filter, ReadApi, Result};
use driftgate_detectors::backtest::Plan;
use driftgate_detectors::changes::Change;
use driftgate_detectors::{Acceptance, Pin, Standing};
use driftgate_model::finding::{Cohort, Contributor, Finding};
use driftgate_model::gate::Logged;
use driftgate_model::outcome::Outcome;
use driftgate_model::slice::{Position, Slice};
use driftgate_model::{Session, SessionKey, Time};
use driftgate_store::{Lookup, Selection};
use serde_json::Value;

use crate::error::unavailable;
use crate::gate::decisions;
use crate::projects::Renames;
use crate::records::FINDINGS;
use crate::{
    baselines, check, diagnosis, doctor, drift, history, hygiene, ledger, pages, projects, query,
    rollup, spend, terms,
};

use super::{Local, documents};

impl ReadApi for Local {
    fn sessions(&mut self, filter: Filter) -> Result<Vec<Session>> {
        self.query(|store, config, _| query::sessions(store, config, &filter))
    }

    fn slice_of_sessions(
        &mut self,
        filter: Filter,
        after: Option<Position>,
        before: Option<Position>,
        slice: Slice,
    ) -> Result<Vec<Session>> {
        self.query(|store, config, _| {
            let selection = query::selection(&projects::follow(store, config, &filter)?);
            Ok(store.select(&Selection { after, before, ..selection }, slice)?)
        })
    }

    fn count_sessions(&mut self, filter: Filter) -> Result<usize> {
        self.query(|store, config, _| {
            Ok(store.count(&query::selection(&projects::follow(store, config, &filter)?))?)
        })
    }

    fn session(&mut self, id: String, agent: Option<String>) -> Result<Session> {
        self.query(|store, _, _| query::session(store, &id, agent.as_deref()))
    }

    fn timeline(&mut self, session: SessionKey) -> Result<Timeline> {
        let config = self.callers_config.as_ref().unwrap_or(&self.config);
        let (_, timeline) = query::timeline(&*self.store, config, &session, self.now())?;
        Ok(timeline)
    }

    fn session_ids(&mut self, prefixes: Vec<String>) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for prefix in prefixes {
            ids.extend(
                self.store
                    .find(Lookup::IdPrefix(&prefix))
                    .map_err(unavailable)?
                    .into_iter()
                    .map(|key| key.id),
            );
        }
        Ok(ids)
    }

    fn sessions_of_run(&mut self, run_id: String) -> Result<Vec<SessionKey>> {
        self.store.find(Lookup::Run(&run_id)).map_err(unavailable)
    }

    fn sessions_named(&mut self, ids: Vec<String>, run_ids: Vec<String>) -> Result<Vec<Session>> {
        self.query(|store, _, _| query::named(store, &ids, &run_ids))
    }

    fn sessions_of_task(&mut self, task: String) -> Result<Vec<Session>> {
        self.query(|store, config, _| query::of_task(store, config, &task))
    }

    fn roll_up(
        &mut self,
        filter: Filter,
        by: By,
        metrics: Vec<String>,
        zone: Zone,
        limit: Option<usize>,
    ) -> Result<Rollup> {
        self.query(|store, config, _| {
            rollup::of_store(store, config, &filter, &by, &metrics, &zone.0, limit)
        })
    }

    fn check(&mut self, request: CheckRequest) -> Result<CheckReport> {
        let (report, raised) =
            self.query(|store, config, now| check::check(store, config, &request, now))?;
        self.enter(&raised)?;
        Ok(report)
    }

    fn spent_today(&mut self, filter: Filter, zone: Zone) -> Result<Cost> {
        self.query(|store, config, now| {
            let selection = query::selection(&projects::follow(store, config, &filter)?);
            spend::since(store, config, &selection, spend::day_of(now, &zone.0)?.start, None)
        })
    }

    fn drift_findings(&mut self, filter: Filter) -> Result<Vec<Finding>> {
        self.query(|store, config, now| drift::findings(store, config, &filter, now))
    }

    fn diagnose(&mut self, filter: Filter, newest: Option<usize>) -> Result<Diagnosis> {
        self.query(|store, config, _| diagnosis::diagnose(store, config, &filter, newest))
    }

    fn explain_move(
        &mut self,
        before: Vec<SessionKey>,
        after: Vec<SessionKey>,
        metrics: Vec<String>,
    ) -> Result<Vec<Contributor>> {
        Ok(diagnosis::explain(&*self.store, &self.config, [&before, &after], &metrics)?
            .unwrap_or_default())
    }

    fn standings(&mut self, cohort: Cohort) -> Result<Vec<Standing>> {
        self.query(|store, config, now| drift::standings(store, config, &cohort, now))
    }

    fn changes(&mut self, filter: Filter) -> Result<Vec<Change>> {
        self.query(|store, config, now| history::changes(store, config, &filter, now))
    }

    fn backtest(&mut self, filter: Filter, plan: Plan) -> Result<Vec<CohortBacktest>> {
        self.query(|store, config, now| history::backtest(store, config, &filter, &plan, now))
    }

    fn baselines(&mut self, filter: Filter, keeps_pin: bool) -> Result<Baselines> {
        self.query(|store, config, now| {
            baselines::baselines(store, config, &filter, keeps_pin, now)
        })
    }

    fn follow_pins(&mut self, pins: Vec<Pin>) -> Result<Vec<Pin>> {
        self.query(|store, config, _| Renames::load(store, &config.aliases)?.follow_pins(pins))
    }

    fn pins_and_acceptances(&mut self) -> Result<(Vec<Pin>, Vec<Acceptance>)> {
        let terms = self.query(|store, config, _| terms::load(store, &config.aliases))?;
        Ok((terms.pins, terms.acceptances))
    }

    fn ledger(&mut self, filter: Filter) -> Result<Vec<Item>> {
        self.query(|store, config, now| ledger::ledger(store, config, &filter, now))
    }

    fn finding(&mut self, id: String) -> Result<Item> {
        self.query(|store, config, now| {
            let mut item = ledger::finding(store, config, &id, now)?;
            if let Some(finding) = &mut item.drift {
                diagnosis::explain_finding(store, config, finding)?;
            }
            Ok(item)
        })
    }

    fn is_entered(&mut self, id: String) -> Result<bool> {
        Ok(FINDINGS.get(&*self.store, &id)?.is_some())
    }

    fn hygiene(&mut self, task: Option<String>) -> Result<Vec<Task<Item>>> {
        self.query(|store, config, _| hygiene::hygiene(store, config, task.as_deref()))
    }

    fn decisions(
        &mut self,
        filter: Filter,
        before: Option<i64>,
        limit: Option<usize>,
    ) -> Result<(Vec<Logged>, Option<i64>)> {
        let limit = limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        self.query(|store, config, _| decisions::newest(store, config, &filter, before, limit))
    }

    fn decisions_on(&mut self, session: SessionKey) -> Result<Vec<Logged>> {
        Ok(decisions::on(&*self.store, &session)?)
    }

    fn outcomes(&mut self, arm: Option<String>) -> Result<Vec<Outcome>> {
        self.store.outcomes(arm.as_deref()).map_err(unavailable)
    }

    fn arms(&mut self) -> Result<Vec<String>> {
        self.store.arms().map_err(unavailable)
    }

    fn documents(&mut self, kind: DocumentKind, prefix: String) -> Result<Vec<(String, Value)>> {
        Ok(documents(kind).under(&*self.store, &prefix)?)
    }

    fn doctor(&mut self) -> Result<DoctorReport> {
        let location = self.location.clone();
        self.query(|store, config, _| doctor::doctor(store, config, &location))
    }

    fn overview(&mut self, filter: Filter, zone: Zone) -> Result<Overview> {
        let (overview, raised) =
            self.query(|store, config, now| pages::overview(store, config, &filter, &zone.0, now))?;
        self.enter(&raised)?;
        Ok(overview)
    }

    fn listing(&mut self, request: ListRequest) -> Result<Listing> {
        self.query(|store, config, _| pages::listing(store, config, &request))
    }

    fn choices(&mut self) -> Result<Choices> {
        Ok(pages::choices(&*self.store)?)
    }

    fn cohort_page(&mut self, cohort: Cohort, until: Option<Time>) -> Result<Option<CohortPage>> {
        let (page, raised) = self
            .query(|store, config, now| pages::cohort_page(store, config, &cohort, until, now))?;
        self.enter(&raised)?;
        Ok(page)
    }

    fn charts(
        &mut self,
        cohort: Cohort,
        filter: Filter,
        skip: usize,
        take: usize,
    ) -> Result<Charts> {
        self.query(|store, config, now| {
            match pages::cohort_page(store, config, &cohort, None, now)? {
                (Some(page), _) => pages::charts(store, config, &page, &filter, skip, take, now),
                (None, _) => Ok(Charts::default()),
            }
        })
    }

    fn session_page(&mut self, id: String, agent: Option<String>) -> Result<SessionPage> {
        self.query(|store, config, now| {
            pages::session_page(store, config, &id, agent.as_deref(), now)
        })
    }
}
