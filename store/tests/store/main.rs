//! The contract that every store keeps, and what is particular to each.
//!
//! The contract runs on SQLite, or on ClickHouse if `TEST_CLICKHOUSE` is `HOST:PORT` or `HOST:PORT,HOST:PORT?cluster=NAME`.

#![allow(clippy::unwrap_used)]

mod clickhouse;
mod contract;
mod lists;
mod live;
mod read_only;
mod sqlite;
mod support;
