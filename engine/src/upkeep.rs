//! Looks after a store: prunes it, backs it up, and copies it into ClickHouse.

use std::path::Path;

use driftgate_model::Time;
use driftgate_store::{ClickHouseStore, Collection, Pruning, SqliteStore};

use crate::baselines::to_json;
use crate::{Engine, Error, Location, Result, location};

const PRICES: &str = "prices";

impl Engine {
    /// Drops the events of the sessions that ended before a time, or in a trial only counts those sessions.
    pub fn prune(&mut self, before: Time, dry_run: bool) -> Result<usize> {
        // A daemon does this itself, under its own config.
        if self.remote.is_none() {
            self.require_served_prices()?;
            self.refresh()?;
            if !dry_run {
                self.enter_faults(before)?;
            }
        }
        let stamp = self.config.stamp();
        Ok(self.store.prune(Pruning { before, stamp, dry_run })?)
    }

    /// Lets a later prune know the `[prices]` under which this store's costs are seen.
    pub fn note_served_prices(&mut self) -> Result<()> {
        let own = self.config.prices_digest();
        if self.shelved(Collection::Served, PRICES)? != own {
            self.store.file(&[(
                Collection::Served,
                PRICES.to_owned(),
                own.as_ref().map(to_json),
            )])?;
        }
        Ok(())
    }

    fn require_served_prices(&self) -> Result<()> {
        let served: Option<String> = self.shelved(Collection::Served, PRICES)?;
        if served.is_none() || served == self.config.prices_digest() {
            return Ok(());
        }
        Err(Error::Invalid(
            "a prune fixes each session's cost for good, and this store's daemon was started with other [prices]; \
             pass its --config, or start it again with these"
                .to_owned(),
        ))
    }

    /// Review faults are worked out from events, and must outlast them.
    fn enter_faults(&mut self, before: Time) -> Result<()> {
        let old = self.hygiene(None)?.into_iter().filter(|task| task.first_ended_at < before);
        self.enter(&Vec::from_iter(old.flat_map(|task| task.faults).map(|fault| fault.entry)))
    }

    /// Returns how many sessions there were to copy. The source stays as it is.
    pub fn copy_from(&mut self, source: &Location) -> Result<usize> {
        let Some(Location::ClickHouse(address)) = &self.location else {
            return Err(Error::Invalid("a store can be copied only into ClickHouse".to_owned()));
        };
        let copied =
            ClickHouseStore::open(address)?.import(&file(source)?, &location::machine())?;
        self.refresh()?;
        Ok(copied)
    }
}

pub fn back_up(store: &Location, to: &Path) -> Result<()> {
    Ok(file(store)?.back_up(to)?)
}

/// Fails unless the store is a file, and exists.
pub fn file(store: &Location) -> Result<SqliteStore> {
    match store {
        Location::File(path) if path.exists() => {
            let mut opened = SqliteStore::open(path)?;
            crate::remask::finish(&mut opened);
            Ok(opened)
        }
        Location::File(_) => Err(Error::Invalid(format!("there is no store at {store}"))),
        Location::ClickHouse(_) => Err(Error::Invalid(format!(
            "this takes a store in a file; back up {store} with ClickHouse's own tools, on each shard"
        ))),
        Location::Server(_) => Err(Error::Invalid(format!(
            "this takes a store in a file; run it on the machine of {store}, with --db"
        ))),
    }
}
