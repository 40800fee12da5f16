//! The API on a store. Each operation brings the summaries up to date if it needs them, and calls one use case.

mod admin;
mod ingest;
mod read;

use driftgate_api::writes::DocumentKind;
use driftgate_api::{Api, Caller, Error, Result};
use driftgate_config::Config;
use driftgate_model::Time;
use driftgate_model::ledger::Entry;
use driftgate_store::{SqliteStore, Store};
use serde_json::Value;

use crate::alerts::{self, Delivery};
use crate::error::{self, unavailable};
use crate::gate::Gate;
use crate::location::Location;
use crate::open::{self, Purpose};
use crate::records::Records;
use crate::{entries, maintenance, summaries};

/// The API on a store that this process has open.
pub struct Local {
    store: Box<dyn Store>,
    location: Location,
    config: Config,
    /// The config with the current caller's own settings for judging applied, if the caller sent any.
    callers_config: Option<Config>,
    caller: Caller,
    /// The time that operations treat as now. With `None` they use the system clock.
    pub clock: Option<Time>,
}

impl Local {
    /// Opens a store in a SQLite file or in ClickHouse.
    pub fn open(location: &Location, config: Config, purpose: Purpose) -> Result<Self> {
        let store = open::store(location, purpose).map_err(unavailable)?;
        let real = location.file().and_then(|path| path.canonicalize().ok());
        Ok(Self::on(store, real.map_or_else(|| location.clone(), Location::File), config))
    }

    /// An empty store in memory, which is lost when this value is dropped.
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

    /// Adds new alerts to the outbox, and returns all undelivered alerts for the configured targets, oldest first.
    pub fn alerts(&mut self) -> Result<Vec<Delivery>> {
        self.change(alerts::alerts)
    }

    /// Takes an alert out of the outbox.
    pub fn delivered(&mut self, key: &str) -> Result<()> {
        Ok(alerts::delivered(&mut *self.store, key)?)
    }

    /// Records a digest of the daemon's `[prices]`, so that a later prune can refuse to fix costs under other prices.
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

    /// Stores the findings that a check raised in the ledger, so that they can be ruled on.
    fn enter(&mut self, raised: &[Entry]) -> Result<()> {
        let changes = entries::changes(&*self.store, raised)?;
        if changes.is_empty() {
            return Ok(());
        }
        if self.caller.is_read_only && self.callers_config.is_some() {
            let message = "to enter its findings, this needs a token with the scope ingest";
            return Err(Error::Forbidden(message.to_owned()));
        }
        // A failed write is only logged: the verdict does not depend on it, and the next check tries again.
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

fn documents(kind: DocumentKind) -> Records<Value> {
    Records::named(match kind {
        DocumentKind::SuiteRuns => "suite_runs",
        DocumentKind::Snapshots => "snapshots",
        DocumentKind::Preflights => "preflights",
        DocumentKind::Panels => "panels",
        DocumentKind::Goals => "goals",
        DocumentKind::Answers => "answers",
        DocumentKind::Routes => "routes",
    })
}
