//! Opens a ClickHouse store: finds out what is at its address, and creates or migrates it.

use super::address::{Address, refuse};
use super::database::{Database, TableRow};
use super::format1::Format1;
use super::handle::ClickHouseStore;
use super::import;
use super::schema::{self, FORMAT, Format};
use super::servers::Servers;
use crate::{Masks, Result};

/// What is at an address.
pub enum Found {
    /// No store.
    Nothing,
    /// A store that an earlier release wrote.
    Format1(Format1),
    /// A store in the current format.
    Current(ClickHouseStore),
}

impl ClickHouseStore {
    /// Opens the store, creating it or migrating it if necessary.
    pub fn open(address: &Address, masks: &Masks) -> Result<Self> {
        let earlier = match Self::find(address, masks)? {
            Found::Current(store) => return Ok(store),
            Found::Format1(earlier) => Some(earlier),
            Found::Nothing => None,
        };
        let system = Servers::new(address, &address.hosts, "system")?;
        let database = Database::new(address, &system)?;
        let Some(mut earlier) = earlier else {
            schema::create(address, &system)?;
            schema::mark_current(&database)?;
            return Ok(Self::share(database));
        };
        let mut migrate = || {
            earlier.close_to_writers()?;
            schema::create(address, &system)?;
            import::all(&database, &earlier)?;
            schema::mark_current(&database)?;
            earlier.drop_tables()
        };
        match (migrate(), Self::find(address, masks)) {
            // If this process failed, another has done the same meanwhile.
            (_, Ok(Found::Current(store))) => Ok(store),
            (Err(error), _) | (_, Err(error)) => Err(error),
            (Ok(()), Ok(_)) => refuse(address, "it changed during its migration; try again"),
        }
    }

    /// Looks at what is there, and changes nothing.
    pub fn find(address: &Address, masks: &Masks) -> Result<Found> {
        if let Some(store) = Self::already_open(address) {
            return Ok(Found::Current(store));
        }
        let system = Servers::new(address, &address.hosts, "system")?;
        let tables = schema::tables_in(address, &system)?;
        let has = |name: &str| tables.iter().any(|table| table == name);
        let version =
            schema::format_of(address, &system, &tables)?.map_or(0, |format| format.version);
        if version == 1 {
            return Format1::open(address, masks).map(Found::Format1);
        }
        let cause = match (&address.cluster, has("chunks_local")) {
            _ if version > FORMAT => format!(
                "it was written by a newer driftgate (format {version}; this one reads up to {FORMAT}); upgrade driftgate"
            ),
            (None, true) => "it is on a cluster; add ?cluster=NAME to its address".to_owned(),
            (Some(_), false) if has("chunks") => {
                "it is on one server; leave ?cluster= out, or name another database".to_owned()
            }
            (None, _) if address.hosts.len() > 1 => {
                "several hosts must be the nodes of a cluster; add ?cluster=NAME".to_owned()
            }
            // The row that says so may not have reached this node yet.
            _ if version == FORMAT || (has(Format::TABLE) && has("events")) => {
                return Ok(Found::Current(Self::share(Database::new(address, &system)?)));
            }
            _ => match tables.iter().find(|table| !schema::has(table)) {
                Some(table) => format!(
                    "it is not a driftgate store, and has a table `{table}`; name another database"
                ),
                // A cluster that the server does not know is an error, and not an empty store.
                None => return Database::new(address, &system).map(|_| Found::Nothing),
            },
        };
        refuse(address, &cause)
    }
}
