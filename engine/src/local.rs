//! The API on a store. Each operation brings the summaries up to date if it needs them, and calls one use case.

use std::collections::BTreeMap;

use driftgate_api::check::{CheckReport, CheckRequest, Checked};
use driftgate_api::doctor::DoctorReport;
use driftgate_api::gate::{GateRequest, RunName};
use driftgate_api::history::{Baselines, CohortBacktest};
use driftgate_api::ledger::{FindingsReceipt, Item, Task};
use driftgate_api::pages::{
    Charts, Choices, CohortPage, ListRequest, Listing, Overview, SessionPage,
};
use driftgate_api::rollup::{By, Rollup, Zone};
use driftgate_api::timeline::Timeline;
use driftgate_api::writes::{Batches, DocumentKind, IngestTotals, Input, OutcomesReceipt};
use driftgate_api::{AdminApi, Api, Caller, Error, Filter, IngestApi, ReadApi, Result, Sender};
use driftgate_config::Config;
use driftgate_detectors::assertions::PortableAssertion;
use driftgate_detectors::backtest::Plan;
use driftgate_detectors::changes::Change;
use driftgate_detectors::{Acceptance, Pin, Standing};
use driftgate_model::batch::{FileOffset, UserAttributes};
use driftgate_model::finding::{Cohort, Finding};
use driftgate_model::gate::{Logged, Reply};
use driftgate_model::ledger::{Entry, Remark, Ruling};
use driftgate_model::outcome::Outcome;
use driftgate_model::{Session, SessionKey, Time};
use driftgate_store::{SqliteStore, Store};
use serde_json::Value;

use crate::alerts::{self, Delivery};
use crate::error::{self, unavailable};
use crate::gate::{self, Gate};
use crate::location::Location;
use crate::open::{self, Purpose};
use crate::projects::Renames;
use crate::records::{FINDINGS, Records};
use crate::{
    admission, assertions, baselines, check, doctor, drift, entries, folding, history, hygiene,
    ledger, maintenance, outcomes, pages, query, remarks, rollup, summaries, terms,
};

/// The API on a store that this process has open.
pub struct Local {
    store: Box<dyn Store>,
    location: Location,
    config: Config,
    /// The config with a caller's own settings for judging, while there are any.
    callers_config: Option<Config>,
    caller: Caller,
    /// The time that operations take as the present. Without one, it is the clock's.
    pub clock: Option<Time>,
}

impl Local {
    /// Opens a file or ClickHouse.
    pub fn open(location: &Location, config: Config, purpose: Purpose) -> Result<Self> {
        let store = open::store(location, purpose).map_err(unavailable)?;
        let real = location.file().and_then(|path| path.canonicalize().ok());
        Ok(Self::on(store, real.map_or_else(|| location.clone(), Location::File), config))
    }

    /// An empty store that ends with this value.
    pub fn in_memory(config: Config) -> Result<Self> {
        let store = SqliteStore::in_memory().map_err(unavailable)?;
        Ok(Self::on(Box::new(store), Location::File(":memory:".into()), config))
    }

    fn on(store: Box<dyn Store>, location: Location, config: Config) -> Self {
        Self {
            store,
            location,
            config,
            callers_config: None,
            caller: Caller::default(),
            clock: None,
        }
    }

    /// Puts what is new in the outbox, and returns all that is there for the configured targets, oldest first.
    pub fn alerts(&mut self) -> Result<Vec<Delivery>> {
        self.change(alerts::alerts)
    }

    /// Takes an alert out of the outbox.
    pub fn delivered(&mut self, key: &str) -> Result<()> {
        Ok(alerts::delivered(&mut *self.store, key)?)
    }

    /// Lets a later prune know the prices under which this store's daemon shows costs.
    pub fn note_served_prices(&mut self) -> Result<()> {
        Ok(maintenance::note_served_prices(&mut *self.store, &self.config)?)
    }

    fn now(&self) -> Time {
        self.clock.unwrap_or_else(|| jiff::Timestamp::now().into())
    }

    /// Runs a use case that only reads, on summaries that are up to date, under the caller's settings.
    fn query<T>(
        &mut self,
        work: impl FnOnce(&mut dyn Store, &Config, Time) -> error::Result<T>,
    ) -> Result<T> {
        let mut copy = summaries::refresh_or_copy(&mut *self.store, &self.config)?;
        let now = self.now();
        let store = copy.as_mut().unwrap_or(&mut self.store);
        Ok(work(&mut **store, self.callers_config.as_ref().unwrap_or(&self.config), now)?)
    }

    /// Like [`Self::query`], for a use case that writes. It fails if the store cannot be written.
    fn change<T>(
        &mut self,
        work: impl FnOnce(&mut dyn Store, &Config, Time) -> error::Result<T>,
    ) -> Result<T> {
        summaries::refresh(&mut *self.store, &self.config)?;
        let now = self.now();
        Ok(work(&mut *self.store, self.callers_config.as_ref().unwrap_or(&self.config), now)?)
    }

    fn gate(&mut self) -> Gate<'_> {
        let (sender, now) = (self.caller.sender, self.now());
        Gate {
            store: &mut *self.store,
            config: &self.config,
            location: &self.location,
            sender,
            now,
        }
    }

    /// Enters the findings that a check came upon, so that they can be ruled on.
    fn enter(&mut self, raised: &[Entry]) -> Result<()> {
        let changes = entries::changes(&*self.store, raised)?;
        if changes.is_empty() {
            return Ok(());
        }
        if self.caller.is_read_only && self.callers_config.is_some() {
            let message = "to enter its findings, this needs a token with the scope ingest";
            return Err(Error::Forbidden(message.to_owned()));
        }
        // The verdict does not depend on it, and the next check tries again.
        if !self.store.is_writable() {
            tracing::warn!(
                "cannot enter the findings in the ledger: the store is read-only or locked"
            );
        } else if let Err(error) = self.store.change_documents(&changes) {
            tracing::warn!("cannot enter the findings in the ledger: {error}");
        }
        Ok(())
    }
}

impl Api for Local {
    fn config(&self) -> &Config {
        &self.config
    }

    fn act_for(&mut self, mut caller: Caller) {
        self.callers_config =
            caller.settings.take().map(|settings| self.config.judging_by(settings));
        self.caller = caller;
    }
}

impl IngestApi for Local {
    fn file_offsets(&mut self, paths: Vec<String>) -> Result<Vec<Option<FileOffset>>> {
        self.store.file_offsets(&paths).map_err(unavailable)
    }

    fn files_read(&mut self, prefix: String) -> Result<Vec<(String, FileOffset)>> {
        match self.caller.sender {
            Sender::Owner => self.store.files(&prefix).map_err(unavailable),
            Sender::Agent => Ok(Vec::new()),
        }
    }

    fn sessions_in(
        &mut self,
        paths: Vec<String>,
        others: Vec<SessionKey>,
    ) -> Result<Vec<SessionKey>> {
        self.store.sessions_of(&paths, &others).map_err(unavailable)
    }

    fn write(&mut self, batches: Batches) -> Result<()> {
        let now = self.now();
        Ok(admission::write(&mut *self.store, &self.config, batches.0, self.caller.sender, now)?)
    }

    fn annotate(&mut self, sessions: Vec<SessionKey>, attributes: UserAttributes) -> Result<()> {
        let (sender, now) = (self.caller.sender, self.now());
        Ok(admission::annotate(
            &mut *self.store,
            &self.config,
            &sessions,
            &attributes,
            sender,
            now,
        )?)
    }

    fn finish(&mut self, sessions: Vec<SessionKey>) -> Result<()> {
        self.change(|store, _, _| Ok(store.finish(&sessions)?))
    }

    fn summarize(&mut self, growing: Vec<SessionKey>) -> Result<()> {
        Ok(summaries::refresh_all_but(&mut *self.store, &self.config, &growing)?)
    }

    fn end_ingest(
        &mut self,
        changed: Vec<SessionKey>,
        reread: Vec<SessionKey>,
    ) -> Result<IngestTotals> {
        self.change(|store, config, now| {
            folding::fold_projects(store, config, &[reread.as_slice(), &changed].concat())?;
            let groups = store.groups_of(&changed)?;
            let mut changed = BTreeMap::new();
            groups.iter().for_each(|group| *changed.entry(group.agent.clone()).or_default() += 1);
            drift::judge_ahead(store, config, groups, now)?;
            Ok(IngestTotals {
                changed,
                sessions_in_store: store.session_count(None, true)? as usize,
            })
        })
    }

    fn ask_gate(&mut self, request: GateRequest) -> Result<Reply> {
        Ok(self.gate().ask(request)?)
    }

    fn gate_standing(&mut self, run: RunName) -> Result<Reply> {
        Ok(self.gate().standing(&run)?)
    }

    fn review_run(&mut self, session: SessionKey) -> Result<Reply> {
        Ok(self.gate().review(&session, true)?)
    }

    fn stored_halt(&mut self, run: RunName) -> Result<Option<Reply>> {
        Ok(self.gate().stored_halt(&run)?)
    }
}

impl ReadApi for Local {
    fn sessions(&mut self, filter: Filter) -> Result<Vec<Session>> {
        self.query(|store, config, _| query::sessions(store, config, &filter))
    }

    fn session(&mut self, id: String, agent: Option<String>) -> Result<Session> {
        self.query(|store, _, _| query::session(store, &id, agent.as_deref()))
    }

    fn timeline(&mut self, session: SessionKey) -> Result<Timeline> {
        Ok(query::timeline(&*self.store, &self.config, &session)?)
    }

    fn session_ids(&mut self, prefixes: Vec<String>) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for prefix in prefixes {
            ids.extend(
                self.store.keys(&prefix).map_err(unavailable)?.into_iter().map(|key| key.id),
            );
        }
        Ok(ids)
    }

    fn sessions_of_run(&mut self, run_id: String) -> Result<Vec<SessionKey>> {
        self.store.of_run(&run_id).map_err(unavailable)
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
    ) -> Result<Rollup> {
        self.query(|store, config, _| {
            rollup::of_store(store, config, &filter, &by, &metrics, &zone.0)
        })
    }

    fn check(&mut self, request: CheckRequest) -> Result<CheckReport> {
        let (report, raised) =
            self.query(|store, config, now| check::check(store, config, &request, now))?;
        self.enter(&raised)?;
        Ok(report)
    }

    fn drift_findings(&mut self, filter: Filter) -> Result<Vec<Finding>> {
        self.query(|store, config, now| drift::findings(store, config, &filter, now))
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
        self.query(|store, config, now| ledger::finding(store, config, &id, now))
    }

    fn is_entered(&mut self, id: String) -> Result<bool> {
        Ok(FINDINGS.get(&*self.store, &id)?.is_some())
    }

    fn hygiene(&mut self, task: Option<String>) -> Result<Vec<Task<Item>>> {
        self.query(|store, config, _| hygiene::hygiene(store, config, task.as_deref()))
    }

    fn decisions(&mut self, filter: Filter) -> Result<Vec<Logged>> {
        self.query(|store, config, _| gate::decisions(store, config, &filter))
    }

    fn decisions_on(&mut self, session: SessionKey) -> Result<Vec<Logged>> {
        self.store.decisions(Some(&session)).map_err(unavailable)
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

    fn cohort_page(&mut self, cohort: Cohort) -> Result<Option<CohortPage>> {
        self.query(|store, config, now| pages::cohort_page(store, config, &cohort, now))
    }

    fn charts(
        &mut self,
        cohort: Cohort,
        filter: Filter,
        skip: usize,
        take: usize,
    ) -> Result<Charts> {
        self.query(|store, config, now| match pages::cohort_page(store, config, &cohort, now)? {
            Some(page) => pages::charts(store, config, &page, &filter, skip, take, now),
            None => Ok(Charts::default()),
        })
    }

    fn session_page(&mut self, id: String, agent: Option<String>) -> Result<SessionPage> {
        self.query(|store, config, now| {
            pages::session_page(store, config, &id, agent.as_deref(), now)
        })
    }
}

impl AdminApi for Local {
    fn halt(
        &mut self,
        id: String,
        agent: Option<String>,
        why: Option<String>,
    ) -> Result<(Session, bool)> {
        let session = self.session(id, agent)?;
        let was_halted = self.gate().halt(&session, why.as_deref())?;
        Ok((session, was_halted))
    }

    fn resume(&mut self, id: String, agent: Option<String>) -> Result<(Session, bool)> {
        let session = self.session(id, agent)?;
        let was_halted = self.gate().resume(&session)?;
        Ok((session, was_halted))
    }

    fn pin(&mut self, pins: Vec<Pin>) -> Result<()> {
        Ok(baselines::pin(&mut *self.store, &pins)?)
    }

    fn unpin(&mut self, filter: Filter) -> Result<Vec<Cohort>> {
        self.change(|store, config, _| baselines::unpin(store, config, &filter))
    }

    fn accept(
        &mut self,
        id: Option<String>,
        filter: Filter,
        reason: Option<String>,
        pins: Vec<Pin>,
    ) -> Result<Vec<Finding>> {
        self.change(|store, config, now| {
            baselines::accept(store, config, id.as_deref(), &filter, reason, &pins, now)
        })
    }

    fn remark(&mut self, id: String, remark: Remark, callers: Vec<String>) -> Result<Item> {
        self.change(|store, config, _| remarks::remark(store, config, &id, remark, &callers))
    }

    fn import_findings(
        &mut self,
        inputs: Vec<Input>,
        callers: Vec<String>,
    ) -> Result<FindingsReceipt> {
        self.change(|store, _, now| remarks::import_findings(store, &inputs, &callers, now))
    }

    fn raise(&mut self, raised: Vec<Entry>) -> Result<Vec<Option<Ruling>>> {
        entries::enter(&mut *self.store, &raised)?;
        raised.iter().map(|entry| Ok(entries::ruling(&*self.store, &entry.id)?)).collect()
    }

    fn check_assertions(
        &mut self,
        sessions: Vec<SessionKey>,
        further: Vec<PortableAssertion>,
    ) -> Result<Vec<Checked>> {
        self.change(|store, config, _| {
            let mut wanted = config.assertions.clone();
            wanted.extend(further.into_iter().map(|portable| portable.0));
            let mut checked = Vec::new();
            for session in query::by_keys(store, &sessions)? {
                for tested in assertions::hold_against(store, config, &wanted, &session, true)? {
                    entries::enter(store, tested.entry.as_slice())?;
                    checked.push(tested.checked);
                }
            }
            Ok(checked)
        })
    }

    fn record_outcomes(
        &mut self,
        all: Vec<(String, Outcome)>,
        replaces: bool,
    ) -> Result<OutcomesReceipt> {
        self.change(|store, _, now| outcomes::record_outcomes(store, all, replaces, now))
    }

    fn put_document(&mut self, kind: DocumentKind, key: String, document: Value) -> Result<()> {
        self.store.change_documents(&[documents(kind).put(key, &document)]).map_err(unavailable)
    }

    fn prune(&mut self, before: Time, dry_run: bool) -> Result<usize> {
        Ok(maintenance::prune(&mut *self.store, &self.config, before, dry_run)?)
    }
}

fn documents(kind: DocumentKind) -> Records<Value> {
    Records::named(match kind {
        DocumentKind::SuiteRuns => "suite_runs",
        DocumentKind::Snapshots => "snapshots",
        DocumentKind::Preflights => "preflights",
        DocumentKind::Panels => "panels",
        DocumentKind::Goals => "goals",
        DocumentKind::Routes => "routes",
    })
}
