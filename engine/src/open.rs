//! Opens a store in the way that its user needs.

use driftgate_store::{ClickHouseStore, Error, Result, SqliteStore, Store};

use crate::location::Location;
use crate::remask;

/// What a store is opened for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To look at it, even on a read-only or full disk. One that does not exist is taken as empty, and is not created.
    Read,
    /// To change what it holds already. One that does not exist is not created either.
    Change,
    /// To add to it. It is created if need be.
    Write,
    /// Like `Write`, and a write that has returned survives a power cut.
    WriteDurably,
    /// To decide for an agent that is waiting, so no lock or daemon is waited for long.
    Gate,
    /// Only to look up stored halts, which works where the gate cannot decide.
    Halts,
}

impl Purpose {
    pub(crate) fn is_for_gate(self) -> bool {
        matches!(self, Self::Gate | Self::Halts)
    }
}

pub(crate) fn store(location: &Location, purpose: Purpose) -> Result<Box<dyn Store>> {
    let may_create = !matches!(purpose, Purpose::Read | Purpose::Change);
    let mut store: Box<dyn Store> = match location {
        Location::File(path) => Box::new(match purpose {
            _ if !may_create && matches!(path.try_exists(), Ok(false)) => SqliteStore::in_memory()?,
            Purpose::Read => SqliteStore::open_for_queries(path)?,
            Purpose::Change | Purpose::Write => SqliteStore::open(path)?,
            Purpose::WriteDurably => SqliteStore::open_durably(path)?,
            Purpose::Gate => SqliteStore::open_impatiently(path)?,
            Purpose::Halts => SqliteStore::open_for_halts(path)?,
        }),
        Location::ClickHouse(address) if may_create => Box::new(ClickHouseStore::open(address)?),
        Location::ClickHouse(address) => match ClickHouseStore::open_existing(address)? {
            Some(found) => Box::new(found),
            None => Box::new(SqliteStore::in_memory()?),
        },
        Location::Server(_) => {
            return Err(Error::Refused(format!("{location} is a daemon, and not a store")));
        }
    };
    if !purpose.is_for_gate() {
        remask::finish(&mut *store);
    }
    Ok(store)
}
