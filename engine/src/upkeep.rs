//! Looks after a store: prunes it, backs it up, and copies it into ClickHouse.

use std::path::Path;

use driftgate_model::Time;
use driftgate_store::{ClickHouseStore, Pruning, SqliteStore};

use crate::{Engine, Error, Location, Result, location};

impl Engine {
    /// Drops the events of the sessions that ended before a time, or in a trial only counts those sessions.
    pub fn prune(&mut self, before: Time, is_trial: bool) -> Result<usize> {
        self.refresh()?;
        let stamp = driftgate_analysis::stamp(&self.prices);
        Ok(self.store.prune(Pruning { before, stamp, is_trial })?)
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
        Location::File(path) if path.exists() => Ok(SqliteStore::open(path)?),
        Location::File(_) => Err(Error::Invalid(format!("there is no store at {store}"))),
        Location::ClickHouse(_) => Err(Error::Invalid(format!(
            "this takes a store in a file; back up {store} with ClickHouse's own tools, on each shard"
        ))),
        Location::Server(_) => Err(Error::Invalid(format!(
            "this takes a store in a file; run it on the machine of {store}, with --db"
        ))),
    }
}
