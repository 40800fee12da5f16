//! Opens a ClickHouse store: finds out what is at its address, and creates or migrates it.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::address::{Address, refuse};
use super::database::{Database, TableRow};
use super::format1::Format1;
use super::import;
use super::live::Live;
use super::schema::{self, FORMAT, Format};
use super::servers::{SHORT_TIMEOUT, Servers};
use super::sql::sql;
use crate::{Error, Masks, Result};

/// The stores that this process has open. Its threads share each one's connections and live runs.
static OPEN: Mutex<Vec<Weak<Database>>> = Mutex::new(Vec::new());

/// A store in ClickHouse, which many machines can use at once.
pub struct ClickHouseStore {
    pub(super) database: Arc<Database>,
    is_for_gate: bool,
}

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
        if let Some(database) = already_open(address) {
            return Ok(Found::Current(Self { database, is_for_gate: false }));
        }
        let system = Servers::new(address, &address.hosts, "system")?;
        let tables = tables_in(address, &system)?;
        let has = |name: &str| tables.iter().any(|table| table == name);
        let version = format_of(address, &system, &tables)?.map_or(0, |format| format.version);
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

    /// Makes this a store for a caller that an agent is waiting on. While the process has a
    /// [`GateBuffer`](super::GateBuffer), it then answers from memory, and its writes are stored later.
    #[must_use]
    pub fn for_gate(self) -> Self {
        Self { is_for_gate: true, ..self }
    }

    /// The live runs, if this store is to use them for more than the gate's own state.
    pub(super) fn buffer(&self) -> Option<&Live> {
        self.live().filter(|_| self.is_for_gate)
    }

    pub(super) fn live(&self) -> Option<&Live> {
        self.database.live.get().map(Arc::as_ref)
    }

    fn share(database: Database) -> Self {
        let database = Arc::new(database);
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|other| other.strong_count() > 0);
        open.push(Arc::downgrade(&database));
        Self { database, is_for_gate: false }
    }
}

fn already_open(address: &Address) -> Option<Arc<Database>> {
    let open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    open.iter().filter_map(Weak::upgrade).find(|database| database.address == *address)
}

/// The tables of the address's database. As the first query, it also finds a port that is not ClickHouse's.
pub(super) fn tables_in(address: &Address, system: &Servers) -> Result<Vec<String>> {
    let query = sql!("SELECT name FROM system.tables WHERE database = ?", address.database);
    system.rows_within(SHORT_TIMEOUT, &query).map_err(|error| match error {
        Error::ClickHouse { host, cause }
            if !cause.contains("Exception") && !cause.contains("certificate") =>
        {
            let port = if address.is_secure { "HTTPS" } else { "HTTP" };
            Error::ClickHouse { host, cause: format!("{cause}; is that its {port} port?") }
        }
        other => other,
    })
}

/// The newest format that a database with these tables has reached.
pub(super) fn format_of(
    address: &Address,
    system: &Servers,
    tables: &[String],
) -> Result<Option<Format>> {
    if !tables.iter().any(|table| table == Format::TABLE) {
        return Ok(None);
    }
    let query = sql!(
        "SELECT version, shard, shards FROM ?.driftgate_format ORDER BY version DESC LIMIT 1",
        address.identifier()
    );
    Ok(system.rows(&query)?.pop())
}
