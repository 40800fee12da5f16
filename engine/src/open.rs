//! Opens a store with the access, durability and timeouts that the caller's [`Purpose`] needs.

use std::path::Path;

use driftgate_store::{
    Address, ClickHouseStore, Error, Found, GateBuffer, Result, SqliteStore, Store,
};

use crate::error::unavailable;
use crate::location::Location;
use crate::remask::{self, MASKS};

/// What a store is opened for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To read the store, even on a read-only or full disk. A missing store is treated as empty, and is not created.
    Read,
    /// To change data that is already stored. A missing store is not created.
    Change,
    /// To add data. A missing store is created.
    Write,
    /// Like `Write`, and a write that has returned survives a power cut.
    WriteDurably,
    /// To make a gate decision. An agent is waiting, so waits for a lock or a daemon are kept short.
    Gate,
    /// Only to look up stored halts, which can still work when the gate cannot make a decision.
    Halts,
}

impl Purpose {
    pub(crate) fn is_for_gate(self) -> bool {
        matches!(self, Self::Gate | Self::Halts)
    }
}

pub(crate) fn store(location: &Location, purpose: Purpose) -> Result<Box<dyn Store>> {
    match location {
        Location::File(path) => Ok(Box::new(file(path, purpose)?)),
        Location::ClickHouse(address) => clickhouse(address, purpose),
        Location::Server(_) => {
            Err(Error::Refused(format!("{location} is a daemon, and not a store")))
        }
    }
}

fn file(path: &Path, purpose: Purpose) -> Result<SqliteStore> {
    let mut store = match purpose {
        Purpose::Read | Purpose::Change if matches!(path.try_exists(), Ok(false)) => {
            SqliteStore::in_memory()?
        }
        Purpose::Read => SqliteStore::open_for_queries(path)?,
        Purpose::Change | Purpose::Write => SqliteStore::open(path)?,
        Purpose::WriteDurably => SqliteStore::open_durably(path)?,
        Purpose::Gate => SqliteStore::open_impatiently(path)?,
        Purpose::Halts => SqliteStore::open_for_halts(path)?,
    };
    if !purpose.is_for_gate() {
        remask::finish(&mut store);
    }
    Ok(store)
}

fn clickhouse(address: &Address, purpose: Purpose) -> Result<Box<dyn Store>> {
    let store = match (ClickHouseStore::find(address, &MASKS)?, purpose) {
        (Found::Current(store), _) => store,
        (Found::Nothing, Purpose::Read | Purpose::Change | Purpose::Halts) => {
            return Ok(Box::new(SqliteStore::in_memory()?));
        }
        (Found::Format1(earlier), Purpose::Read | Purpose::Halts) => {
            tracing::info!(
                "{address} has format 1, so all of it is read into memory; CHANGELOG.md says how to move it"
            );
            return Ok(Box::new(SqliteStore::copy_of(&earlier)?));
        }
        (Found::Nothing | Found::Format1(_), _) => ClickHouseStore::open(address, &MASKS)?,
    };
    Ok(Box::new(if purpose.is_for_gate() { store.for_gate() } else { store }))
}

/// Makes this process answer gate requests from memory until the returned buffer is dropped. `on_flush` is called when
/// the buffered events have been stored. Only a ClickHouse store needs this; any other gives `None`.
pub fn buffer_gate(
    location: &Location,
    on_flush: impl Fn() + Send + 'static,
) -> driftgate_api::Result<Option<GateBuffer>> {
    let Location::ClickHouse(address) = location else { return Ok(None) };
    let store = ClickHouseStore::open(address, &MASKS).map_err(unavailable)?;
    let anchor = location.anchor();
    let buffer = store.start_buffer(anchor.as_deref().and_then(Path::parent), on_flush);
    buffer.map(Some).map_err(unavailable)
}
