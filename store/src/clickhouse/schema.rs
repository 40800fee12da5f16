//! Creates the tables on every shard, brings them up to date, and refuses shards that do not belong together.

use serde::{Deserialize, Serialize};

use super::Address;
use super::cluster::{Cluster, Row, Shard, wait};
use super::sql::{Sql, sql};
use crate::{Error, Result};

/// A released migration is never edited. Several processes may run one at once, so each statement can be repeated.
const MIGRATIONS: &[&str] =
    &[include_str!("migrations/001_tables.sql"), include_str!("migrations/002_remasking.sql")];

/// A shard has a row for each version that it has reached, from 0.
#[derive(Clone, Copy, clickhouse::Row, Serialize, Deserialize)]
struct Format {
    version: u32,
    shard: u32,
    shards: u32,
}

impl Row for Format {
    const TABLE: &'static str = "driftgate_format";
}

/// Says whether there is a store, which there is afterwards if it `creates`.
pub(super) fn prepare(cluster: &Cluster, address: &Address, creates: bool) -> Result<bool> {
    let read = || -> Result<Vec<Option<Format>>> {
        cluster.shards.iter().map(|shard| format_of(shard, address)).collect()
    };
    let mut formats = read()?;
    let is_begun = formats.iter().flatten().any(|format| format.version > 0);
    if is_begun && formats.iter().any(Option::is_none) {
        // Another process may have been creating it meanwhile.
        formats = read()?;
    }
    let shards = cluster.shards.len() as u32;
    let refuse = |cause: String| Err(Error::Refused(format!("cannot open {address}: {cause}")));
    for (at, (Shard { host, .. }, format)) in cluster.shards.iter().zip(&formats).enumerate() {
        match format {
            Some(format) if format.version as usize > MIGRATIONS.len() => {
                return refuse(format!(
                    "it was written by a newer driftgate (format {}; this one reads up to {}); upgrade driftgate",
                    format.version,
                    MIGRATIONS.len()
                ));
            }
            Some(format) if (format.shard, format.shards) != (at as u32, shards) => {
                return refuse(format!(
                    "{host} is shard {} of {}; name the same shards, in the same order, as when the store was created",
                    format.shard + 1,
                    format.shards
                ));
            }
            _ => {}
        }
    }
    if let Some(empty) = formats.iter().position(Option::is_none).filter(|_| is_begun) {
        let host = &cluster.shards[empty].host;
        return refuse(format!("{host} lacks its share of the store; restore that shard's data"));
    }
    if !is_begun && !creates {
        return Ok(false);
    }
    // Every shard has a version before any has the next.
    for version in 0..=MIGRATIONS.len() as u32 {
        for (at, shard) in cluster.shards.iter().enumerate() {
            if formats[at].is_none_or(|format| format.version < version) {
                migrate(shard, address, version)?;
                wait(shard.insert(&[Format { version, shard: at as u32, shards }]))?;
            }
        }
        for shard in cluster.shards.iter().filter(|_| version == 0 && !is_begun) {
            if shard.rows::<u32>(sql!("SELECT DISTINCT shard FROM driftgate_format"))?.len() > 1 {
                let undo = sql!("DROP TABLE IF EXISTS driftgate_format");
                cluster.shards.iter().try_for_each(|shard| shard.run(&undo))?;
                return refuse(format!("{} and another of its hosts are one server", shard.host));
            }
        }
    }
    Ok(true)
}

fn migrate(shard: &Shard, address: &Address, version: u32) -> Result<()> {
    let Some(migration) = (version as usize).checked_sub(1).map(|at| MIGRATIONS[at]) else {
        let (outside, name) = (outside(shard), &address.database);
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
    };
    let mut statements = migration.split(';').filter(|statement| !statement.trim().is_empty());
    statements.try_for_each(|statement| shard.run(&Sql::of(statement, &[])))
}

fn format_of(shard: &Shard, address: &Address) -> Result<Option<Format>> {
    let query = sql!("SELECT name FROM system.tables WHERE database = ?", address.database);
    let tables: Vec<String> = outside(shard).greet(&query).map_err(|error| match error {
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

/// For statements that must work before the database exists.
fn outside(shard: &Shard) -> Shard {
    Shard { client: shard.client.clone().with_database("system"), ..shard.clone() }
}
