//! Opens a ClickHouse store: checks that its shards belong together, and creates or migrates their
//! tables.

use serde::{Deserialize, Serialize};

use super::address::Address;
use super::cluster::Cluster;
use super::shard::{Shard, TableRow, wait};
use super::sql::{Sql, sql};
use crate::{Error, Result};

/// A released migration is never edited. Several processes may run one at once, so each statement
/// must be safe to repeat.
const MIGRATIONS: &[&str] =
    &[include_str!("migrations/001_tables.sql"), include_str!("migrations/002_remasking.sql")];

/// A store in ClickHouse, which many machines can use at once.
pub struct ClickHouseStore {
    pub(super) cluster: Cluster,
}

impl ClickHouseStore {
    /// Opens the store, creating it or migrating it if necessary.
    pub fn open(address: &Address) -> Result<Self> {
        let cluster = Cluster::new(address)?;
        migrate_all(&cluster, address, &read_formats(&cluster, address)?)?;
        Ok(Self { cluster })
    }

    /// Opens the store and migrates it if necessary, or returns `None` if it does not exist.
    pub fn open_existing(address: &Address) -> Result<Option<Self>> {
        let cluster = Cluster::new(address)?;
        let formats = read_formats(&cluster, address)?;
        if !has_tables(&formats) {
            return Ok(None);
        }
        migrate_all(&cluster, address, &formats)?;
        Ok(Some(Self { cluster }))
    }
}

/// Records that a shard has reached a schema version, and which of how many shards it is.
#[derive(Clone, Copy, clickhouse::Row, Serialize, Deserialize)]
struct Format {
    version: u32,
    shard: u32,
    shards: u32,
}

impl TableRow for Format {
    const TABLE: &'static str = "driftgate_format";
}

/// Whether any shard has run a migration. Version 0 is only the table of formats.
fn has_tables(formats: &[Option<Format>]) -> bool {
    formats.iter().flatten().any(|format| format.version > 0)
}

fn refuse<T>(address: &Address, cause: String) -> Result<T> {
    Err(Error::Refused(format!("cannot open {address}: {cause}")))
}

/// Each shard's newest format, once the shards are known to belong together.
fn read_formats(cluster: &Cluster, address: &Address) -> Result<Vec<Option<Format>>> {
    let read = || -> Result<Vec<Option<Format>>> {
        cluster.shards.iter().map(|shard| format_of(shard, address)).collect()
    };
    let mut formats = read()?;
    let had_tables = has_tables(&formats);
    if had_tables && formats.iter().any(Option::is_none) {
        // Another process may have been creating the store during the first read.
        formats = read()?;
    }
    let shards = cluster.shards.len() as u32;
    let known = MIGRATIONS.len();
    for (at, (Shard { host, .. }, format)) in cluster.shards.iter().zip(&formats).enumerate() {
        let cause = match format {
            Some(Format { version, .. }) if *version as usize > known => format!(
                "it was written by a newer driftgate (format {version}; this one reads up to {known}); upgrade driftgate"
            ),
            Some(format) if (format.shard, format.shards) != (at as u32, shards) => format!(
                "{host} is shard {} of {}; name the same shards, in the same order, as when the store was created",
                format.shard + 1,
                format.shards
            ),
            _ => continue,
        };
        return refuse(address, cause);
    }
    if had_tables && let Some(empty) = formats.iter().position(Option::is_none) {
        let host = &cluster.shards[empty].host;
        let cause = format!("{host} lacks its share of the store; restore that shard's data");
        return refuse(address, cause);
    }
    Ok(formats)
}

/// Runs the missing migrations. Every shard reaches a version before any shard starts on the next.
fn migrate_all(cluster: &Cluster, address: &Address, formats: &[Option<Format>]) -> Result<()> {
    let shards = cluster.shards.len() as u32;
    for version in 0..=MIGRATIONS.len() as u32 {
        for (at, shard) in cluster.shards.iter().enumerate() {
            if formats[at].is_none_or(|format| format.version < version) {
                migrate(shard, address, version)?;
                wait(shard.insert(&[Format { version, shard: at as u32, shards }]))?;
            }
        }
        if version == 0 && !has_tables(formats) {
            refuse_aliases(cluster, address)?;
        }
    }
    Ok(())
}

/// Refuses a new store in which two hosts are one server, which then has two shard numbers.
fn refuse_aliases(cluster: &Cluster, address: &Address) -> Result<()> {
    for shard in &cluster.shards {
        if shard.rows::<u32>(sql!("SELECT DISTINCT shard FROM driftgate_format"))?.len() > 1 {
            let undo = sql!("DROP TABLE IF EXISTS driftgate_format");
            cluster.shards.iter().try_for_each(|shard| shard.run(&undo))?;
            let host = &shard.host;
            return refuse(address, format!("{host} and another of its hosts are one server"));
        }
    }
    Ok(())
}

fn migrate(shard: &Shard, address: &Address, version: u32) -> Result<()> {
    if version == 0 {
        let outside = outside(shard);
        let name = &address.database;
        // A user who is given a database need not be allowed to create one.
        let found: Vec<String> =
            outside.rows(sql!("SELECT name FROM system.databases WHERE name = ?", name))?;
        if found.is_empty() {
            outside.run(&sql!("CREATE DATABASE IF NOT EXISTS ?", address.identifier()))?;
        }
        return shard.run(&sql!(
            "CREATE TABLE IF NOT EXISTS driftgate_format (version UInt32, shard UInt32, shards UInt32)
             ENGINE = MergeTree ORDER BY version"
        ));
    }
    let migration = MIGRATIONS[version as usize - 1];
    let mut statements = migration.split(';').filter(|statement| !statement.trim().is_empty());
    statements.try_for_each(|statement| shard.run(&Sql::of(statement, &[])))
}

fn format_of(shard: &Shard, address: &Address) -> Result<Option<Format>> {
    let query = sql!("SELECT name FROM system.tables WHERE database = ?", address.database);
    let tables: Vec<String> = outside(shard).probe(&query).map_err(|error| match error {
        Error::ClickHouse { host, cause }
            if !cause.contains("Exception") && !cause.contains("certificate") =>
        {
            let port = if address.is_secure { "HTTPS" } else { "HTTP" };
            Error::ClickHouse { host, cause: format!("{cause}; is that its {port} port?") }
        }
        other => other,
    })?;
    if tables.iter().any(|table| table == Format::TABLE) {
        let query = sql!(
            "SELECT version, shard, shards FROM driftgate_format ORDER BY version DESC LIMIT 1"
        );
        return Ok(shard.rows(query)?.pop());
    }
    match tables.first() {
        None => Ok(None),
        Some(table) => Err(Error::Refused(format!(
            "{address} is not a driftgate store, and has a table `{table}` on {}; name another database",
            shard.host
        ))),
    }
}

/// The same server without the store's database, for statements that run before that exists.
fn outside(shard: &Shard) -> Shard {
    Shard { client: shard.client.clone().with_database("system"), ..shard.clone() }
}
