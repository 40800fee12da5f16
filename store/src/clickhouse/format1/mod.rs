//! Reads a store of format 1, in which driftgate itself spread the sessions over hosts, so that it can be
//! copied into a current one. Secrets are masked by today's rules as it is read.

mod sessions;

use std::collections::HashMap;

use clickhouse::{RowOwned, RowRead};
use driftgate_model::{Digest, SessionKey};
use serde_bytes::ByteBuf;

use self::sessions::Marks;
use super::activity;
use super::address::{Address, refuse};
use super::document::{FILES, File};
use super::schema;
use super::servers::Servers;
use super::sql::{Sql, sql};
use crate::transfer::{Export, Piece, Take};
use crate::{Masks, Result, codec};

const TABLES: [&str; 7] = ["note", "mark", "summary", "pruning", "document", "decision", "outcome"];
const ACTIVITY: &str = "sighting";
/// What a table's name starts with once its migration has begun.
const CLOSED: &str = "format1_";
const ROWS_PER_PIECE: usize = 20_000;

/// A store that an earlier release wrote.
pub struct Format1 {
    address: Address,
    /// Each host, and the tables that it has. The first also holds all that belongs to no session.
    shards: Vec<(Servers, Vec<String>)>,
    masks: Masks,
}

/// A document or a decision: its number, the two parts of its key, and its body.
#[derive(clickhouse::Row, serde::Deserialize)]
struct Blob {
    number: u64,
    first: String,
    second: String,
    body: ByteBuf,
}

impl Format1 {
    pub(super) fn open(address: &Address, masks: &Masks) -> Result<Self> {
        let mut shards = Vec::new();
        for (at, host) in address.hosts.iter().enumerate() {
            let server = |database| Servers::new(address, std::slice::from_ref(host), database);
            let system = server("system")?;
            let tables = schema::tables_in(address, &system)?;
            let Some(format) = schema::format_of(address, &system, &tables)? else {
                return refuse(
                    address,
                    &format!("{host} lacks its share of the store; restore that shard's data"),
                );
            };
            if (format.shard as usize, format.shards as usize) != (at, address.hosts.len()) {
                let place = format!("{host} is shard {} of {}", format.shard + 1, format.shards);
                return refuse(
                    address,
                    &format!(
                        "{place}; name the same shards, in the same order, as when the store was created"
                    ),
                );
            }
            shards.push((server(&address.database)?, tables));
        }
        Ok(Self { address: address.clone(), shards, masks: *masks })
    }

    /// Renames the tables, so that a daemon of the earlier release fails, and acknowledges nothing that the
    /// migration would miss. Only a store on one server can be migrated where it is.
    pub(super) fn close_to_writers(&mut self) -> Result<()> {
        let ([(server, tables)], None) = (&mut self.shards[..], &self.address.cluster) else {
            let address = Address { cluster: None, ..self.address.clone() };
            let step = format!(
                "driftgate copy --db {address} --to 'clickhouse://HOST/NEW_DATABASE?cluster=NAME'"
            );
            return refuse(
                &self.address,
                &format!("it has format 1, which can only be read; move it with `{step}`"),
            );
        };
        for table in tables.iter_mut().filter(|it| TABLES.contains(&it.as_str()) || *it == ACTIVITY)
        {
            server.run(&Sql::trusted(format!("RENAME TABLE {table} TO {CLOSED}{table}")))?;
            table.insert_str(0, CLOSED);
        }
        Ok(())
    }

    pub(super) fn drop_tables(&self) -> Result<()> {
        let drop = |table| Sql::trusted(format!("DROP TABLE IF EXISTS {CLOSED}{table}"));
        TABLES
            .into_iter()
            .chain([ACTIVITY])
            .try_for_each(|table| self.shards[0].0.run(&drop(table)))
    }

    /// Runs a query on one shard. `query` is given the present name of the table.
    fn rows<T: RowOwned + RowRead>(
        &self,
        shard: usize,
        table: &str,
        query: impl FnOnce(Sql) -> Sql,
    ) -> Result<Vec<T>> {
        let (server, tables) = &self.shards[shard];
        let prefix = if tables.iter().any(|name| name == table) { "" } else { CLOSED };
        server.rows(&query(Sql::trusted(format!("{prefix}{table}"))))
    }

    /// Passes the documents and the file offsets on, and returns the path of each file's current edition.
    fn export_documents(&self, take: Take<'_>) -> Result<HashMap<u64, String>> {
        let rows: Vec<Blob> = self.rows(0, "document", |table| {
            sql!("SELECT version, shelf, key, body FROM ? FINAL WHERE body != '' AND (shelf = ? OR shelf NOT LIKE '.%')", table, FILES)
        })?;
        let (mut documents, mut files, mut paths) = (Vec::new(), Vec::new(), HashMap::new());
        for Blob { number: version, first: collection, second: key, body } in rows {
            if collection == FILES {
                let file: File = codec::decode(&body)?;
                paths.insert(file.digest(&key).0, key.clone());
                files.push((key, file.offset));
            } else {
                documents.push((version, collection, key, self.masks.document(&body)?));
            }
        }
        take(Piece::Documents(documents))?;
        take(Piece::Files(files))?;
        Ok(paths)
    }

    fn export_decisions(&self, take: Take<'_>) -> Result<()> {
        let rows: Vec<Blob> = self.rows(0, "decision", |table| {
            sql!("SELECT tick, agent, id, entry FROM ? FINAL ORDER BY tick", table)
        })?;
        let decision = |Blob { number, first: agent, second: id, body }| {
            Ok((number, SessionKey { agent, id }, self.masks.decision(&body)?))
        };
        take(Piece::Decisions(rows.into_iter().map(decision).collect::<Result<_>>()?))
    }

    fn export_outcomes(&self, take: Take<'_>) -> Result<()> {
        let rows: Vec<(u64, String)> = self.rows(0, "outcome", |table| {
            sql!("SELECT first, document FROM ? FINAL ORDER BY first", table)
        })?;
        let outcome = |(place, document): (u64, String)| {
            let masked = self.masks.document(document.as_bytes())?;
            Ok((place, serde_json::from_slice(&masked).map_err(codec::damaged)?))
        };
        take(Piece::Outcomes(rows.into_iter().map(outcome).collect::<Result<_>>()?))
    }

    /// The lineage marks are many, so they are read in order, a piece at a time.
    fn export_lineage(&self, shard: usize, topic: u8, take: Take<'_>) -> Result<()> {
        let count: Vec<u64> = self.rows(shard, "mark", |table| {
            sql!("SELECT count() FROM ? WHERE kind = ?", table, topic)
        })?;
        let pieces = count.iter().sum::<u64>().div_ceil(ROWS_PER_PIECE as u64);
        for piece in 0..pieces {
            // Marks are random, so equal ranges hold about equally many.
            let width = u64::MAX / pieces;
            let end = if piece + 1 == pieces { u64::MAX } else { (piece + 1) * width };
            let rows: Vec<(String, String, u64)> = self.rows(shard, "mark", |table| {
                sql!("SELECT DISTINCT agent, id, mark FROM ? WHERE kind = ? AND mark >= ? AND mark <= ?", table, topic, piece * width, end)
            })?;
            let mark = |(agent, id, mark)| (SessionKey { agent, id }, Digest(mark));
            take(Piece::Lineage(rows.into_iter().map(mark).collect()))?;
        }
        Ok(())
    }
}

impl Export for Format1 {
    fn export(&self, take: Take<'_>) -> Result<()> {
        self.export_outcomes(take)?;
        // The offsets are read before the facts, so that none is ahead of them, and passed on after.
        let mut documents = Vec::new();
        let paths = self.export_documents(&mut |piece| {
            documents.push(piece);
            Ok(())
        })?;
        sessions::export(self, &Marks::load(self, paths)?, take)?;
        for shard in 0..self.shards.len() {
            [1, 2].into_iter().try_for_each(|topic| self.export_lineage(shard, topic, take))?;
        }
        documents.into_iter().try_for_each(&mut *take)?;
        self.export_decisions(take)?;
        let totals = self.rows(0, ACTIVITY, |table| {
            sql!(
                "SELECT agent, route, 1000 * min(second), 1000 * max(second), sum(records), sum(used), sum(counted) > 0
                 FROM ? GROUP BY agent, route",
                table
            )
        })?;
        take(Piece::SourceActivity(totals.into_iter().map(activity::of_totals).collect()))
    }
}
