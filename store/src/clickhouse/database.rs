//! A process's connection to one store, with the settings that make its reads and writes safe.

use std::ops::Deref;
use std::sync::OnceLock;

use clickhouse::{RowOwned, RowWrite};
use driftgate_model::Digest;

use super::address::{Address, refuse};
use super::clock::now_us;
use super::property::{Kind, Property};
use super::servers::{INSERT_TIMEOUT, Servers};
use super::sql::sql;
use crate::Result;

/// The settings that the store relies on, whatever a server's version or a user's profile would choose.
/// One that a server is too old to know is left out.
const PINNED: &[(&str, &str)] = &[
    // An insert is stored when it returns, and waits for no other.
    ("async_insert", "0"),
    ("wait_for_async_insert", "1"),
    ("insert_distributed_sync", "1"),
    // Versions make repeats harmless, and two blocks of counts may well be equal.
    ("insert_deduplicate", "0"),
    // Sequential consistency holds only if a table takes one quorum insert at a time.
    ("insert_quorum_parallel", "0"),
    ("insert_quorum_timeout", "5000"),
    ("connect_timeout_with_failover_ms", "1000"),
    // An answer is whole and fresh, or it is an error.
    ("skip_unavailable_shards", "0"),
    ("use_query_cache", "0"),
    ("do_not_merge_across_partitions_select_final", "0"),
    ("prefer_column_name_to_alias", "0"),
];

/// A struct that is one row of a table. Its fields' names are the columns' names.
pub(super) trait TableRow: RowOwned + RowWrite {
    const TABLE: &'static str;
}

impl TableRow for Property {
    const TABLE: &'static str = "properties";
}

/// The sharded tables, each with its sharding key.
pub(super) const SHARDED: [(&str, &str); 2] =
    [("chunks", "cityHash64(session_id)"), ("marks", "mark")];

/// It derefs to the servers as the small tables are read from them.
pub(super) struct Database {
    pub address: Address,
    replicated: Tables,
    sharded: Tables,
    /// The servers as they answer without a Keeper, from a replica that may be behind.
    unchecked: Servers,
    /// Whether a partition of a sharded table can be dropped. Servers before 20.10 answer no sequentially
    /// consistent query afterwards.
    pub can_drop_partitions: bool,
    /// Tells this process's rows from those of others.
    pub writer: u64,
    listener: OnceLock<Listener>,
}

/// Is shown the properties that this process has stored.
type Listener = Box<dyn Fn(Vec<Property>) + Send + Sync>;

/// How the tables that have the same number of replicas are read and written.
struct Tables {
    servers: Servers,
    /// How many replicas must have an insert before it returns: a majority, or 0 without replication.
    quorum: u64,
    /// Whether a replica may lack an insert that has returned, so that each query must check.
    may_lag: bool,
}

impl Tables {
    fn new(address: &Address, settings: &[String], replicas: u64) -> Result<Self> {
        let mut servers = Servers::new(address, &address.hosts, &address.database)?;
        for (name, value) in PINNED.iter().filter(|(name, _)| settings.iter().any(|it| it == name))
        {
            servers.pin(name, value);
        }
        let majority = replicas / 2 + 1;
        let may_lag = majority < replicas;
        servers.pin("select_sequential_consistency", if may_lag { "1" } else { "0" });
        Ok(Self { servers, quorum: if replicas > 1 { majority } else { 0 }, may_lag })
    }
}

impl Database {
    /// `system` runs statements outside the store's database, which need not exist yet.
    pub fn new(address: &Address, system: &Servers) -> Result<Self> {
        let names = Vec::from_iter(PINNED.iter().map(|(name, _)| *name));
        let settings: Vec<String> =
            system.rows(&sql!("SELECT name FROM system.settings WHERE name IN ?", &names[..]))?;
        let replicas = replicas_by_shard(address, system)?;
        let sharded = Tables::new(address, &settings, replicas.iter().copied().min().unwrap_or(1))?;
        Ok(Self {
            address: address.clone(),
            replicated: Tables::new(address, &settings, replicas.iter().sum())?,
            can_drop_partitions: !sharded.may_lag
                || settings.iter().any(|name| name == "insert_quorum_parallel"),
            sharded,
            unchecked: Tables::new(address, &settings, 1)?.servers,
            writer: Digest::default().and_number(now_us()).and_number(std::process::id().into()).0,
            listener: OnceLock::new(),
        })
    }

    /// The servers as `chunks` and `marks` are read from them.
    pub fn sharded(&self) -> &Servers {
        &self.sharded.servers
    }

    /// Returns once a quorum has the rows. After an error, some may be stored all the same.
    pub fn insert<T: TableRow>(&self, rows: &[T]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let is_sharded = SHARDED.iter().any(|(table, _)| *table == T::TABLE);
        let Tables { servers, quorum, .. } =
            if is_sharded { &self.sharded } else { &self.replicated };
        servers.call(INSERT_TIMEOUT, async |client| {
            let client = client.clone().with_setting("insert_quorum", quorum.to_string());
            let mut insert = client.insert::<T>(T::TABLE).await?;
            for row in rows {
                insert.write(row).await?;
            }
            insert.end().await
        })
    }

    /// Stores all of the properties or none, and shows them to the listener.
    pub fn insert_properties(&self, mut rows: Vec<Property>) -> Result<()> {
        rows.iter_mut().for_each(|row| row.writer = self.writer);
        self.insert(&rows)?;
        if let Some(listener) = self.listener.get() {
            listener(rows);
        }
        Ok(())
    }

    /// Sets the listener, unless there is one.
    pub fn listen(&self, listener: Listener) {
        self.listener.get_or_init(|| listener);
    }

    /// The newest version of each property of these kinds, for the sessions of any agent with these ids.
    pub fn properties(&self, ids: &[String], kinds: &[Kind]) -> Result<Vec<Property>> {
        properties(self, ids, kinds)
    }

    /// The same, from a replica that may be behind. It answers without a Keeper.
    pub fn unchecked_properties(&self, ids: &[String], kinds: &[Kind]) -> Result<Vec<Property>> {
        properties(&self.unchecked, ids, kinds)
    }
}

fn properties(servers: &Servers, ids: &[String], kinds: &[Kind]) -> Result<Vec<Property>> {
    servers.look_up(ids, |ids| {
        sql!(
            "SELECT session_id, agent, kind, name, value, version, revision, analysis, writer FROM properties
             PREWHERE session_id IN ? AND kind IN ? ORDER BY version DESC LIMIT 1 BY session_id, agent, kind, name",
            ids,
            kinds
        )
    })
}

impl Deref for Database {
    type Target = Servers;

    fn deref(&self) -> &Servers {
        &self.replicated.servers
    }
}

/// How many replicas each shard of the address's cluster has. One server is one shard with one replica.
fn replicas_by_shard(address: &Address, system: &Servers) -> Result<Vec<u64>> {
    let Some(cluster) = &address.cluster else { return Ok(vec![1]) };
    let query = sql!("SELECT cluster, count() FROM system.clusters GROUP BY cluster, shard_num");
    let shards: Vec<(String, u64)> = system.rows(&query)?;
    let own = shards.iter().filter(|(name, _)| name == cluster).map(|(_, replicas)| *replicas);
    let replicas = Vec::from_iter(own);
    if replicas.is_empty() {
        let cause =
            format!("it has no cluster `{cluster}`; system.clusters lists those that it has");
        return refuse(address, &cause);
    }
    Ok(replicas)
}
