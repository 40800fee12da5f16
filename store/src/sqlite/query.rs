//! Small helpers that run a cached statement and decode its rows.

use driftgate_model::SessionKey;
use driftgate_model::batch::Source;
use rusqlite::types::FromSql;
use rusqlite::{Connection, Params, Row};
use serde::de::DeserializeOwned;

use crate::{Result, codec};

/// A row id, which never leaves this backend.
pub(super) type Id = i64;

/// Runs a statement, and returns how many rows it changed.
pub(super) fn run(db: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    Ok(db.prepare_cached(sql)?.execute(params)?)
}

/// Runs a query, and decodes each row with `read`.
pub(super) fn all<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read: impl Fn(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    db.prepare_cached(sql)?.query_and_then(params, read)?.collect()
}

/// Runs a query that gives at most one row.
pub(super) fn one<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read: impl Fn(&Row<'_>) -> Result<T>,
) -> Result<Option<T>> {
    Ok(all(db, sql, params, read)?.pop())
}

/// Reads a row's first column.
pub(super) fn first<T: FromSql>(row: &Row<'_>) -> Result<T> {
    Ok(row.get(0)?)
}

/// Reads a row that has two columns.
pub(super) fn pair<A: FromSql, B: FromSql>(row: &Row<'_>) -> Result<(A, B)> {
    Ok(row.try_into()?)
}

/// Reads a session's key from a row that starts with `agent, name`.
pub(super) fn key(row: &Row<'_>) -> Result<SessionKey> {
    Ok(SessionKey { agent: row.get(0)?, id: row.get(1)? })
}

pub(super) fn blob<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a [u8]> {
    row.get_ref(column)?.as_blob().map_err(codec::damaged)
}

/// Reads a column that holds MessagePack.
pub(super) fn decoded<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    codec::decode(blob(row, column)?)
}

pub(super) fn source(row: &Row<'_>, column: usize) -> Result<Source> {
    let name: String = row.get(column)?;
    Source::named(&name).ok_or_else(|| codec::damaged(format!("unknown source {name}")))
}
