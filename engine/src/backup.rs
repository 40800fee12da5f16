//! Backs a store up, and copies it into ClickHouse.

use std::path::Path;

use driftgate_api::{Error, Result};
use driftgate_config::Config;
use driftgate_store::{Address, ClickHouseStore, Export, Format1, Found, SqliteStore};

use crate::error::unavailable;
use crate::location::{self, Location};
use crate::remask::MASKS;
use crate::summaries;

/// Copies a store into ClickHouse, and returns how many sessions there were to copy. Nothing is removed from the
/// source.
pub fn copy(from: &Location, to: &Location, config: &Config) -> Result<usize> {
    let Location::ClickHouse(address) = to else {
        return Err(Error::Invalid("a store can be copied only into ClickHouse".to_owned()));
    };
    let source: Box<dyn Export> = match from {
        Location::ClickHouse(earlier) => Box::new(format1(earlier)?),
        _ => {
            let mut source = file(from)?;
            summaries::refresh(&mut source, config)?;
            Box::new(source)
        }
    };
    if from == to {
        return Err(Error::Invalid(
            "--to names the store itself; name another database".to_owned(),
        ));
    }
    let mut target = ClickHouseStore::open(address, &MASKS).map_err(unavailable)?;
    let copied = target.import(&*source, &location::machine()).map_err(unavailable)?;
    summaries::refresh(&mut target, config)?;
    Ok(copied)
}

fn format1(address: &Address) -> Result<Format1> {
    match ClickHouseStore::find(address, &MASKS).map_err(unavailable)? {
        Found::Format1(store) => Ok(store),
        Found::Nothing => Err(Error::Invalid(format!("there is no store at {address}"))),
        Found::Current(_) => Err(Error::Invalid(format!(
            "this takes a store in a file, or in ClickHouse format 1; copy {address} with ClickHouse's own tools"
        ))),
    }
}

/// Writes a consistent copy of a store to a new file.
pub fn back_up(store: &Location, to: &Path) -> Result<()> {
    file(store)?.back_up(to).map_err(unavailable)
}

/// Opens a SQLite store. Fails unless the location is a file that exists.
fn file(store: &Location) -> Result<SqliteStore> {
    match store {
        Location::File(path) if path.exists() => {
            let mut opened = SqliteStore::open(path).map_err(unavailable)?;
            crate::remask::finish(&mut opened);
            Ok(opened)
        }
        Location::File(_) => Err(Error::Invalid(format!("there is no store at {store}"))),
        Location::ClickHouse(_) => Err(Error::Invalid(format!(
            "this takes a store in a file; back up {store} with ClickHouse's own tools"
        ))),
        Location::Server(_) => Err(Error::Invalid(format!(
            "this takes a store in a file; run it on the machine of {store}, with --db"
        ))),
    }
}
