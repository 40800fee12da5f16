//! Creates the tables and views of `schema.sql`, on one server or on every node of a cluster.

use serde::{Deserialize, Serialize};

use super::address::Address;
use super::database::{Database, SHARDED, TableRow};
use super::servers::{SHORT_TIMEOUT, Servers};
use super::sql::{Sql, sql};
use crate::{Error, Result};

/// The format that this release writes. Once it is released, a change to the schema needs the next one.
pub(super) const FORMAT: u32 = 2;

/// Records that the store has reached a format. Format 1 numbered its own shards.
#[derive(Clone, Copy, clickhouse::Row, Serialize, Deserialize)]
pub(super) struct Format {
    pub version: u32,
    pub shard: u32,
    pub shards: u32,
}

impl TableRow for Format {
    const TABLE: &'static str = "driftgate_format";
}

/// Each statement of the schema as `TABLE` or `VIEW`, a name, and what follows the name.
fn definitions() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    include_str!("schema.sql").split(';').filter_map(|statement| {
        let (kind, rest) = statement.split_once("\nCREATE ")?.1.split_once(' ')?;
        let (name, definition) = rest.split_once(' ')?;
        Some((kind, name, definition))
    })
}

/// Whether the schema has a table or view of this name.
pub(super) fn has(table: &str) -> bool {
    definitions().any(|(_, name, _)| name == table.strip_suffix("_local").unwrap_or(table))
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

/// Creates whatever is missing. Several processes may do so at once.
pub(super) fn create(address: &Address, system: &Servers) -> Result<()> {
    // A user who is given a database need not be allowed to create one.
    let query = sql!("SELECT name FROM system.databases WHERE name = ?", address.database);
    if system.rows::<String>(&query)?.is_empty() {
        let statement = format!("CREATE DATABASE IF NOT EXISTS `{}`", address.database);
        system.run(&Sql::trusted(statement + &on_cluster(address)))?;
    }
    statements(address).into_iter().try_for_each(|statement| system.run(&Sql::trusted(statement)))
}

/// Records that the store is complete.
pub(super) fn mark_current(database: &Database) -> Result<()> {
    database.insert(&[Format { version: FORMAT, shard: 0, shards: 1 }])
}

/// Deletes one partition of a sharded table from every node.
pub(super) fn drop_partition(database: &Database, table: &str, partition: u32) -> Result<()> {
    let address = &database.address;
    let suffix = if address.cluster.is_some() { "_local" } else { "" };
    let table = format!("`{}`.{table}{suffix}{}", address.database, on_cluster(address));
    database.run(&Sql::trusted(format!("ALTER TABLE {table} DROP PARTITION {partition}")))
}

fn on_cluster(address: &Address) -> String {
    address.cluster.as_ref().map(|name| format!(" ON CLUSTER `{name}`")).unwrap_or_default()
}

/// The names of the database and the cluster need no escaping, as parsing has checked them.
fn statements(address: &Address) -> Vec<String> {
    let database = &address.database;
    let mut statements = Vec::new();
    for (kind, name, definition) in definitions() {
        let mut create = |name: &str, definition: &str| {
            let on_cluster = on_cluster(address);
            statements.push(format!(
                "CREATE {kind} IF NOT EXISTS `{database}`.{name}{on_cluster} {definition}"
            ));
        };
        let Some(cluster) = address.cluster.as_ref().filter(|_| kind == "TABLE") else {
            create(name, &definition.replace("{database}", &format!("`{database}`")));
            continue;
        };
        let path = format!("/clickhouse/driftgate/{cluster}/{database}/{name}");
        match SHARDED.iter().find(|(table, _)| *table == name) {
            None => create(name, &replicated(definition, &path, "{shard}-{replica}")),
            Some((_, key)) => {
                let local = format!("{name}_local");
                create(&local, &replicated(definition, &format!("{path}/{{shard}}"), "{replica}"));
                let engine = format!("Distributed('{cluster}', '{database}', '{local}', {key})");
                create(name, &format!("AS `{database}`.{local} ENGINE = {engine}"));
            }
        }
    }
    statements
}

/// A table's definition with the replicated form of its engine.
fn replicated(definition: &str, path: &str, replica: &str) -> String {
    let arguments = format!("MergeTree('{path}', '{replica}', ");
    definition
        .replace("ENGINE = ", "ENGINE = Replicated")
        .replace("MergeTree(", &arguments)
        .replace("', )", "')")
}
